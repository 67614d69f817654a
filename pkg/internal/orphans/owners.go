package orphans

import (
	"slices"
	"time"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// Owners knows who has had each identity, going by the Inventories that can be believed.
type Owners struct {
	evidence Evidence
	of       map[[2]string][]*v1alpha1.Inventory
}

// NewOwners indexes the evidence.
func NewOwners(e Evidence) Owners {
	o := Owners{evidence: e, of: map[[2]string][]*v1alpha1.Inventory{}}
	for _, inv := range e.Inventories {
		if key := [2]string{inv.Spec.Chain, inv.Spec.Identity}; e.doubt(inv) == "" {
			o.of[key] = append(o.of[key], inv)
		}
	}
	return o
}

// HasOwner reports whether an object looks after an identity now.
func (o Owners) HasOwner(chain, identity string) bool {
	return slices.ContainsFunc(o.of[[2]string{chain, identity}], func(inv *v1alpha1.Inventory) bool {
		return IsInUse(inv) && !o.evidence.Objects[inv.Spec.ObjectUID].isGone()
	})
}

// TornDownSince reports whether a whole teardown of an identity has ended after a time.
func (o Owners) TornDownSince(chain, identity string, then time.Time) bool {
	return slices.ContainsFunc(o.of[[2]string{chain, identity}], func(inv *v1alpha1.Inventory) bool {
		return inv.Spec.State == v1alpha1.InventoryDeleted && len(inv.Spec.AbandonedSteps) == 0 && inv.Spec.Since.After(then)
	})
}

// hasSettled reports whether an entry has been overtaken by events.
func (o Owners) hasSettled(entry Entry) bool {
	if entry.Cause != Abandoned && entry.Cause != Kept {
		return false // a new owner takes the Inventory itself
	}
	for _, inv := range o.of[[2]string{entry.Chain, entry.Identity}] {
		spec := inv.Spec
		switch isFinished := spec.State == v1alpha1.InventoryDeleted; {
		case spec.ObjectUID == entry.ObjectUID:
			// The request was taken back, and the step ran after all.
			if entry.Cause == Abandoned && isFinished && len(spec.AbandonedSteps) == 0 {
				return true
			}
		case entry.Cause == Kept:
			// A later owner keeps such things too, so its teardown says nothing about them.
		case !isFinished, spec.Since.After(entry.since()) && !slices.Contains(spec.AbandonedSteps, everyStep):
			return true // they are a later owner's, and listed as that one's if it has left them too
		}
	}
	return false
}
