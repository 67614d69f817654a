// Package schedule decides when an object gets its next pass.
package schedule

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// RequestTimeout bounds each of the runner's own requests. They are outside
// the pass's timeout, so that a pass that ran out of time can still say so.
const RequestTimeout = 30 * time.Second

// Timing is the durations of a chain.
type Timing struct {
	PassTimeout, PollInterval, Resync time.Duration
	// StatusDebounce is how long a teardown's wait on a watch must last before it is
	// written. When a tree of objects is deleted at once, most such waits are over
	// by then, and writing each would double the API server's load.
	StatusDebounce time.Duration
	// FinalizerTrial is how long a new finalizer must last before anything is built. The API server
	// lets a delete that it has already begun ignore a new finalizer (kubernetes/kubernetes#77988).
	FinalizerTrial time.Duration
	// ProofLife is for how long a cache that was provably fresh counts as a live read.
	ProofLife time.Duration
}

// NewTiming derives the short waits from the poll interval.
func NewTiming(passTimeout, pollInterval, resync time.Duration) Timing {
	return Timing{
		PassTimeout: passTimeout, PollInterval: pollInterval, Resync: resync,
		StatusDebounce: pollInterval, FinalizerTrial: min(pollInterval, 5*time.Second), ProofLife: min(pollInterval, time.Second),
	}
}

// AfterHold spaces looks by 1/32 of the hold's age, so that a wait
// overruns by one poll interval or 3%, whichever is more.
func (t Timing) AfterHold(reason hold.Reason, age time.Duration) time.Duration {
	switch {
	case reason.RetryAfter > 0:
		return reason.RetryAfter
	case reason.Watched:
		return t.AfterSuccess()
	default:
		return min(max(age/32, t.PollInterval), 30*t.PollInterval)
	}
}

// AfterSuccess is the time to the next resync.
func (t Timing) AfterSuccess() time.Duration { return wait.Jitter(t.Resync, 0.2) }

// Debounce measures how long one object's hold has gone unwritten.
type Debounce struct{ since time.Time }

// Left starts the wait if need be, and returns what remains of it.
func (d *Debounce) Left(now time.Time, length time.Duration) time.Duration {
	if d.since.IsZero() {
		d.since = now
	}
	return length - now.Sub(d.since)
}

// Reset ends the wait.
func (d *Debounce) Reset() { d.since = time.Time{} }
