// Package inventory keeps the Inventories of one chain, and decides who owns what.
package inventory

import (
	"context"
	"errors"
	"maps"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/store"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/watch"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
)

const (
	chainLabel = "holdfast.dev/chain"
	// objectLabel holds a hash of the owner's namespace and name, which may be too long for a label.
	objectLabel = "holdfast.dev/object"
)

// ErrNoCRD means that nothing can be built or torn down, because nothing can say whose it is.
var ErrNoCRD = errors.New("the CRD inventories.holdfast.dev is not installed; apply the chart's crds/ folder, which helm upgrade does not do")

// Store reads and writes one chain's Inventories.
type Store struct {
	Home *Home
	// Dependent joins Inventories to their owners, so that one that is lost is rebuilt at once.
	Dependent *dependents.Kind

	client client.Client
	clock  clock.PassiveClock
	chain  string
	// owners is the chain's watched kind.
	owners schema.GroupVersionKind
}

// NewStore does no I/O.
func NewStore(c client.Client, home *Home, now clock.PassiveClock, chain string, owners schema.GroupVersionKind) *Store {
	key := func(owner metav1.Object) string { return objectHash(owner.GetNamespace(), owner.GetName()) }
	return &Store{Home: home, client: c, clock: now, chain: chain, owners: owners, Dependent: &dependents.Kind{
		Object:   kinds.Metadata(v1alpha1.GroupVersion.WithKind("Inventory")),
		Selector: labels.SelectorFromSet(labels.Set{chainLabel: chain}),
		Optional: true,
		OwnerKey: key,
		Keys: func(obj client.Object) []string {
			if obj.GetLabels()[chainLabel] != chain {
				return nil
			}
			return []string{obj.GetLabels()[objectLabel]}
		},
		Narrow: func(owner metav1.Object) []client.ListOption {
			return []client.ListOption{client.MatchingLabels{objectLabel: key(owner)}}
		},
	}}
}

// IsOwnWrite keeps the operator's writes from waking the owner. Only those change a checksum.
func IsOwnWrite(c watch.Change) bool {
	if c.Before == nil || c.After == nil {
		return c.Before == nil
	}
	before, after := c.Before.Object(), c.After.Object()
	return before != nil && after != nil && !checksum.IsSame(before, after) && maps.Equal(before.GetLabels(), after.GetLabels())
}

func objectHash(namespace, name string) string { return checksum.Hash(namespace, name) }

// Name is that of the Inventory for an identity.
func (s *Store) Name(identity string) string { return s.chain + "-" + checksum.Hash(identity) }

// IsIntact is false for nil, and for an Inventory that somebody else has edited.
func IsIntact(inv *v1alpha1.Inventory) bool { return checksum.IsIntact(inv) }

// MarkOf is the mark of an object in a management cluster.
func MarkOf(managementCluster, namespace, name string) v1alpha1.OwnerMark {
	return v1alpha1.OwnerMark{ManagementCluster: managementCluster, Object: toolscache.NewObjectName(namespace, name).String()}
}

// OwnerOf is the mark of the object that an Inventory names.
func OwnerOf(inv *v1alpha1.Inventory) v1alpha1.OwnerMark {
	return MarkOf(inv.Spec.ManagementCluster, inv.Spec.Object.Namespace, inv.Spec.Object.Name)
}

// Get reads live, and returns nil if there is no such Inventory.
func (s *Store) Get(ctx context.Context, name string) (*v1alpha1.Inventory, error) {
	ctx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	inv := &v1alpha1.Inventory{}
	if found, err := kinds.Get(ctx, s.client, client.ObjectKey{Name: name}, inv); !found {
		return nil, microerror.Mask(err)
	}
	return inv, nil
}

// Put stores spec in place of stored, which is nil if there was none, and writes only if they differ.
// It returns a store.ErrStale if the Inventory has changed since it was read.
func (s *Store) Put(ctx context.Context, stored *v1alpha1.Inventory, spec v1alpha1.InventorySpec) (*v1alpha1.Inventory, error) {
	next := &v1alpha1.Inventory{ObjectMeta: metav1.ObjectMeta{Name: s.Name(spec.Identity)}}
	spec.Chain, spec.Since = s.chain, metav1.NewTime(s.clock.Now()).Rfc3339Copy()
	if stored != nil {
		next, spec = stored.DeepCopy(), withEditsMarked(stored, spec)
		if stored.Spec.ObjectUID != spec.ObjectUID {
			checksum.ForgetReceipt(next)
		}
		if stored.Spec.State == spec.State {
			spec.Since = stored.Spec.Since
		}
		if err := s.archive(ctx, stored, spec); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	next.Spec = spec
	if label(next); stored != nil && equality.Semantic.DeepEqual(stored, next) {
		return stored, nil
	}
	return next, microerror.Mask(s.write(ctx, next))
}

func label(inv *v1alpha1.Inventory) {
	inv.Labels = labels.Merge(inv.Labels, labels.Set{chainLabel: inv.Spec.Chain, objectLabel: objectHash(inv.Spec.Object.Namespace, inv.Spec.Object.Name)})
	checksum.Apply(inv)
}

func (s *Store) write(ctx context.Context, inv *v1alpha1.Inventory) (err error) {
	ctx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	if inv.ResourceVersion == "" {
		err = s.client.Create(ctx, inv)
	} else if err = s.client.Update(ctx, untracked(inv)); apierrors.IsNotFound(err) {
		return microerror.Maskf(store.ErrStale, "Inventory %s was deleted during the pass", inv.Name)
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return microerror.Maskf(store.ErrStale, "Inventory %s changed during the pass", inv.Name)
	}
	return microerror.Mask(err)
}

// untracked asks the API server to stop noting who wrote which field, which costs it time
// on every write. The checksum is what shows an edit.
func untracked(inv *v1alpha1.Inventory) *v1alpha1.Inventory {
	if len(inv.ManagedFields) > 0 {
		inv.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	}
	return inv
}

// Delete removes an Inventory, unless it has changed since it was read.
func (s *Store) Delete(ctx context.Context, inv *v1alpha1.Inventory) error {
	ctx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	return microerror.Mask(client.IgnoreNotFound(s.client.Delete(ctx, inv, client.Preconditions{UID: &inv.UID, ResourceVersion: &inv.ResourceVersion})))
}
