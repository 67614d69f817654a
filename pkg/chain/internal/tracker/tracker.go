// Package tracker remembers between passes what saves work or noise. All of it
// can be found out again, so a restart may lose it.
package tracker

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
)

// Tracker has an entry for each object of one chain.
type Tracker struct {
	parent context.Context

	mu      sync.Mutex
	entries map[types.NamespacedName]*Entry
}

// Entry is what is remembered of one object. Only passes touch its exported fields, one at a time.
type Entry struct {
	// Events are those that the last pass emitted.
	Events []string
	// Debounce runs while a hold is known but not yet on the object.
	Debounce schedule.Debounce
	// FinalizerAdded is when this process added the finalizer.
	FinalizerAdded time.Time
	// NoInventory saves a live object that has built nothing a search in each pass.
	NoInventory bool
	// IntentVerified is set once the deletion is known not to come from the removal of a CRD, which cannot change.
	IntentVerified bool
	// Ahead is set while a step of a group waits.
	Ahead *Ahead

	tracker *Tracker
	uid     types.UID

	// The rest is guarded by the tracker's lock.
	hold          *status.Hold
	deletingSince time.Time
	finalized     bool
	// ownWrites pairs the resource versions before and after each of our writes,
	// until both the reply and the watch event have come.
	ownWrites map[string]string
	lifetime  context.Context
	end       context.CancelFunc
}

// Ahead is how far the neighbours of a waiting step have come.
type Ahead struct {
	Of       string
	Finished []string
	// Stuck has failed or needs a person, which stops those after it too.
	Stuck string
}

// New returns a Tracker whose entries' lifetimes end with parent.
func New(parent context.Context) *Tracker {
	return &Tracker{parent: parent, entries: map[types.NamespacedName]*Entry{}}
}

func keyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Track returns the object's entry. It starts afresh for a new object under an old name.
func (t *Tracker) Track(obj metav1.Object) *Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := keyOf(obj)
	if e := t.entries[key]; e == nil || e.uid != obj.GetUID() {
		t.drop(key)
		t.entries[key] = &Entry{tracker: t, uid: obj.GetUID()}
	}
	return t.entries[key]
}

// Forget drops an entry, and ends its lifetime.
func (t *Tracker) Forget(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drop(key)
}

func (t *Tracker) drop(key types.NamespacedName) {
	if e := t.entries[key]; e != nil && e.end != nil {
		e.end()
	}
	delete(t.entries, key)
}

// ForgetIfFinalized spares an object whose finalizer we removed the read that
// would otherwise tell its deletion from a moved label.
func (t *Tracker) ForgetIfFinalized(obj metav1.Object) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[keyOf(obj)]
	if e == nil || e.uid != obj.GetUID() || !e.finalized {
		return false
	}
	t.drop(keyOf(obj))
	return true
}

// EachHold visits the held objects. deletingSince is zero for a live one.
func (t *Tracker) EachHold(visit func(h *status.Hold, deletingSince time.Time)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.entries {
		if e.hold != nil {
			visit(e.hold, e.deletingSince)
		}
	}
}

// SetFinalized is called before the finalizer is removed, since the watch may be faster than the reply.
func (e *Entry) SetFinalized(finalized bool) {
	e.tracker.mu.Lock()
	defer e.tracker.mu.Unlock()
	e.finalized = finalized
}

// SetHold returns the hold that it replaces. If h continues that one, it gets its age.
func (e *Entry) SetHold(obj metav1.Object, h *status.Hold) *status.Hold {
	e.tracker.mu.Lock()
	defer e.tracker.mu.Unlock()
	earlier := e.hold
	if status.Continues(h, earlier) {
		h.Since = earlier.Since
	}
	e.hold, e.deletingSince = h, time.Time{}
	if at := obj.GetDeletionTimestamp(); at != nil {
		e.deletingSince = at.Time
	}
	return earlier
}

// Lifetime ends when the chain is done with the object.
func (e *Entry) Lifetime() context.Context {
	e.tracker.mu.Lock()
	defer e.tracker.mu.Unlock()
	if e.lifetime == nil {
		e.lifetime, e.end = context.WithCancel(e.tracker.parent)
	}
	return e.lifetime
}

// EndLife is for an object that the chain is done with, though other finalizers may keep it.
func (e *Entry) EndLife() {
	e.tracker.mu.Lock()
	defer e.tracker.mu.Unlock()
	e.hold = nil
	if e.end != nil {
		e.end()
	}
}
