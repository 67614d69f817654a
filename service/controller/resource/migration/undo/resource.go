// Package undo gives a pool that cannot move back to its old operator, which
// could neither delete it nor finish an operation behind our pause.
package undo

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/pool"
)

// Resource takes back what the later steps did, in reverse.
type Resource struct {
	client     client.Client
	dependents pool.Dependents
}

// New returns the step. furtherKinds must be those that the step "owners" got.
func New(c client.Client, furtherKinds []string) *Resource {
	return &Resource{client: c, dependents: pool.Dependents{Client: c, FurtherKinds: furtherKinds}}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "undo" }

// EnsureCreated undoes the migration and holds, if something stands in its way.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	p, err := pool.FromContext(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	obstacle := p.Obstacle()
	if obstacle == nil {
		return nil
	}

	if err := r.undo(ctx, p); err != nil {
		return microerror.Mask(err)
	}

	// A terminating MachinePool without blockers has only our finalizer left, so it may go.
	obstacle.Watched = pool.IsTerminating(p.Machine.Old)
	if !pool.IsTerminating(p.Machine.Old) || len(obstacle.Blockers) > 0 {
		hold.Until(ctx, *obstacle)
	}
	return nil
}

// EnsureDeleted does the same.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	return r.EnsureCreated(ctx, obj)
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (plan chain.Plan, err error) {
	p, err := pool.FromContext(ctx)
	if err != nil || p.Committed() {
		return plan, microerror.Mask(err)
	}
	plan.Deletes = draftRefs(p)
	for _, finalizer := range pool.OthersFinalizers(p.Machine.Old) {
		plan.Blockers = append(plan.Blockers, pool.Ref(p.Machine.Old, "finalizer "+finalizer))
	}
	if p.Azure.Old != nil {
		plan.Keeps = append(plan.Keeps, pool.Ref(p.Azure.Old, "not migrated; the garbage collector and its own operator may delete it, with its nodes"))
	}
	return plan, nil
}

func (r *Resource) undo(ctx context.Context, p *pool.Pool) error {
	machine, azure := p.Machine.Old, p.Azure.Old
	if p.Stage() == "" {
		return nil
	}
	_, back := p.Moves()
	if err := r.dependents.Move(ctx, p, back); err != nil {
		return microerror.Mask(err)
	}
	// A live pool tries again later, so its drafts are no part of a teardown.
	if pool.IsTerminating(machine) {
		if err := chain.WillDelete(ctx, draftRefs(p)...); err != nil {
			return microerror.Mask(err)
		}
	}
	for _, draft := range drafts(p) {
		if err := r.discard(ctx, draft); err != nil {
			return microerror.Mask(err)
		}
	}
	if azure != nil {
		if err := pool.Patch(ctx, r.client, azure, func() { pool.Unmark(azure) }); err != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(chain.Patch(ctx, func() {
		pool.Unmark(machine)
		if !pool.IsTerminating(machine) {
			controllerutil.RemoveFinalizer(machine, key.MigrationFinalizer)
		}
	}))
}

// discard deletes the draft while it is still paused, so that no controller removes the pool's nodes for it.
func (r *Resource) discard(ctx context.Context, draft *unstructured.Unstructured) error {
	if err := pool.Patch(ctx, r.client, draft, func() { draft.SetFinalizers(nil) }); err != nil {
		return microerror.Mask(client.IgnoreNotFound(err))
	}
	return microerror.Mask(pool.Delete(ctx, r.client, draft, metav1.DeletePropagationBackground))
}

func draftRefs(p *pool.Pool) (refs []hold.Ref) {
	for _, draft := range drafts(p) {
		refs = append(refs, pool.Ref(draft, "unfinished copy"))
	}
	return refs
}

// drafts returns the AzureMachinePool's draft before that of its owner.
func drafts(p *pool.Pool) (found []*unstructured.Unstructured) {
	for _, pair := range slices.Backward(p.Pairs()) {
		if pool.HasDraftAndOriginal(pair) {
			found = append(found, pair.Copy)
		}
	}
	return found
}
