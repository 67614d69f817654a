// Package retire removes the old objects in a way that no controller takes for the end of the pool.
package retire

import (
	"cmp"
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/project"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/pool"
)

// CodeOldPoolRemains holds until the garbage collector has let a deleted old object go.
const CodeOldPoolRemains = "OldPoolRemains"

// Resource retires the AzureMachinePool and then its owner.
type Resource struct{ client client.Client }

// New returns the step.
func New(c client.Client) *Resource { return &Resource{client: c} }

// AskedBy fits chain.Chain.AskedBy. Past the point of no return, the deletion is the migration's own.
func AskedBy(obj client.Object) (requester, reason string) {
	if stage := pool.StageOf(obj); stage == pool.StageCommitted || stage == pool.StageRetired {
		return project.Name, "The pool has been migrated"
	}
	return "", ""
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "retire" }

// EnsureCreated trusts no earlier step: it reads the pool again, and locks each write to that reading.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	earlier, err := pool.IfMoving(ctx)
	if earlier == nil {
		return microerror.Mask(err)
	}
	p, err := pool.Read(ctx, r.client, earlier.Machine.Old, earlier.ReleaseLabel)
	if err != nil {
		return microerror.Mask(err)
	}
	if reason := cmp.Or(p.Obstacle(), p.Unverified()); reason != nil {
		hold.Until(ctx, *reason)
		return nil
	}

	remaining := p.Machine.Old
	switch {
	case p.Azure.Old != nil:
		remaining, err = p.Azure.Old, r.retireAzure(ctx, p)
	case isRetired(remaining) && len(pool.OthersFinalizers(remaining)) == 0:
		return nil
	default:
		if err = chain.WillDelete(ctx, oldObjects(p)...); err == nil {
			err = r.retire(ctx, remaining, func() error { return chain.Patch(ctx, func() { pauseAndClearFinalizers(remaining) }) })
		}
	}
	if err != nil {
		return microerror.Mask(err)
	}

	hold.Until(ctx, hold.Reason{
		Code:     CodeOldPoolRemains,
		Message:  "Waiting for the garbage collector to let the old object go",
		Blockers: []hold.Ref{pool.Ref(remaining, "")},
	})
	return nil
}

// EnsureDeleted does the same.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	return r.EnsureCreated(ctx, obj)
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	p, err := pool.IfCommitted(ctx)
	if p == nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	return chain.Plan{Deletes: oldObjects(p)}, nil
}

func oldObjects(p *pool.Pool) (refs []hold.Ref) {
	for _, pair := range slices.Backward(p.Pairs()) {
		if pair.Old != nil {
			refs = append(refs, pool.Ref(pair.Old, "paused and without its finalizers, so no node goes"))
		}
	}
	return refs
}

func (r *Resource) retireAzure(ctx context.Context, p *pool.Pool) error {
	// This write and a user's delete of the MachinePool cannot both come first,
	// so the pool is either migrated or deleted, and never half of each.
	if machine := p.Machine.Old; pool.StageOf(machine) == pool.StagePaused {
		if err := chain.Patch(ctx, func() { pool.SetStage(machine, pool.StageCommitted) }); err != nil {
			return microerror.Mask(err)
		}
	}
	if err := chain.WillDelete(ctx, oldObjects(p)...); err != nil {
		return microerror.Mask(err)
	}
	azure := p.Azure.Old
	return microerror.Mask(client.IgnoreNotFound(r.retire(ctx, azure, func() error {
		return pool.Patch(ctx, r.client, azure, func() {
			pauseAndClearFinalizers(azure)
			pool.CopyLabels(azure, p.Azure.Copy, p.ReleaseLabel)
		})
	})))
}

// retire deletes with orphans, which spares dependents of kinds that we cannot list.
func (r *Resource) retire(ctx context.Context, old *unstructured.Unstructured, update func() error) error {
	deleted := isRetired(old)
	if err := update(); err != nil || deleted {
		return microerror.Mask(err)
	}
	return microerror.Mask(pool.Delete(ctx, r.client, old, metav1.DeletePropagationOrphan))
}

func isRetired(old *unstructured.Unstructured) bool {
	return pool.IsTerminating(old) && pool.StageOf(old) == pool.StageRetired
}

// pauseAndClearFinalizers does both in one write, so that the old operator never sees
// the object unpaused without its finalizer. Ours stays until the copies are in service.
func pauseAndClearFinalizers(old *unstructured.Unstructured) {
	pool.SetStage(old, pool.StageRetired)
	var kept []string
	for _, name := range old.GetFinalizers() {
		if name == key.MigrationFinalizer || name == metav1.FinalizerOrphanDependents {
			kept = append(kept, name)
		}
	}
	old.SetFinalizers(kept)
}
