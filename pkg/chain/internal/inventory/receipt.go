package inventory

import (
	"context"
	"errors"
	"strings"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/receipt"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/store"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
)

const lonePrefix = orphans.LonePrefix

// LoneIdentity names the receipt of an object that has no Inventory. Such a lone receipt owns nothing.
func LoneIdentity(uid types.UID) string { return lonePrefix + string(uid) }

// IsLoneIdentity reports whether an identity comes from LoneIdentity.
func IsLoneIdentity(identity string) bool { return strings.HasPrefix(identity, lonePrefix) }

// IsLone reports whether an Inventory is only a receipt.
func IsLone(inv *v1alpha1.Inventory) bool { return IsLoneIdentity(inv.Spec.Identity) }

// withEditsMarked keeps a new checksum from vouching for what somebody else wrote.
func withEditsMarked(stored *v1alpha1.Inventory, spec v1alpha1.InventorySpec) v1alpha1.InventorySpec {
	if spec.Receipt != nil && stored.Spec.ObjectUID == spec.ObjectUID && checksum.HasEditedReceipt(stored) {
		spec.Receipt = spec.Receipt.DeepCopy()
		spec.Receipt.Edited = true
	}
	return spec
}

// unfinished makes a receipt of a teardown that its object did not see through.
func unfinished(spec v1alpha1.InventorySpec) v1alpha1.InventorySpec {
	spec.State, spec.Note = v1alpha1.InventoryDeleted, "The object went before its teardown had finished"
	if spec.Receipt != nil {
		spec.Receipt = spec.Receipt.DeepCopy()
		spec.Receipt.Unfinished = true
	}
	return spec
}

// archive keeps the receipt of an earlier teardown under another name, when its identity is used again.
func (s *Store) archive(ctx context.Context, stored *v1alpha1.Inventory, next v1alpha1.InventorySpec) error {
	spec := withEditsMarked(stored, stored.Spec)
	switch {
	case !IsIntact(stored) || spec.ObjectUID == next.ObjectUID:
		return nil
	case spec.State == v1alpha1.InventoryDeleted:
	case receipt.HasDeletions(spec.Receipt):
		// What is still there passes to the new owner, so the identifiers do.
		spec = unfinished(spec)
		spec.Identifiers, spec.Since = nil, metav1.NewTime(s.clock.Now()).Rfc3339Copy()
	default:
		return nil
	}
	archived := &v1alpha1.Inventory{ObjectMeta: metav1.ObjectMeta{Name: stored.Name + "-" + checksum.Hash(string(spec.ObjectUID))[:8]}, Spec: spec}
	label(archived)
	if err := s.write(ctx, archived); !errors.Is(err, store.ErrStale) {
		return microerror.Mask(err)
	}
	return nil // an earlier attempt stored it
}
