package inventory

import "github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"

// Evidence is all that bears on whether an object owns a thing.
type Evidence struct {
	// Self is the object's own mark, and Mark is the one on the thing.
	Self, Mark v1alpha1.OwnerMark
	// Stored is the Inventory under the thing's name, if there is one. It is the object's own if IsOwn is set.
	Stored *v1alpha1.Inventory
	IsOwn  bool
}

// Ruling is what the evidence says.
type Ruling int

const (
	// Owned lets the object act.
	Owned Ruling = iota
	// Unmarked means that nothing names an owner. The thing is the object's if no other has it on record.
	Unmarked
	// Anothers means that Verdict.Other owns the thing.
	Anothers
	// Disputed means that the mark names the object, and an Inventory names Verdict.Other.
	Disputed
	// Detached means that Verdict.Other let the thing go on purpose. Only a person may pick it up again.
	Detached
)

// Verdict is a Ruling, and the other party if there is one.
type Verdict struct {
	Ruling Ruling
	Other  v1alpha1.OwnerMark
}

// Judge weighs the evidence. A whole mark is the strongest, because no copy or restore can change it.
// A mark without a management cluster is from version 0.1.0, and yields to the object's own Inventory.
func Judge(e Evidence) Verdict {
	isWhole := e.Mark.ManagementCluster != ""
	switch {
	case isWhole && e.Mark != e.Self:
		return Verdict{Anothers, e.Mark}
	case e.IsOwn:
		return Verdict{Ruling: Owned}
	case e.Mark.Object != "" && e.Mark.Object != e.Self.Object:
		return Verdict{Anothers, e.Mark}
	}

	// The mark names the object, or there is none.
	isMarked := e.Mark.Object != ""
	if !IsIntact(e.Stored) || e.Stored.Spec.State == v1alpha1.InventoryDeleted {
		if isMarked {
			return Verdict{Ruling: Owned}
		}
		return Verdict{Ruling: Unmarked}
	}
	other, spec := OwnerOf(e.Stored), e.Stored.Spec
	switch {
	case other.ManagementCluster != e.Self.ManagementCluster && isWhole:
		return Verdict{Ruling: Owned} // restored from another management cluster's backup
	case other.ManagementCluster != e.Self.ManagementCluster:
		return Verdict{Anothers, other}
	case spec.Successor != nil:
		return Verdict{Anothers, *spec.Successor}
	case spec.State == v1alpha1.InventoryDetached:
		return Verdict{Detached, other}
	case other == e.Self, isMarked && spec.State == v1alpha1.InventoryOrphaned:
		return Verdict{Ruling: Owned}
	case isMarked:
		return Verdict{Disputed, other}
	default:
		return Verdict{Anothers, other}
	}
}
