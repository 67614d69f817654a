// Package planserver answers TeardownPlans.
package planserver

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/loop"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
)

const planLifetime = 10 * time.Minute

// Server is the one step of a chain that watches TeardownPlans.
type Server struct {
	Client client.Client
	// Chains returns those that are running.
	Chains func() []*loop.Loop
	// Namespace is where plans for objects outside the plan's own namespace are accepted.
	Namespace    string
	PollInterval time.Duration
}

// Name implements resource.Interface.
func (*Server) Name() string { return "answer" }

// EnsureDeleted has nothing to do.
func (*Server) EnsureDeleted(context.Context, any) error { return nil }

// EnsureCreated answers a plan once, and removes it when it is old.
func (s *Server) EnsureCreated(ctx context.Context, obj any) error {
	plan, own := obj.(*v1alpha1.TeardownPlan), pass.From(ctx)
	remaining := plan.CreationTimestamp.Add(planLifetime).Sub(own.Now())
	if remaining <= 0 {
		return microerror.Mask(client.IgnoreNotFound(s.Client.Delete(ctx, plan, client.Preconditions{UID: &plan.UID})))
	}
	own.RecheckAfter(remaining)
	if plan.Status.AnsweredAt != nil {
		return nil
	}

	kind := schema.GroupKind{Group: plan.Spec.Target.Group, Kind: plan.Spec.Target.Kind}
	for _, l := range s.Chains() {
		if l.Chain.Kind.GroupKind() != kind {
			continue
		}
		answer, err := s.answer(ctx, l, plan)
		if err != nil {
			return microerror.Mask(err)
		}
		if answer != nil {
			answer.Chain, answer.AnsweredAt = l.Chain.Name, new(metav1.Now())
			return microerror.Mask(own.Store().PatchStatus(ctx, func() { plan.Status = *answer }))
		}
	}
	// The target may be another release's, or its chain may still be starting.
	own.RecheckAfter(max(s.PollInterval, (planLifetime-remaining)/2))
	return nil
}

// answer returns nil if the target is not this chain's to plan.
func (s *Server) answer(ctx context.Context, l *loop.Loop, plan *v1alpha1.TeardownPlan) (*v1alpha1.TeardownPlanStatus, error) {
	refuse := func(format string, args ...any) (*v1alpha1.TeardownPlanStatus, error) {
		return &v1alpha1.TeardownPlanStatus{Error: fmt.Sprintf(format, args...)}, nil
	}
	target := plan.Spec.Target
	key := types.NamespacedName{Name: target.Name}
	namespaced, err := s.Client.IsObjectNamespaced(kinds.Metadata(l.Chain.Kind))
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if namespaced {
		key.Namespace = cmp.Or(target.Namespace, plan.Namespace)
	}
	// A tenant learns nothing of other namespaces, not even what exists there.
	if !l.Watches(key.Namespace) || namespaced && key.Namespace != plan.Namespace && plan.Namespace != s.Namespace {
		return nil, nil
	}

	ctx = l.PassContext(ctx, key)
	p, err := l.Read(ctx, key)
	switch {
	case err != nil:
		return nil, microerror.Mask(err)
	case p == nil:
		return refuse("%s %q does not exist", target.Kind, target.Name)
	case !l.Chain.Serves(p.Object()):
		return nil, nil
	case !namespaced && plan.Namespace != s.Namespace:
		return refuse("a plan for a cluster-scoped object must be created in the operator's namespace, %q", s.Namespace)
	case target.UID != "" && target.UID != p.Object().GetUID():
		return refuse("%s %q was replaced by another object of the same name", target.Kind, target.Name)
	}

	switch answer := p.Plan(ctx, plan.Spec.Assume, l.Chain.TearsDown(p.Object())); {
	case answer != nil:
		return answer, nil
	case l.Chain.HasWork(p.Object()) && !l.Chain.NoFinalizer && !l.Chain.IsPaused(p.Object()):
		return nil, nil // it is about to get its finalizer
	default:
		return refuse("%s %q has no finalizer of chain %s, so deleting it runs no step", target.Kind, target.Name, l.Chain.Name)
	}
}
