package addresses

import (
	"context"
	"slices"
	"testing"
)

func TestTheLineWakesInOrderAndSkipsWhoHasGone(t *testing.T) {
	var l line
	var woken []int
	join := func(id int, lifetime context.Context) bool {
		return l.enter(waiter{func() { woken = append(woken, id) }, lifetime})
	}
	var leavers []context.CancelFunc
	for id := range maxDrawing + 5 {
		lifetime, cancel := context.WithCancel(t.Context())
		leavers = append(leavers, cancel)
		if entered := join(id, lifetime); entered != (id < maxDrawing) || !entered && join(id, lifetime) {
			t.Fatalf("cluster %d entered: %t", id, entered)
		}
	}
	leavers[maxDrawing+1]()
	for i := range maxDrawing {
		l.leave(i == 0)
	}
	if want := []int{maxDrawing, maxDrawing + 2, maxDrawing + 3, maxDrawing + 4}; !slices.Equal(woken, want) {
		t.Errorf("woke %v, want %v", woken, want)
	}
}
