package orphans

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
)

// Evidence is what the API server holds.
type Evidence struct {
	// Home is this management cluster's id, or "" if that is unknown.
	Home        string
	Inventories []*v1alpha1.Inventory
	Records     []*v1alpha1.TeardownRecord
	// Identity derives an identity from a chain's identifiers, or "".
	Identity func(chain string, identifiers map[string]string) string
	// Objects may leave out any object. Its Inventory is then believed.
	Objects map[types.UID]Presence
}

// List returns all that has no owner here, oldest first.
func List(e Evidence) []Entry {
	var entries []Entry
	known := NewOwners(e)
	recorded := map[types.UID][]*v1alpha1.TeardownRecord{}
	for _, record := range e.Records {
		recorded[record.Spec.ObjectUID] = append(recorded[record.Spec.ObjectUID], record)
		if entry := e.ofRecord(record); !record.IsCleanedUp() && known.stands(entry) {
			entries = append(entries, entry)
		}
	}
	for _, inv := range e.Inventories {
		entry := e.ofInventory(inv)
		entry.addRecords(recorded[inv.Spec.ObjectUID])
		if !inv.IsCleanedUp() && known.stands(entry) {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(a.since().Compare(b.since()), hold.Compare(a.Object, b.Object), hold.Compare(a.Source, b.Source))
	})
	return entries
}

// IsInUse reports whether an Inventory says that its object still looks after the things.
func IsInUse(inv *v1alpha1.Inventory) bool {
	return inv.Spec.State == v1alpha1.InventoryActive || inv.Spec.State == v1alpha1.InventoryDeleting
}

func (e Evidence) doubt(inv *v1alpha1.Inventory) Doubt {
	switch {
	case !checksum.IsIntact(inv):
		return Edited
	case e.Home != "" && inv.Spec.ManagementCluster != e.Home:
		return Restored
	}
	return ""
}

// ofInventory gives no Cause if nothing is left.
func (e Evidence) ofInventory(inv *v1alpha1.Inventory) Entry {
	spec := inv.Spec
	entry := Entry{
		Chain: spec.Chain, Object: spec.Object, ObjectUID: spec.ObjectUID, Presence: e.Objects[spec.ObjectUID],
		Identity: spec.Identity, Identifiers: spec.Identifiers, Since: &spec.Since, Why: spec.Note, Doubt: e.doubt(inv),
		Source: hold.Object(v1alpha1.GroupVersion.WithKind("Inventory"), inv),
	}
	switch isDetached := spec.State == v1alpha1.InventoryDetached; {
	case isDetached && (spec.Successor != nil || spec.Note == MovedNote):
		entry.Cause = Elsewhere
	case isDetached:
		entry.Cause = Detached
	case spec.State == v1alpha1.InventoryDeleted && len(spec.AbandonedSteps) > 0:
		entry.Cause, entry.Step, entry.Left = Abandoned, strings.Join(spec.AbandonedSteps, ", "), spec.Left
		entry.Why = cmp.Or(spec.Note, "Its TeardownRecord, which had the reason, is not here")
	case entry.Presence.exists(), strings.HasPrefix(spec.Identity, LonePrefix):
	case spec.State == v1alpha1.InventoryOrphaned:
		entry.Cause, entry.Why = Vanished, cmp.Or(spec.Note, VanishedNote)
	case !entry.Presence.isGone():
	case IsInUse(inv) && e.Home != "" && spec.ManagementCluster != e.Home:
		entry.Cause, entry.Why = Elsewhere, "Its object was in management cluster "+spec.ManagementCluster+" when the backup was made"
	case IsInUse(inv):
		entry.Cause, entry.Since, entry.Why = Vanished, nil, VanishedNote+", and no operator has noted that yet"
	case entry.Doubt == Edited:
		entry.Cause, entry.Why = Vanished, "The object is gone, and only an edited Inventory says that it was torn down"
	}
	return entry
}

// addRecords gives a detach its list of things. An abandoned step's record is an entry of its own, so the receipt is none.
func (entry *Entry) addRecords(records []*v1alpha1.TeardownRecord) {
	var newest time.Time
	for _, record := range records {
		switch spec := record.Spec; {
		case spec.Chain != entry.Chain:
		case entry.Cause == Abandoned && isAbandonment(spec):
			entry.Cause = ""
		case entry.Cause == Detached && spec.Action == v1alpha1.ActionDetach && spec.RequestedAt.After(newest):
			entry.Left, entry.Requester, newest = spec.Left, spec.Requester, spec.RequestedAt.Time
		}
	}
}

// isAbandonment is true of every record of version 0.1.0.
func isAbandonment(spec v1alpha1.TeardownRecordSpec) bool {
	return spec.Action == v1alpha1.ActionAbandon || spec.Action == ""
}

// ofRecord gives no Cause if nothing is left.
func (e Evidence) ofRecord(record *v1alpha1.TeardownRecord) Entry {
	spec := record.Spec
	entry := Entry{
		Chain: spec.Chain, Object: spec.Object, ObjectUID: spec.ObjectUID, Presence: e.Objects[spec.ObjectUID],
		Identity: e.Identity(spec.Chain, spec.Identifiers), Identifiers: spec.Identifiers, Step: spec.Step, Left: spec.Left,
		Since: &spec.RequestedAt, Why: spec.Reason, Requester: spec.Requester,
		Source: hold.Object(v1alpha1.GroupVersion.WithKind("TeardownRecord"), record),
	}
	leftAny := slices.ContainsFunc(spec.Left, func(l v1alpha1.LeftBehind) bool {
		return len(l.Resources)+len(l.Blockers)+l.Omitted > 0 || l.NotListed != ""
	})
	switch {
	case !leftAny, entry.Presence == Live:
	case isAbandonment(spec):
		entry.Cause = Abandoned
	case spec.Action == v1alpha1.ActionKeep:
		entry.Cause = Kept
	}
	return entry
}

// since puts what has no time last, as it can only be recent.
func (entry Entry) since() time.Time {
	if entry.Since == nil {
		return time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return entry.Since.Time
}
