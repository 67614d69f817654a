package chain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

const (
	planLifetime = 10 * time.Minute
	// planTimeout is short enough for a person to wait out an unreachable cloud.
	planTimeout = 20 * time.Second
)

// ServePlans answers TeardownPlans for the objects that the Runner's chains
// serve, whenever that CRD is installed. Plans for cluster-scoped objects are
// accepted only in the given namespace. Call it before the manager starts.
func (r *Runner) ServePlans(namespace string) error {
	return r.Add(Chain{
		Name:        "plan",
		For:         &v1alpha1.TeardownPlan{},
		Resources:   []resource.Interface{&planServer{runner: r, namespace: namespace}},
		NoFinalizer: true,
		AnyRelease:  true,
		Unclaimed:   true,
		Optional:    true,
	})
}

type planServer struct {
	runner    *Runner
	namespace string
}

func (*planServer) Name() string { return "answer" }

func (*planServer) EnsureDeleted(context.Context, any) error { return nil }

func (s *planServer) EnsureCreated(ctx context.Context, obj any) error {
	plan := obj.(*v1alpha1.TeardownPlan)
	remaining := time.Until(plan.CreationTimestamp.Add(planLifetime))
	if remaining <= 0 {
		return microerror.Mask(client.IgnoreNotFound(s.runner.client.Delete(ctx, plan, client.Preconditions{UID: &plan.UID})))
	}
	RecheckAfter(ctx, remaining)
	if plan.Status.AnsweredAt != nil {
		return nil
	}

	kind := schema.GroupKind{Group: plan.Spec.Target.Group, Kind: plan.Spec.Target.Kind}
	for _, chain := range s.runner.chains {
		l := chain.running.Load()
		if l == nil || l.gvk.GroupKind() != kind {
			continue
		}
		answer, err := s.answer(ctx, l, plan)
		if err != nil {
			return microerror.Mask(err)
		}
		if answer != nil {
			answer.Chain, answer.AnsweredAt = l.chain.Name, new(metav1.Now())
			return microerror.Mask(PatchStatus(ctx, func() { plan.Status = *answer }))
		}
	}
	// The target may be another release's, or its chain may still be starting.
	RecheckAfter(ctx, max(s.runner.config.PollInterval, (planLifetime-remaining)/2))
	return nil
}

// answer returns nil if the target is not this chain's to plan.
func (s *planServer) answer(ctx context.Context, l *loop, plan *v1alpha1.TeardownPlan) (*v1alpha1.TeardownPlanStatus, error) {
	refuse := func(format string, args ...any) (*v1alpha1.TeardownPlanStatus, error) {
		return &v1alpha1.TeardownPlanStatus{Error: fmt.Sprintf(format, args...)}, nil
	}
	target := plan.Spec.Target
	key := types.NamespacedName{Name: target.Name}
	namespaced, err := l.client.IsObjectNamespaced(newMetadata(l.gvk))
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if namespaced {
		key.Namespace = plan.Namespace
	}

	ctx = l.newPassContext(ctx, key)
	p, err := l.newPass(ctx, key)
	switch {
	case apierrors.IsNotFound(err):
		return refuse("%s %q does not exist", target.Kind, target.Name)
	case err != nil:
		return nil, microerror.Mask(err)
	case !l.serves(p.obj):
		return nil, nil
	case !namespaced && plan.Namespace != s.namespace:
		return refuse("a plan for a cluster-scoped object must be created in the operator's namespace, %q", s.namespace)
	case target.UID != "" && target.UID != p.uid:
		return refuse("%s %q was replaced by another object of the same name", target.Kind, target.Name)
	}

	switch {
	case l.chain.tearsDown(p.obj):
		return &v1alpha1.TeardownPlanStatus{Steps: p.planAsRequested(ctx)}, nil
	case l.chain.HasWork(p.obj) && !l.chain.NoFinalizer && !l.chain.IsPaused(p.obj):
		return nil, nil // it is about to get its finalizer
	default:
		return refuse("%s %q has no finalizer of chain %s, so deleting it runs no step", target.Kind, target.Name, l.chain.Name)
	}
}

// planAsRequested allows for the steps that a person has given up on.
func (p *pass) planAsRequested(ctx context.Context) (steps []v1alpha1.StepPlan) {
	requests, _ := p.abandonments()
	abandoned := slices.Collect(maps.Keys(requests))
	_, forced := p.forced()
	if forced {
		abandoned = []string{EveryStep}
	}
	for _, s := range p.plan(ctx, abandoned...) {
		s.Abandoned = forced || s.skipped || slices.Contains(abandoned, s.Name)
		steps = append(steps, s.StepPlan)
	}
	return steps
}
