// Package pause pauses the old objects.
package pause

import (
	"cmp"
	"context"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/pool"
)

// Resource makes the migration's first write.
type Resource struct{ client client.Client }

// New returns the step.
func New(c client.Client) *Resource { return &Resource{client: c} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "pause" }

// EnsureCreated starts with the MachinePool, whose finalizer must come before any other write.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	p, err := pool.IfMoving(ctx)
	if p == nil {
		return microerror.Mask(err)
	}
	if err := chain.Patch(ctx, p.Begin); err != nil || p.Azure.Old == nil {
		return microerror.Mask(err)
	}
	azure := p.Azure.Old
	return microerror.Mask(pool.Patch(ctx, r.client, azure, func() { pool.SetStage(azure, cmp.Or(pool.StageOf(azure), pool.StagePaused)) }))
}

// EnsureDeleted does the same.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	return r.EnsureCreated(ctx, obj)
}

// PlanDeleted implements chain.Planner. The step deletes nothing and waits for nothing.
func (*Resource) PlanDeleted(context.Context, any) (chain.Plan, error) { return chain.Plan{}, nil }
