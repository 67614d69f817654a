package inventory

import (
	"context"
	"errors"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
)

// MovedNote is the note of an Inventory whose object clusterctl has moved.
const MovedNote = orphans.MovedNote

// Vanished sets an Inventory to Orphaned if its object went without a teardown, or to Detached if that
// object is the one that moved. It reports whether it did. Neither state leads to a deletion.
func (s *Store) Vanished(ctx context.Context, inv *v1alpha1.Inventory, moved types.UID) (bool, error) {
	home, err := s.Home.ID(ctx)
	if err != nil {
		return false, microerror.Mask(err)
	}
	// A read can miss the object before the watch has said why it went, so news of a move corrects Orphaned.
	hasMoved := moved != "" && moved == inv.Spec.ObjectUID
	corrects := hasMoved && isAtHome(inv, home) && inv.Spec.State == v1alpha1.InventoryOrphaned
	if !isInUse(inv, home) && !corrects {
		return false, nil
	}
	// Read after the Inventory, so that a successor that takes it over meanwhile makes the write conflict.
	owner := kinds.Metadata(s.owners)
	err = s.client.Get(ctx, types.NamespacedName{Namespace: inv.Spec.Object.Namespace, Name: inv.Spec.Object.Name}, owner)
	if err == nil && owner.GetUID() == inv.Spec.ObjectUID || err != nil && !kinds.IsAbsent(err) && !s.wentWithNamespace(ctx, inv, err) {
		return false, microerror.Mask(err)
	}

	spec := inv.Spec
	spec.State, spec.Note = v1alpha1.InventoryOrphaned, orphans.VanishedNote
	if hasMoved {
		spec.State, spec.Note = v1alpha1.InventoryDetached, MovedNote
	}
	if IsLone(inv) {
		spec = unfinished(inv.Spec) // it stands for nothing that was built
	}
	_, err = s.Put(ctx, inv, spec)
	return err == nil && !IsLone(inv), microerror.Mask(err)
}

// wentWithNamespace is for a deployment that has only a Role there, which has gone too.
func (s *Store) wentWithNamespace(ctx context.Context, inv *v1alpha1.Inventory, refusal error) bool {
	if !apierrors.IsForbidden(refusal) || inv.Spec.Object.Namespace == "" {
		return false
	}
	found, err := kinds.Get(ctx, s.client, client.ObjectKey{Name: inv.Spec.Object.Namespace}, kinds.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace")))
	return !found && err == nil
}

func isAtHome(inv *v1alpha1.Inventory, home string) bool {
	return IsIntact(inv) && inv.Spec.ManagementCluster == home
}

func isInUse(inv *v1alpha1.Inventory, home string) bool {
	return isAtHome(inv, home) && (inv.Spec.State == v1alpha1.InventoryActive || inv.Spec.State == v1alpha1.InventoryDeleting)
}

// Sweep prunes old receipts, and finds the objects that vanished while nobody was watching.
// It leaves alone those of namespaces that are not watched.
// It returns the Inventories that it has set to Orphaned. One that fails does not stop the others.
func (s *Store) Sweep(ctx context.Context, live kinds.Lister, retention time.Duration) (orphaned []*v1alpha1.Inventory, err error) {
	home, err := s.Home.ID(ctx)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	// The list only saves reads. A watched namespace that refuses it must not stop the sweep of the others.
	present := sets.New[types.UID]()
	err = live.EachPaged(ctx, kinds.Metadata(s.owners), &client.ListOptions{}, func(owner client.Object) { present.Insert(owner.GetUID()) })
	if err != nil && !kinds.IsAbsent(err) && (live.Scope == nil || !apierrors.IsForbidden(err)) {
		return nil, microerror.Mask(err)
	}

	return s.sweep(ctx, live, retention, home, present)
}

// SweepLone is Sweep for a chain that has only receipts. Few of them are open at a time, so it lists no objects.
func (s *Store) SweepLone(ctx context.Context, live kinds.Lister, retention time.Duration) error {
	home, err := s.Home.ID(ctx)
	if err == nil {
		_, err = s.sweep(ctx, live, retention, home, nil)
	}
	return microerror.Mask(err)
}

func (s *Store) sweep(ctx context.Context, live kinds.Lister, retention time.Duration, home string, present sets.Set[types.UID]) (orphaned []*v1alpha1.Inventory, err error) {
	var problems []error
	var expired []*v1alpha1.Inventory
	abandoned := sets.New[string]()
	all := kinds.New(&v1alpha1.Inventory{}, v1alpha1.GroupVersion.WithKind("Inventory"))
	err = live.EachPaged(ctx, all, &client.ListOptions{LabelSelector: s.Dependent.Selector}, func(obj client.Object) {
		switch inv := obj.(*v1alpha1.Inventory); {
		case !live.Scope.Has(inv.Spec.Object.Namespace):
		case isInUse(inv, home) && !present.Has(inv.Spec.ObjectUID):
			changed, err := s.Vanished(ctx, inv, "")
			if problems = append(problems, err); changed {
				orphaned = append(orphaned, inv)
			}
		case !IsIntact(inv) || inv.Spec.State != v1alpha1.InventoryDeleted:
		case len(inv.Spec.AbandonedSteps) > 0:
			if !inv.IsCleanedUp() {
				abandoned.Insert(inv.Spec.Identity)
			}
		case s.clock.Since(inv.Spec.Since.Time) > retention:
			// Without the receipt's lists, since there may be many.
			expired = append(expired, &v1alpha1.Inventory{ObjectMeta: inv.ObjectMeta, Spec: v1alpha1.InventorySpec{Identity: inv.Spec.Identity}})
		}
	})
	for _, inv := range expired {
		// The last receipt of an identity is the proof that what an earlier teardown abandoned is no orphan any more.
		if isProof := abandoned.Has(inv.Spec.Identity) && inv.Name == s.Name(inv.Spec.Identity); !isProof && err == nil {
			problems = append(problems, s.Delete(ctx, inv))
		}
	}
	if kinds.IsAbsent(err) {
		err = nil // readiness says that the CRD is missing
	}
	return orphaned, errors.Join(append(problems, err)...)
}
