// Package owners hands the old objects' dependents to the copies.
package owners

import (
	"context"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/pool"
)

// Resource rewrites owner references.
type Resource struct{ dependents pool.Dependents }

// New returns the step. furtherKinds are the resource names from --migration-dependent-kinds.
func New(c client.Client, furtherKinds []string) *Resource {
	return &Resource{dependents: pool.Dependents{Client: c, FurtherKinds: furtherKinds}}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "owners" }

// EnsureCreated looks afresh on every pass, so that a late dependent moves too.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	p, err := pool.IfMoving(ctx)
	if p == nil {
		return microerror.Mask(err)
	}
	forward, _ := p.Moves()
	return microerror.Mask(r.dependents.Move(ctx, p, forward))
}

// EnsureDeleted does the same.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	return r.EnsureCreated(ctx, obj)
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, _ any) (plan chain.Plan, err error) {
	p, err := pool.IfCommitted(ctx)
	if p == nil {
		return plan, microerror.Mask(err)
	}
	forward, _ := p.Moves()
	found, err := r.dependents.Find(ctx, p, forward)
	for _, ref := range chain.Refs(found) {
		ref.Detail = "gets the copy as its owner"
		plan.Keeps = append(plan.Keeps, ref)
	}
	return plan, microerror.Mask(err)
}
