// Package activate puts the drafts into service.
package activate

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/pool"
)

// Resource lifts the drafts' pause and leaves nothing of holdfast's on them.
type Resource struct{ client client.Client }

// New returns the step.
func New(c client.Client) *Resource { return &Resource{client: c} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "activate" }

// EnsureCreated has nothing to do while the old MachinePool is in service.
func (*Resource) EnsureCreated(context.Context, any) error { return nil }

// EnsureDeleted starts with the AzureMachinePool, so that the MachinePool's controllers find it ready.
func (r *Resource) EnsureDeleted(ctx context.Context, _ any) error {
	p, err := pool.IfMoving(ctx)
	if p == nil {
		return microerror.Mask(err)
	}
	if reason := p.Unverified(); reason != nil {
		hold.Until(ctx, *reason)
		return nil
	}
	for _, pair := range slices.Backward(p.Pairs()) {
		if err := pool.Patch(ctx, r.client, pair.Copy, func() { pool.Unmark(pair.Copy) }); err != nil {
			return microerror.Mask(err)
		}
		chain.NoteKept(ctx, pool.Ref(pair.Copy, "the pool and its nodes live on in it"))
	}
	chain.EventOnRelease(ctx, "Migrated", "The pool lives on as MachinePool "+p.Machine.Copy.GetName()+" in "+p.Machine.Copy.GetAPIVersion()+". Delete that one to remove its nodes")
	return nil
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (plan chain.Plan, err error) {
	p, err := pool.IfCommitted(ctx)
	if p == nil {
		return plan, microerror.Mask(err)
	}
	if reason := p.Unverified(); reason != nil {
		plan.Blockers = reason.Blockers
	}
	return plan, nil
}
