package chain

import (
	"context"
	"slices"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// ErrNeedsSetup is what a controller context should answer when asked for
// something that Setup did not provide. If Setup was abandoned, the runner skips
// the steps that return it and still runs the others. In a plan they are unknown.
var ErrNeedsSetup = pass.ErrNeedsSetup

var noPassError = &microerror.Error{Kind: "noPassError", Desc: "The context does not come from a Runner."}

// Record stores identifiers in the status annotation, at once and only if they
// changed. An empty value removes its key. Call it before sending a create:
// teardown can then rely on it, and the object stops being Pristine.
//
// Users can edit annotations, so check ownership before acting on what comes back.
func Record(ctx context.Context, identifiers map[string]string) error {
	return inPass(ctx, func(p *pass.Pass) error { return p.Record(ctx, identifiers) })
}

// Recorded returns what Record stored under a key, or "".
func Recorded(ctx context.Context, key string) string { return currentStatus(ctx).Record[key] }

// Pristine reports that the chain has known the object since it added its
// finalizer, and that Record was never called for it. A lost or damaged status
// makes it false.
func Pristine(ctx context.Context) bool { return currentStatus(ctx).Pristine }

// PreviousHold returns the hold that the last pass left on the object, or nil.
func PreviousHold(ctx context.Context) *Hold { return currentStatus(ctx).Hold }

// Remark says in the status what a step leaves undone without holding the object. It stands
// until it is made again under the same topic, and an empty text removes it.
func Remark(ctx context.Context, topic, text string) {
	if p := pass.From(ctx); p != nil {
		p.Remark(topic, text)
	}
}

// Approved reports whether a person has allowed the change that a reason's Approval names, and
// stores a TeardownRecord of that first. If not, hold with the reason. The Approval must
// differ from one change to the next, or one approval would serve both.
func Approved(ctx context.Context, asked hold.Reason) (approved bool, err error) {
	err = inPass(ctx, func(p *pass.Pass) (err error) {
		approved, err = p.Approved(ctx, asked)
		return err
	})
	return approved, err
}

// Keep stores a TeardownRecord of what a step leaves on purpose, each with the why in its Detail.
// Where that CRD is not installed, an event has to do.
func Keep(ctx context.Context, step string, kept ...hold.Ref) error {
	return inPass(ctx, func(p *pass.Pass) error { return p.Keep(ctx, step, kept) })
}

// Patch stores what change does to the object that the resource was given,
// and leaves that object as the API server then has it. The write is locked to
// the version that the pass has seen and wakes no further pass. Return its
// error: after a conflict the runner starts again from a fresh read.
func Patch(ctx context.Context, change func()) error {
	return inPass(ctx, func(p *pass.Pass) error { return p.Store().Patch(ctx, change) })
}

// PatchStatus is Patch for the status subresource.
func PatchStatus(ctx context.Context, change func()) error {
	return inPass(ctx, func(p *pass.Pass) error { return p.Store().PatchStatus(ctx, change) })
}

// Now is the time by which a step should measure its waits, so that chaintest can move it.
func Now(ctx context.Context) time.Time {
	if p := pass.From(ctx); p != nil {
		return p.Now()
	}
	return time.Now()
}

// GoWithoutSetup lets a teardown skip the steps that return ErrNeedsSetup. A
// Setup resource that cannot do its job calls it only if nothing was ever built.
func GoWithoutSetup(ctx context.Context) {
	if p := pass.From(ctx); p != nil {
		p.GoWithoutSetup()
	}
}

// Planning reports that this pass only previews a teardown.
func Planning(ctx context.Context) bool {
	p := pass.From(ctx)
	return p != nil && p.Planning()
}

// WatchedNamespaces returns the namespaces that the chain sees, or nil if it sees all. Where it is
// not nil, Dependents that finds none says nothing about the other namespaces.
func WatchedNamespaces(ctx context.Context) []string { return slices.Clone(kinds.ScopeOf(ctx)) }

// RecheckAfter asks for another pass within the given time, without holding.
func RecheckAfter(ctx context.Context, after time.Duration) {
	if p := pass.From(ctx); p != nil {
		p.RecheckAfter(after)
	}
}

// Waker is for watches that Dependents cannot express, such as one on another
// API server. wake queues a pass over the current object, from any goroutine.
// lifetime ends when the chain is done with that object; it is the same on every
// pass until then, and has already ended in a plan.
func Waker(ctx context.Context) (wake func(), lifetime context.Context) {
	if p := pass.From(ctx); p != nil && !p.Planning() {
		return p.Waker()
	}
	ended, end := context.WithCancel(context.Background())
	end()
	return func() {}, ended
}

// Event emits a Kubernetes event on the current object, unless the previous
// pass emitted the same one. Events are best effort and never hold anything up.
// A hold needs none: the runner emits its code when it begins.
func Event(ctx context.Context, eventType, reason, message string) {
	if p := pass.From(ctx); p != nil {
		p.Event(ctx, eventType, reason, message)
	}
}

// EventOnRelease emits a normal event only if this pass goes on to remove the finalizer.
func EventOnRelease(ctx context.Context, reason, message string) {
	if p := pass.From(ctx); p != nil {
		p.EventOnFinalize(reason, message)
	}
}

func inPass(ctx context.Context, do func(*pass.Pass) error) error {
	p := pass.From(ctx)
	if p == nil {
		return microerror.Mask(noPassError)
	}
	return microerror.Mask(do(p))
}

func currentStatus(ctx context.Context) (current Status) {
	if p := pass.From(ctx); p != nil {
		current, _ = p.Status() // a damaged one is zero
	}
	return current
}
