// Package hold is how a resource says "not yet, because".
//
// Waiting is not an error. A resource calls Until and returns nil; the runner
// keeps the finalizer, skips the later steps and puts the reason on the object.
package hold

import (
	"context"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/finalizerskeptcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/reconciliationcanceledcontext"
)

// Reason says what a step waits for.
type Reason struct {
	// Code is a stable CamelCase word. It is the event's reason and a metric's label.
	Code string
	// Message is a sentence for a person. The object is rewritten when it
	// changes, so leave out what varies between passes, such as request ids.
	Message string
	// Blockers are the things that must go or change first.
	Blockers []Ref
	// NeedsPerson is set when waiting alone will not end the hold.
	NeedsPerson bool
	// Approval, if set, names a change that holdfast approve would allow. See chain.Approved.
	Approval string

	// RetryAfter is when to look again. Left at zero, the runner looks soon
	// at first, and less often as the hold grows old.
	RetryAfter time.Duration
	// Watched says that a watch will wake the chain, so it need not look at all.
	Watched bool
}

type slotKey struct{}

type slot struct {
	reason Reason
	held   bool
}

// NewContext returns a context in which Until can leave its reason, with fresh
// operatorkit flags for it to set. The runner makes one for each pass.
func NewContext(ctx context.Context) context.Context {
	ctx = finalizerskeptcontext.NewContext(ctx, make(chan struct{}))
	ctx = reconciliationcanceledcontext.NewContext(ctx, make(chan struct{}))
	return context.WithValue(ctx, slotKey{}, &slot{})
}

// Until keeps the finalizer, ends the pass after the current step and records
// why. The first reason of a pass stands. Under operatorkit's own controller
// it sets the two flags and drops the reason.
func Until(ctx context.Context, reason Reason) {
	finalizerskeptcontext.SetKept(ctx)
	reconciliationcanceledcontext.SetCanceled(ctx)
	if s, ok := ctx.Value(slotKey{}).(*slot); ok && !s.held {
		*s = slot{reason: reason, held: true}
	}
}

// FromContext returns the reason that was given to Until, if any.
func FromContext(ctx context.Context) (Reason, bool) {
	s, ok := ctx.Value(slotKey{}).(*slot)
	if !ok {
		return Reason{}, false
	}
	return s.reason, s.held
}

// Error is a failure that knows its reason. A helper deep inside a step returns
// one where calling Until would leave each caller to remember to stop. The
// runner retries it with backoff, unless the reason says when to look again.
type Error struct {
	Reason Reason
	// Cause is optional, and goes only to the log.
	Cause error
}

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Reason.Message
	}
	return e.Reason.Message + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }
