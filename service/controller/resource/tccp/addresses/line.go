package addresses

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// maxDrawing is how many passes may be at the lock or on their way to it, each with a worker.
const maxDrawing = 4

// The timer only makes up for a wake that led to no draw, as for a cluster that was paused meanwhile.
var errInLine = &hold.Error{Reason: hold.Reason{Code: CodeLockBusy, Message: errLockBusy.Reason.Message, RetryAfter: 5 * time.Minute}}

// line lets new clusters draw a few at a time, and wakes the others in order. If those
// polled, a thousand of them would keep the API server and AWS too busy for any to draw.
type line struct {
	mu      sync.Mutex
	drawing int
	waiting []waiter
}

type waiter struct {
	wake     func()
	lifetime context.Context
}

// enter reports whether the pass may draw, in which case it must leave.
func (l *line) enter(pass waiter) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(w waiter) bool { return w.lifetime == pass.lifetime || w.lifetime.Err() != nil })
	if l.drawing == maxDrawing {
		l.waiting = append(l.waiting, pass)
		return false
	}
	l.drawing++
	return true
}

// leave passes the place on, unless the pass is about to come back for it. The last to leave
// wakes two, so that the line speeds up again after some wakes have led to nothing.
func (l *line) leave(comesBack bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drawing--
	if comesBack {
		return
	}
	count := 1
	if l.drawing == 0 {
		count = 2
	}
	for ; count > 0 && len(l.waiting) > 0; l.waiting = l.waiting[1:] {
		if next := l.waiting[0]; next.lifetime.Err() == nil {
			next.wake()
			count--
		}
	}
}
