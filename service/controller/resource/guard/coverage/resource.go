// Package coverage holds a guard until it is known to be wholly in force.
package coverage

import (
	"context"
	"fmt"
	"strings"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/admit"
	"github.com/holdfast-operator/holdfast/service/internal/guard/registration"
)

// CodeWebhookNotCalled holds a guard whose rules the API server does not act on.
const CodeWebhookNotCalled = "WebhookNotCalled"

// recheckPolls is how many poll intervals pass before what no watch shows is checked again.
const recheckPolls = 60

// Resource changes nothing.
type Resource struct {
	engine *guard.Engine
	client kubernetes.Interface
	// passed are the checks that need not be made again yet.
	passed *cache.Expiring
}

// New returns the step.
func New(engine *guard.Engine, client kubernetes.Interface) *Resource {
	return &Resource{engine, client, cache.NewExpiring()}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "coverage" }

// EnsureCreated holds with the first thing that keeps the guard from being in force.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc, err := controllercontext.GuardFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if len(cc.Survey.Problems) > 0 {
		problem := cc.Survey.Problems[0]
		isPassing := problem.Code == guard.CodeSyncing || problem.Code == guard.CodeKindUnreadable
		hold.Until(ctx, hold.Reason{Code: problem.Code, Message: problem.Message, NeedsPerson: !isPassing, Watched: true})
		return nil
	}
	if problem, err := r.checkAccess(ctx, cc); err != nil || problem != nil {
		if problem != nil {
			hold.Until(ctx, hold.Reason{Code: problem.Code, Message: problem.Message, NeedsPerson: true})
		}
		return microerror.Mask(err)
	}
	chain.RecheckAfter(ctx, recheckPolls*r.engine.PollInterval)
	return microerror.Mask(r.probe(ctx, cc))
}

// probe sends a dry run that only the guard's present rules lead to the webhook. Its answer shows that the
// API server has loaded them, reaches a replica and trusts its certificate, and that the replica knows the guard.
func (r *Resource) probe(ctx context.Context, cc *controllercontext.Guard) error {
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, registration.ProbeLabel, cc.Probe)
	_, err := r.engine.Metadata.Resource(guard.OwnKind.GroupVersionResource()).Patch(ctx, cc.Name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil:
		hold.Until(ctx, hold.Reason{Code: CodeWebhookNotCalled, Message: "The API server has not loaded the guard's rules yet"})
	case apierrors.IsConflict(err) && strings.Contains(err.Error(), admit.InForce):
	case apierrors.IsConflict(err):
		hold.Until(ctx, hold.Reason{Code: guard.CodeSyncing, Message: err.Error()})
	case apierrors.IsInternalError(err):
		hold.Until(ctx, hold.Reason{Code: CodeWebhookNotCalled, Message: "The API server cannot reach the webhook: " + err.Error()})
	default:
		return microerror.Mask(err)
	}
	return nil
}

// EnsureDeleted does nothing.
func (*Resource) EnsureDeleted(context.Context, any) error { return nil }

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(context.Context, any) (chain.Plan, error) { return chain.Plan{}, nil }
