// Package finalizers keeps a guard's finalizer on the targets that are in use, if the guard holds them.
package finalizers

import (
	"cmp"
	"context"
	"slices"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/guard/internal/each"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// CodeFinalizersRemain holds a guard's teardown until no object has its finalizer.
const CodeFinalizersRemain = "FinalizersRemain"

// Resource changes nothing on a target but the guard's own finalizer.
type Resource struct{ engine *guard.Engine }

// New returns the step.
func New(engine *guard.Engine) *Resource { return &Resource{engine} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "finalizers" }

// EnsureCreated adds the finalizer to used targets, and takes it from all others.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc, err := controllercontext.GuardFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if len(cc.Survey.Hold)+len(cc.Survey.Free) > 0 {
		if err := chain.Record(ctx, map[string]string{"finalizer": cc.Finalizer()}); err != nil {
			return microerror.Mask(err)
		}
	}
	kind, _ := cc.TargetKind()
	adding := each.Do(ctx, cc.Survey.Hold, "add the finalizer to", r.set(kind, cc.Finalizer(), true))
	free, err := confirmFree(ctx, cc)
	if err != nil {
		return microerror.Mask(err)
	}
	cc.Failure = cmp.Or(adding, each.Do(ctx, free, "remove the finalizer from", r.set(kind, cc.Finalizer(), false)))
	return nil
}

// confirmFree lets the cache decide about a live object, which can get the finalizer back. A terminating one would be gone.
func confirmFree(ctx context.Context, cc *controllercontext.Guard) ([]*objects.Object, error) {
	goes := func(obj *objects.Object) bool { return obj.IsTerminating() && cc.MayHold(obj) }
	stay := slices.DeleteFunc(slices.Clone(cc.Survey.Free), goes)
	if len(stay) == len(cc.Survey.Free) {
		return stay, nil
	}
	unused, err := cc.Unused(ctx, slices.DeleteFunc(slices.Clone(cc.Survey.Free), func(obj *objects.Object) bool { return !goes(obj) }))
	return append(stay, unused...), microerror.Mask(err)
}

// EnsureDeleted removes the finalizer everywhere, and holds until a fresh list shows none.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	stored, kind, held, err := r.find(ctx, obj)
	if err != nil || len(held) == 0 {
		return microerror.Mask(err)
	}
	if err := chain.WillDelete(ctx, removals(held)...); err != nil {
		return microerror.Mask(err)
	}
	reason := hold.Reason{Code: CodeFinalizersRemain, Message: "Removing the guard's finalizer from its targets"}
	for _, target := range held {
		reason.Blockers = append(reason.Blockers, target.Ref())
	}
	if failure := each.Do(ctx, held, "remove the finalizer from", r.set(kind, stored.Finalizer(), false)); failure != nil {
		reason.Message, reason.NeedsPerson = failure.Message, true
	}
	hold.Until(ctx, reason)
	return nil
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, obj any) (chain.Plan, error) {
	_, _, held, err := r.find(ctx, obj)
	return chain.Plan{Deletes: removals(held)}, microerror.Mask(err)
}

func removals(held []*objects.Object) (refs []hold.Ref) {
	for _, target := range held {
		ref := hold.Ref{Kind: "Finalizer", Name: "on " + target.Ref().String()}
		if target.IsTerminating() {
			ref.Detail = "that is being deleted, and would no longer wait for its users"
		}
		refs = append(refs, ref)
	}
	return refs
}

func (r *Resource) find(ctx context.Context, obj any) (stored *v1alpha1.DeletionGuard, kind objects.Kind, held []*objects.Object, err error) {
	if stored, err = key.As[*v1alpha1.DeletionGuard](obj); err == nil {
		kind, held, err = guard.Finalized(ctx, r.engine.Clients, stored, chain.Pristine(ctx))
	}
	return stored, kind, held, microerror.Mask(err)
}

func (r *Resource) set(kind objects.Kind, finalizer string, present bool) func(context.Context, *objects.Object) error {
	return func(ctx context.Context, obj *objects.Object) error {
		return guard.SetFinalizer(ctx, r.engine.Clients, kind, obj, finalizer, present)
	}
}
