package chain

import (
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
)

// IsIntact is false of an Inventory that somebody other than the operator has edited. Such a one proves nothing.
func IsIntact(inv *v1alpha1.Inventory) bool { return inventory.IsIntact(inv) }

// HasNewOwner reports that an Inventory's things have passed to another object, by a move or an adoption.
func HasNewOwner(inv *v1alpha1.Inventory) bool {
	return inv.Spec.State == v1alpha1.InventoryDetached && (inv.Spec.Successor != nil || inv.Spec.Note == inventory.MovedNote)
}
