package chain

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tracker remembers between passes what saves work or noise. No decision to
// delete or release rests on it, so a restart may lose it all.
type tracker struct {
	parent context.Context

	mu      sync.Mutex
	objects map[types.NamespacedName]*tracked
}

type tracked struct {
	uid types.UID
	// Only passes touch these three, one at a time. events are those of the last pass.
	events []string
	// unsavedSince is set while a hold is known but not yet on the object.
	unsavedSince time.Time
	// finalizedAt is when the finalizer was added.
	finalizedAt time.Time

	// The rest is guarded by the tracker's lock.
	hold          *Hold
	deletingSince time.Time
	released      bool
	// ownWrites pairs the resource versions before and after each of our writes,
	// until both the reply and the watch event have come.
	ownWrites map[string]string
	lifetime  context.Context
	end       context.CancelFunc
}

func newTracker(parent context.Context) *tracker {
	return &tracker{parent: parent, objects: map[types.NamespacedName]*tracked{}}
}

// track starts afresh for a new object under an old name.
func (t *tracker) track(key types.NamespacedName, uid types.UID) *tracked {
	t.mu.Lock()
	defer t.mu.Unlock()
	if o := t.objects[key]; o == nil || o.uid != uid {
		t.drop(key)
		t.objects[key] = &tracked{uid: uid}
	}
	return t.objects[key]
}

func (t *tracker) forget(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drop(key)
}

func (t *tracker) drop(key types.NamespacedName) {
	if o := t.objects[key]; o != nil && o.end != nil {
		o.end()
	}
	delete(t.objects, key)
}

func (t *tracker) locked(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
}

// forgetIfReleased spares a released object the read that would otherwise tell
// its deletion from a moved label.
func (t *tracker) forgetIfReleased(obj client.Object) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := client.ObjectKeyFromObject(obj)
	o := t.objects[key]
	if o == nil || o.uid != obj.GetUID() || !o.released {
		return false
	}
	t.drop(key)
	return true
}

// beginWrite notes a write that is locked to a resource version, so that its
// echo from the watch starts no pass. The returned function takes the version
// that the write made, or "" if it failed, and reports whether an event that
// was taken for the echo was something else.
func (t *tracker) beginWrite(o *tracked, from string) func(to string) (missedEvent bool) {
	t.locked(func() {
		if o.ownWrites == nil {
			o.ownWrites = map[string]string{}
		}
		o.ownWrites[from] = ""
	})
	return func(to string) bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		seen, open := o.ownWrites[from]
		if open && seen == "" && to != "" && to != from {
			o.ownWrites[from] = to
			return false
		}
		o.settleWrite(from)
		return seen != "" && seen != to
	}
}

func (t *tracker) isOwnWrite(before, after client.Object) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := t.objects[client.ObjectKeyFromObject(after)]
	if o == nil {
		return false
	}
	from := before.GetResourceVersion()
	to, ours := o.ownWrites[from]
	if ours && to == "" {
		o.ownWrites[from] = after.GetResourceVersion()
		return true
	}
	o.settleWrite(from)
	return ours && to == after.GetResourceVersion()
}

// settleWrite drops an empty map too, which is larger than the rest of the record.
func (o *tracked) settleWrite(from string) {
	if delete(o.ownWrites, from); len(o.ownWrites) == 0 {
		o.ownWrites = nil
	}
}

// setHold returns the hold that it replaces.
func (t *tracker) setHold(o *tracked, h *Hold, deletingSince time.Time) *Hold {
	t.mu.Lock()
	defer t.mu.Unlock()
	earlier := o.hold
	if h.continues(earlier) {
		h.Since = earlier.Since
	}
	o.hold, o.deletingSince = h, deletingSince
	return earlier
}

func (t *tracker) lifetimeOf(o *tracked) context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	if o.lifetime == nil {
		o.lifetime, o.end = context.WithCancel(t.parent)
	}
	return o.lifetime
}

// endLife is for an object that the chain is done with, though other finalizers may keep it.
func (t *tracker) endLife(o *tracked) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o.hold = nil
	if o.end != nil {
		o.end()
	}
}
