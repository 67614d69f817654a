// Package history says what became of objects: it joins the receipts in Inventories with TeardownRecords.
package history

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// document is the answer, as -o json gives it.
type document struct {
	Version           int    `json:"version"`
	ManagementCluster string `json:"managementCluster,omitempty"`
	// Complete is false if there are Limits, which say what could not be read.
	Complete bool     `json:"complete"`
	Limits   []string `json:"limits"`
	// Items are the newest first.
	Items []*entry `json:"items"`
}

// entry is what one chain did about one object.
type entry struct {
	Object    hold.Ref  `json:"object"`
	ObjectUID types.UID `json:"objectUID"`
	Chain     string    `json:"chain"`
	// Identity names what was built.
	Identity string `json:"identity,omitempty"`
	Result   result `json:"result"`
	Note     string `json:"note,omitempty"`

	RequestedAt *metav1.Time `json:"requestedAt,omitempty"`
	EndedAt     *metav1.Time `json:"endedAt,omitempty"`
	Decisions   []decision   `json:"decisions"`
	Steps       []*step      `json:"steps"`
	Things      []thing      `json:"things"`
	Caveats     []caveat     `json:"caveats"`

	ManagementCluster string   `json:"managementCluster,omitempty"`
	Inventory         string   `json:"inventory,omitempty"`
	Records           []string `json:"records,omitempty"`

	// lastRecord dates an entry that has no other time.
	lastRecord time.Time
}

// result is how an object's story ended.
type result string

const (
	deleted    result = "Deleted"
	deleting   result = "Deleting"
	abandoned  result = "Abandoned"
	forced     result = "Forced"
	unfinished result = "Unfinished"
	detached   result = "Detached"
	orphaned   result = "Orphaned"
	spared     result = "Spared"
	// finalizerRemoved is all that is known of an object that no chain has dealt with.
	finalizerRemoved result = "FinalizerRemoved"
	// unknown is a teardown of which only an approval, or a list of kept things, is left.
	unknown result = "Unknown"
)

type decision struct {
	v1alpha1.Decision
	// Finalizer is set in place of Step if it was removed by holdfast abandon --finalizer.
	Finalizer string `json:"finalizer,omitempty"`
	// Change is what an approval was for, if that was not the deletion.
	Change []hold.Ref `json:"change,omitempty"`
	// Withdrawn is set if the step ran after all.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

type step struct {
	Name string `json:"name"`
	// Seconds is missing if there is no receipt.
	Seconds   *float64 `json:"seconds,omitempty"`
	Abandoned bool     `json:"abandoned,omitempty"`
	// Omitted counts, by outcome, at least how many things are not listed for lack of room.
	Omitted map[outcome]int `json:"omitted,omitempty"`
	// NotListed says why what the step left could not be looked up.
	NotListed string `json:"notListed,omitempty"`
}

type thing struct {
	Step    string  `json:"step"`
	Outcome outcome `json:"outcome"`
	hold.Ref
}

// outcome is what became of a thing.
type outcome string

const (
	wasDeleted outcome = "deleted"
	// unconfirmed things were about to be deleted, and were not seen gone.
	unconfirmed outcome = "unconfirmed"
	kept        outcome = "kept"
	// left things stayed because a step was abandoned, or the object detached.
	left outcome = "left"
)

var outcomes = []outcome{wasDeleted, unconfirmed, kept, left}

// caveat is a reason not to take an entry at its word.
type caveat string

const (
	edited       caveat = "Edited"
	elsewhere    caveat = "OtherManagementCluster"
	openedLate   caveat = "OpenedLate"
	withoutLists caveat = "NoReceipt"
	cut          caveat = "Cut"
)

func (e *entry) step(name string) *step {
	i := slices.IndexFunc(e.Steps, func(s *step) bool { return s.Name == name })
	if i < 0 {
		i, e.Steps = len(e.Steps), append(e.Steps, &step{Name: name})
	}
	return e.Steps[i]
}

func (e *entry) add(stepName string, o outcome, refs []hold.Ref, omitted int) {
	s := e.step(stepName)
	for _, ref := range refs {
		e.Things = append(e.Things, thing{stepName, o, ref})
	}
	if omitted > 0 {
		if s.Omitted == nil {
			s.Omitted = map[outcome]int{}
		}
		s.Omitted[o] += omitted
		e.warn(cut)
	}
}

func (e *entry) warn(c caveat) {
	if !slices.Contains(e.Caveats, c) {
		e.Caveats = append(e.Caveats, c)
	}
}

func (e *entry) thingsOf(stepName string, o outcome) (refs []hold.Ref) {
	for _, t := range e.Things {
		if t.Step == stepName && t.Outcome == o {
			refs = append(refs, t.Ref)
		}
	}
	return refs
}

// count includes what was omitted.
func (e *entry) count(wanted ...outcome) (n int) {
	for _, s := range e.Steps {
		for _, o := range wanted {
			n += len(e.thingsOf(s.Name, o)) + s.Omitted[o]
		}
	}
	return n
}

// when is the last time that the entry has.
func (e *entry) when() time.Time {
	last := e.lastRecord
	for _, t := range []*metav1.Time{e.RequestedAt, e.EndedAt} {
		if t != nil && t.After(last) {
			last = t.Time
		}
	}
	return last
}
