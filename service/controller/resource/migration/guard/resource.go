// Package guard holds a migration for what only a person can decide.
package guard

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/pool"
)

const (
	// CodePoolPaused holds while any object of the pool has a pause that is not ours.
	CodePoolPaused = "PoolPaused"
	// CodeNameTaken holds while an unrelated object stands where a copy belongs.
	CodeNameTaken = "NameTaken"
	// CodeCopyTerminating holds while a copy that cannot be made again is being deleted.
	CodeCopyTerminating = "CopyTerminating"
	// CodeInfrastructureChanged holds if the infrastructureRef changed past the point of no return.
	CodeInfrastructureChanged = "InfrastructureChanged"
	// CodeUnknownFinalizers holds for another controller's finalizer, if the settings ask for that.
	CodeUnknownFinalizers = "UnknownFinalizers"
)

// Resource writes nothing.
type Resource struct{ holdUnknownFinalizers bool }

// New returns the step.
func New(holdUnknownFinalizers bool) *Resource {
	return &Resource{holdUnknownFinalizers: holdUnknownFinalizers}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "guard" }

// EnsureCreated holds for the first problem that it finds.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	p, err := pool.FromContext(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if reason := r.problem(p, p.Obstacle() == nil); len(reason.Blockers) > 0 {
		reason.NeedsPerson = true
		hold.Until(ctx, reason)
	}
	return nil
}

// EnsureDeleted does the same.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	return r.EnsureCreated(ctx, obj)
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	p, err := pool.FromContext(ctx)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	return chain.Plan{Blockers: r.problem(p, p.Committed()).Blockers}, nil
}

// problem returns a reason without blockers if nothing is wrong. For a pool that
// is not moving, only a user's pause counts, because nothing else should stop the undo.
func (r *Resource) problem(p *pool.Pool, moving bool) hold.Reason {
	if paused := p.PausedByUser(); len(paused) > 0 || !moving {
		return hold.Reason{Code: CodePoolPaused, Message: "The migration waits until the pause annotations are removed", Blockers: paused}
	}

	var unrelated, terminating, finalizers []hold.Ref
	for _, pair := range p.Pairs() {
		if pair.Unrelated != nil {
			unrelated = append(unrelated, pool.Ref(pair.Unrelated, pair.WhyUnrelated))
		}
		if pool.IsTerminating(pair.Copy) && !p.CopiesGoWithNamespace {
			terminating = append(terminating, pool.Ref(pair.Copy, "terminating"))
		}
		if pair.Old != nil && r.holdUnknownFinalizers {
			for _, name := range pool.UnknownFinalizers(pair.Old) {
				finalizers = append(finalizers, pool.Ref(pair.Old, "finalizer "+name))
			}
		}
	}
	switch {
	case len(unrelated) > 0:
		return hold.Reason{
			Code:     CodeNameTaken,
			Message:  "An object has the copy's name but differs from the old one. If it is this pool's copy, make the two agree. Deleting it can remove its nodes",
			Blockers: unrelated,
		}
	case len(terminating) > 0:
		return hold.Reason{Code: CodeCopyTerminating, Message: "The copy is being deleted, so the old objects stay as they are until it has gone", Blockers: terminating}
	case p.InfrastructureChanged():
		return hold.Reason{
			Code:     CodeInfrastructureChanged,
			Message:  "It is too late to migrate other infrastructure. Point the infrastructureRef at AzureMachinePool " + p.AzureName + " again",
			Blockers: []hold.Ref{pool.Ref(p.Machine.Old, "its infrastructureRef changed")},
		}
	default:
		return hold.Reason{
			Code:     CodeUnknownFinalizers,
			Message:  "The controllers of these finalizers may not watch the new API groups. Have them let go, or turn off --migration-hold-unknown-finalizers",
			Blockers: finalizers,
		}
	}
}
