package tracker

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BeginWrite notes a write that is locked to a resource version, so that its
// echo from the watch starts no pass. The returned function takes the version
// that the write made, or "" if it failed, and reports whether an event that
// was taken for the echo was something else.
func (e *Entry) BeginWrite(from string) func(to string) (missedEvent bool) {
	e.tracker.mu.Lock()
	defer e.tracker.mu.Unlock()
	if e.ownWrites == nil {
		e.ownWrites = map[string]string{}
	}
	e.ownWrites[from] = ""

	return func(to string) bool {
		e.tracker.mu.Lock()
		defer e.tracker.mu.Unlock()
		seen, open := e.ownWrites[from]
		if open && seen == "" && to != "" && to != from {
			e.ownWrites[from] = to
			return false
		}
		e.settleWrite(from)
		return seen != "" && seen != to
	}
}

// IsEcho reports whether a watch event only repeats one of our own writes.
func (t *Tracker) IsEcho(before, after metav1.Object) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[keyOf(after)]
	if e == nil {
		return false
	}
	from := before.GetResourceVersion()
	to, ours := e.ownWrites[from]
	if ours && to == "" {
		e.ownWrites[from] = after.GetResourceVersion()
		return true
	}
	e.settleWrite(from)
	return ours && to == after.GetResourceVersion()
}

// settleWrite drops an empty map too, which is larger than the rest of the entry.
func (e *Entry) settleWrite(from string) {
	if delete(e.ownWrites, from); len(e.ownWrites) == 0 {
		e.ownWrites = nil
	}
}
