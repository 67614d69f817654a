package absence

import (
	"context"
	"errors"
	"slices"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/orphans/internal/verdict"
)

// amendScan takes what is no longer an orphan out of the stored scan, which would otherwise list it until the next.
func (r *Resource) amendScan(ctx context.Context, cleanup *v1alpha1.OrphanCleanup, remaining []v1alpha1.OrphanedThing) error {
	var stored v1alpha1.OrphanScan
	if err := r.client.Get(ctx, r.scan, &stored); meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return microerror.Mask(client.IgnoreNotFound(err))
	}
	before, clusters := stored.DeepCopy(), stored.Status.Clusters
	i := slices.IndexFunc(clusters, func(c v1alpha1.OrphanedCluster) bool {
		return c.Chain == cleanup.Spec.Chain && r.identity(c.Identifiers) == r.identity(cleanup.Spec.Identifiers)
	})
	if i < 0 {
		return nil
	}
	clusters[i].Things = slices.DeleteFunc(clusters[i].Things, func(listed v1alpha1.OrphanedThing) bool {
		return !slices.ContainsFunc(remaining, func(thing v1alpha1.OrphanedThing) bool { return verdict.Same(thing.Ref, listed.Ref) })
	})
	if len(remaining) == 0 {
		stored.Status.Clusters = slices.Delete(clusters, i, i+1)
	}
	return microerror.Mask(r.client.Status().Patch(ctx, &stored, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

// settle also covers what earlier cleanups of the cluster have left.
func (r *Resource) settle(ctx context.Context, cleanup *v1alpha1.OrphanCleanup) error {
	isOfCluster := func(chainName string, identifiers map[string]string) bool {
		return (chainName == cleanup.Spec.Chain || chainName == key.CleanupChain(cleanup)) && r.identity(identifiers) == r.identity(cleanup.Spec.Identifiers)
	}
	var inventories v1alpha1.InventoryList
	var records v1alpha1.TeardownRecordList
	problems := []error{r.client.List(ctx, &inventories)}
	if err := r.client.List(ctx, &records); !meta.IsNoMatchError(err) {
		problems = append(problems, client.IgnoreNotFound(err))
	}

	for _, inv := range inventories.Items {
		switch spec := inv.Spec; {
		case !isOfCluster(spec.Chain, spec.Identifiers), spec.State == v1alpha1.InventoryActive, spec.State == v1alpha1.InventoryDeleting, inv.IsCleanedUp():
		case spec.State == v1alpha1.InventoryDeleted || spec.Receipt != nil:
			problems = append(problems, r.mark(ctx, &inv, spec.ObjectUID))
		default:
			// The version too: an object that has come back may just have taken it over.
			problems = append(problems, client.IgnoreNotFound(r.client.Delete(ctx, &inv, client.Preconditions{UID: &inv.UID, ResourceVersion: &inv.ResourceVersion})))
		}
	}
	for _, record := range records.Items {
		if isOfCluster(record.Spec.Chain, record.Spec.Identifiers) && !record.IsCleanedUp() {
			problems = append(problems, r.mark(ctx, &record, record.Spec.ObjectUID))
		}
	}
	return microerror.Mask(errors.Join(problems...))
}

func (r *Resource) mark(ctx context.Context, obj client.Object, uid types.UID) error {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{v1alpha1.CleanedUpAnnotation: string(uid)}))
	return microerror.Mask(client.IgnoreNotFound(r.client.Update(ctx, obj)))
}
