// Package watches joins a guard's pass to the caches that every replica keeps for it.
package watches

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
)

// Resource starts no watch itself, since a standby replica needs them too.
type Resource struct{ engine *guard.Engine }

// New returns the step.
func New(engine *guard.Engine) *Resource { return &Resource{engine} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "watches" }

// EnsureCreated hands the guard's survey to the later steps, and asks for a pass whenever that changes.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	stored, cc, err := controllercontext.ForSetup[*v1alpha1.DeletionGuard](ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	wake, lifetime := chain.Waker(ctx)
	r.engine.Subscribe(lifetime, stored.UID, wake)

	g := r.engine.Find(stored.UID)
	if g == nil || g.Generation != stored.Generation || !slices.Equal(g.Finalizers, stored.Finalizers) {
		hold.Until(ctx, hold.Reason{Code: guard.CodeSyncing, Message: "The guard's spec is still being read"})
		return nil
	}
	cc.Guard = &controllercontext.Guard{Guard: g, Survey: r.engine.Survey(g)}
	return nil
}

// EnsureDeleted does nothing: each replica stops its watches when the guard has gone.
func (*Resource) EnsureDeleted(context.Context, any) error { return nil }

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(context.Context, any) (chain.Plan, error) { return chain.Plan{}, nil }
