package history

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
)

const (
	everyStep = "*"
	// finalizerChain is the chain in the records of holdfast abandon --finalizer.
	finalizerChain = "finalizer"
)

// join returns an entry for each teardown, and for each object that went or was let go without one. home may be empty.
func join(inventories []*v1alpha1.Inventory, records []*v1alpha1.TeardownRecord, home string) (entries []*entry) {
	byObject, inUse := map[types.UID][]*entry{}, sets.New[types.UID]()
	add := func(e *entry) {
		entries, byObject[e.ObjectUID] = append(entries, e), append(byObject[e.ObjectUID], e)
	}
	for _, inv := range inventories {
		if inv.Spec.State == v1alpha1.InventoryActive {
			inUse.Insert(inv.Spec.ObjectUID)
		} else {
			add(ofInventory(inv, home))
		}
	}

	// A removed finalizer belongs with whichever chain dealt with the object, so those come last.
	slices.SortStableFunc(records, func(a, b *v1alpha1.TeardownRecord) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Spec.RequestedAt.Compare(b.Spec.RequestedAt.Time))
	})
	for _, record := range records {
		spec := record.Spec
		i := slices.IndexFunc(byObject[spec.ObjectUID], func(e *entry) bool { return e.Chain == spec.Chain || spec.Chain == finalizerChain })
		if i < 0 {
			i = len(byObject[spec.ObjectUID])
			add(newEntry(spec.Object, spec.ObjectUID, spec.Chain))
		}
		byObject[spec.ObjectUID][i].addRecord(record)
	}

	// An adoption, an approved update or an undone detach is no end of anything.
	entries = slices.DeleteFunc(entries, func(e *entry) bool {
		return e.Result == "" || e.Inventory == "" && e.Chain != finalizerChain && inUse.Has(e.ObjectUID)
	})
	for _, e := range entries {
		slices.SortStableFunc(e.Decisions, func(a, b decision) int { return timeOf(a).Compare(timeOf(b)) })
		if e.Inventory == "" && (e.Result == abandoned || e.Result == forced || e.Result == unknown) {
			e.warn(withoutLists)
		}
	}
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Or(b.when().Compare(a.when()), hold.Compare(a.Object, b.Object)) })
	return entries
}

func rank(record *v1alpha1.TeardownRecord) int {
	if record.Spec.Chain == finalizerChain {
		return 1
	}
	return 0
}

// timeOf puts last what has no time, which is a forced deletion.
func timeOf(d decision) time.Time {
	if d.Time == nil {
		return time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return d.Time.Time
}

func newEntry(object hold.Ref, uid types.UID, chain string) *entry {
	return &entry{Object: object, ObjectUID: uid, Chain: chain, Decisions: []decision{}, Steps: []*step{}, Things: []thing{}, Caveats: []caveat{}}
}

func ofInventory(inv *v1alpha1.Inventory, home string) *entry {
	spec := inv.Spec
	e := newEntry(spec.Object, spec.ObjectUID, spec.Chain)
	e.Inventory, e.ManagementCluster, e.Note, e.Result = inv.Name, spec.ManagementCluster, spec.Note, resultOf(spec)
	if len(spec.Identifiers) > 0 {
		e.Identity = spec.Identity // or it is only a name for the receipt
	}
	if spec.State != v1alpha1.InventoryDeleting {
		e.EndedAt = &spec.Since
	}
	if !checksum.IsIntact(inv) || checksum.HasEditedReceipt(inv) {
		e.warn(edited)
	}
	if home != "" && spec.ManagementCluster != home {
		e.warn(elsewhere)
	}

	if spec.Receipt != nil {
		e.addReceipt(spec.Receipt)
	} else if spec.State == v1alpha1.InventoryDeleting || spec.State == v1alpha1.InventoryDeleted || checksum.HasLostReceipt(inv) {
		e.warn(withoutLists)
	}
	for _, name := range spec.AbandonedSteps {
		e.step(name).Abandoned = true
	}
	e.addLeft(spec.Left, left)
	return e
}

func resultOf(spec v1alpha1.InventorySpec) result {
	switch {
	case spec.State != v1alpha1.InventoryDeleted:
		return map[v1alpha1.InventoryState]result{v1alpha1.InventoryDeleting: deleting, v1alpha1.InventoryDetached: detached, v1alpha1.InventoryOrphaned: orphaned}[spec.State]
	case spec.Receipt != nil && spec.Receipt.Unfinished:
		return unfinished
	case slices.Contains(spec.AbandonedSteps, everyStep):
		return forced
	case len(spec.AbandonedSteps) > 0:
		return abandoned
	}
	return deleted
}

func (e *entry) addReceipt(r *v1alpha1.Receipt) {
	e.RequestedAt = &r.RequestedAt
	if r.OpenedLate {
		e.warn(openedLate)
	}
	for _, d := range r.Decisions {
		e.Decisions = append(e.Decisions, decision{Decision: d})
	}
	for _, s := range r.Steps {
		e.step(s.Name).Seconds = new(s.Took.Seconds())
		// Those that found no room went the way of the others.
		if len(s.Unconfirmed) > 0 {
			e.add(s.Name, wasDeleted, s.Deleted, 0)
			e.add(s.Name, unconfirmed, s.Unconfirmed, s.Omitted)
		} else {
			e.add(s.Name, wasDeleted, s.Deleted, s.Omitted)
		}
		e.add(s.Name, kept, s.Kept, s.OmittedKept)
	}
}

func (e *entry) addRecord(record *v1alpha1.TeardownRecord) {
	spec := record.Spec
	e.Records = append(e.Records, record.Name)
	// Version 0.1.0 recorded nothing but abandoned steps, and no action.
	d := decision{Change: spec.Approved, Decision: v1alpha1.Decision{
		Action: cmp.Or(spec.Action, v1alpha1.ActionAbandon), Step: spec.Step, Requester: spec.Requester, Reason: spec.Reason, Time: &spec.RequestedAt,
	}}
	hasInventory := e.Inventory != ""
	if !hasInventory && spec.RequestedAt.After(e.lastRecord) {
		e.lastRecord = spec.RequestedAt.Time
	}

	switch {
	case spec.Chain == finalizerChain:
		d.Step, d.Finalizer, e.Result = "", spec.Step, cmp.Or(e.Result, finalizerRemoved)
	case d.Action == v1alpha1.ActionAbandon:
		e.addAbandonment(&d, spec.Left)
	case d.Action == v1alpha1.ActionKeep:
		if e.RequestedAt == nil { // or the receipt lists them
			e.addLeft(spec.Left, kept)
		}
		e.Result = cmp.Or(e.Result, unknown)
		return
	case d.Action == v1alpha1.ActionSpare:
		if !hasInventory {
			e.Result, e.Note, e.EndedAt = spared, spec.Reason, &spec.RequestedAt
			e.addLeft(spec.Left, kept)
		}
		return
	case d.Action == v1alpha1.ActionDetach && (!hasInventory || e.Result == detached):
		e.Result = detached
		e.addLeft(spec.Left, left)
	case d.Action == v1alpha1.ActionApprove && len(d.Change) == 0:
		e.Result = cmp.Or(e.Result, unknown)
	}
	e.addDecision(d)
}

func (e *entry) addAbandonment(d *decision, things []v1alpha1.LeftBehind) {
	if e.Inventory == "" && d.Step == everyStep {
		e.Result = forced
	} else if e.Inventory == "" && e.Result != forced {
		e.Result = abandoned
	}
	// A receipt of a finished teardown knows best which steps were passed over in the end.
	isFinished := e.Inventory != "" && (e.Result == deleted || e.Result == abandoned)
	if d.Withdrawn = isFinished && !e.step(d.Step).Abandoned; !d.Withdrawn {
		e.step(d.Step).Abandoned = true
		e.addLeft(things, left)
	}
}

// addDecision replaces the receipt's note of the same decision.
func (e *entry) addDecision(d decision) {
	isOnce := d.Finalizer == "" && len(d.Change) == 0 && (d.Action == v1alpha1.ActionAbandon || d.Action == v1alpha1.ActionApprove)
	e.Decisions = append(slices.DeleteFunc(e.Decisions, func(known decision) bool {
		return isOnce && known.Action == d.Action && known.Step == d.Step && len(known.Change) == 0
	}), d)
}

// addLeft lists no thing twice. One that was still there when its step was abandoned is left, even if a delete had been sent.
func (e *entry) addLeft(all []v1alpha1.LeftBehind, o outcome) {
	for _, l := range all {
		found := sets.New[hold.Ref]()
		for _, ref := range l.Resources {
			found.Insert(idOf(ref))
		}
		settled := sets.New[hold.Ref]()
		e.Things = slices.DeleteFunc(e.Things, func(t thing) bool {
			isReplaced := t.Outcome == unconfirmed && l.NotListed == "" && found.Has(idOf(t.Ref))
			if !isReplaced {
				settled.Insert(idOf(t.Ref))
			}
			return isReplaced
		})
		e.add(l.Step, o, slices.DeleteFunc(slices.Concat(l.Resources, l.Blockers), func(ref hold.Ref) bool { return settled.Has(idOf(ref)) }), l.Omitted)
		e.step(l.Step).NotListed = l.NotListed
	}
}

func idOf(ref hold.Ref) hold.Ref {
	ref.Detail = ""
	return ref
}
