package orphans

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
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
		key := [2]string{inv.Spec.Chain, inv.Spec.Identity}
		if isCleanup(inv.Spec.Object) {
			key[1] = e.Identity(strings.TrimSuffix(inv.Spec.Chain, v1alpha1.CleanupChainSuffix), inv.Spec.Identifiers)
		}
		if e.doubt(inv) == "" {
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
		return isWhole(inv.Spec) && inv.Spec.Since.After(then)
	})
}

// isWhole is true of a teardown that has seen every step through.
func isWhole(spec v1alpha1.InventorySpec) bool {
	return spec.State == v1alpha1.InventoryDeleted && len(spec.AbandonedSteps) == 0 && (spec.Receipt == nil || !spec.Receipt.Unfinished)
}

// CleanedUpSince returns the ids that cleanups of an identity have deleted, if they had not ended before a time.
func (o Owners) CleanedUpSince(chain, identity string, then time.Time) sets.Set[string] {
	ids := sets.New[string]()
	for _, inv := range o.of[[2]string{chain + v1alpha1.CleanupChainSuffix, identity}] {
		if inv.Spec.Receipt == nil || !IsInUse(inv) && inv.Spec.Since.Time.Before(then) {
			continue
		}
		for _, step := range inv.Spec.Receipt.Steps {
			for _, ref := range step.Deleted {
				ids.Insert(ref.Name)
			}
		}
	}
	return ids
}

// stands is false of an entry that says nothing, or has been overtaken by events.
func (o Owners) stands(entry Entry) bool {
	switch {
	case entry.Cause == "", isCleanup(entry.Object):
		return false // what a cleanup leaves is still listed where it was
	case entry.Cause != Abandoned && entry.Cause != Kept:
		return true // a new owner takes the Inventory itself
	}
	return !slices.ContainsFunc(o.of[[2]string{entry.Chain, entry.Identity}], func(inv *v1alpha1.Inventory) bool { return settles(inv.Spec, entry) })
}

func isCleanup(object hold.Ref) bool {
	return object.APIVersion == v1alpha1.GroupVersion.String() && object.Kind == "OrphanCleanup"
}

// settles reports whether an Inventory of the same identity answers for what a step has left.
func settles(spec v1alpha1.InventorySpec, entry Entry) bool {
	switch {
	case entry.Cause == Kept:
		return false // a later owner keeps such things too
	case spec.ObjectUID == entry.ObjectUID:
		return isWhole(spec) // the request was taken back, and the step ran after all
	case isInAnotherCluster(spec.Identifiers, entry.Identifiers):
		return false
	}
	// They are a later owner's, and listed as that one's if it has left them too.
	return spec.State != v1alpha1.InventoryDeleted || spec.Since.After(entry.since())
}

// isInAnotherCluster is for a gardenlet, whose identity is the same in any seed cluster.
func isInAnotherCluster(a, b map[string]string) bool { return a[seedClusterKey] != b[seedClusterKey] }

const seedClusterKey = "seedClusterID"
