package receipt

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
)

// A teardown is at one step at any time. Every pass starts from the first step again, but the time
// stays with the current one until that finishes, or until a pass ends at another.

// Open returns the receipt of a teardown that no step has begun.
func Open(steps []string, requestedAt time.Time) *v1alpha1.Receipt {
	requested := metav1.NewTime(requestedAt).Rfc3339Copy()
	r := &v1alpha1.Receipt{RequestedAt: requested, Current: status.RunnerStep, CurrentSince: metav1.NewMicroTime(requested.Time)}
	for _, name := range append([]string{status.RunnerStep}, steps...) {
		stepOf(r, name)
	}
	return r
}

// Advance hands the time on to the next step, if the one that has finished had it.
func Advance(r *v1alpha1.Receipt, from, to string, at time.Time) {
	if r.Current == from {
		switchTo(r, to, at)
	}
}

// Held gives the time since at to a step that waits. It ignores a wait that is older than what the receipt knows.
func Held(r *v1alpha1.Receipt, step string, at time.Time) {
	// A hold's time is cut to whole seconds.
	if !IsClosed(r) && r.Current != step && at.Add(time.Second).After(r.CurrentSince.Time) {
		switchTo(r, step, at)
	}
}

// Close stops the time.
func Close(r *v1alpha1.Receipt, at time.Time) {
	if !IsClosed(r) {
		switchTo(r, "", at)
	}
}

// Reopen is for a step that finds more to do after the teardown had finished.
func Reopen(r *v1alpha1.Receipt, step string) {
	if IsClosed(r) {
		r.Current = step
	}
}

// IsClosed reports that the teardown has finished.
func IsClosed(r *v1alpha1.Receipt) bool { return r.Current == "" }

func switchTo(r *v1alpha1.Receipt, step string, at time.Time) {
	// The API server's clock, or the last leader's, may be ahead of ours.
	if at = at.Truncate(time.Millisecond); at.After(r.CurrentSince.Time) {
		stepOf(r, r.Current).Took.Duration += at.Sub(r.CurrentSince.Time)
		r.CurrentSince = metav1.NewMicroTime(at)
	}
	r.Current = step
}
