// Package order finishes the deletions that a guard has made Kubernetes' controllers put off.
package order

import (
	"cmp"
	"context"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/internal/each"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// Resource deletes only what the garbage collector or the namespace controller is to delete anyway,
// and would try again only after minutes. It never repeats a person's request, so a dry run stays one.
type Resource struct{ engine *guard.Engine }

// New returns the step.
func New(engine *guard.Engine) *Resource { return &Resource{engine} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "order" }

// EnsureCreated deletes the objects whose turn has come. Each delete is judged like anyone else's.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc, err := controllercontext.GuardFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	kind, _ := cc.TargetKind()
	cc.Failure = cmp.Or(cc.Failure, each.Do(ctx, cc.Survey.Replay, "delete", func(ctx context.Context, obj *objects.Object) error {
		policy, err := r.engine.Doomed(ctx, obj, cc.Survey.Owners)
		if err != nil || policy == "" {
			return microerror.Mask(err)
		}
		// The version matters as much as the UID: the object may have been orphaned, or given a new owner.
		return microerror.Mask(r.engine.Metadata.Resource(kind.GroupVersionResource()).Namespace(obj.Namespace).Delete(ctx, obj.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &obj.UID, ResourceVersion: &obj.ResourceVersion}, PropagationPolicy: &policy,
		}))
	}))
	if cc.Failure != nil || len(cc.Survey.Replay)+len(cc.Survey.Free) > 0 {
		chain.RecheckAfter(ctx, 5*r.engine.PollInterval)
	}
	return nil
}

// EnsureDeleted does nothing: without the guard, those controllers' next tries succeed.
func (*Resource) EnsureDeleted(context.Context, any) error { return nil }

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(context.Context, any) (chain.Plan, error) { return chain.Plan{}, nil }
