package chain

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// ErrNeedsSetup is what a controller context should answer when asked for
// something that Setup did not provide. If Setup was abandoned, the runner skips
// the steps that return it and still runs the others. In a plan they are unknown.
var ErrNeedsSetup = errors.New("the step that prepares its clients did not finish")

var (
	noPassError         = &microerror.Error{Kind: "noPassError", Desc: "The context does not come from a Runner."}
	recordTooLargeError = &microerror.Error{Kind: "recordTooLargeError"}
)

// Record stores identifiers in the status annotation, at once and only if they
// changed. An empty value removes its key. Call it before sending a create:
// teardown can then rely on it, and the object stops being Pristine.
//
// Users can edit annotations, so check ownership before acting on what comes back.
func Record(ctx context.Context, identifiers map[string]string) error {
	p := passFrom(ctx)
	if p == nil {
		return microerror.Mask(noPassError)
	}
	status := p.status
	status.Pristine, status.Record = false, map[string]string{}
	maps.Copy(status.Record, p.status.Record)
	maps.Copy(status.Record, identifiers)
	maps.DeleteFunc(status.Record, func(_, value string) bool { return value == "" })
	if size := len(Status{Record: status.Record}.encode()); size > maxRecordBytes {
		return microerror.Maskf(recordTooLargeError, "%d bytes of identifiers, and the limit is %d", size, maxRecordBytes)
	}

	if p.planning {
		p.status = status
		return nil
	}
	if status.Phase == "" {
		status.Phase = PhaseReconciling
	}
	return microerror.Mask(p.writeStatus(ctx, status))
}

// Recorded returns what Record stored under a key, or "".
func Recorded(ctx context.Context, key string) string {
	if p := passFrom(ctx); p != nil {
		return p.status.Record[key]
	}
	return ""
}

// Pristine reports that the chain has known the object since it added its
// finalizer, and that Record was never called for it. A lost or damaged status
// makes it false.
func Pristine(ctx context.Context) bool {
	p := passFrom(ctx)
	return p != nil && p.status.Pristine
}

// PreviousHold returns the hold that the last pass left on the object, or nil.
func PreviousHold(ctx context.Context) *Hold {
	if p := passFrom(ctx); p != nil {
		return p.status.Hold
	}
	return nil
}

// GoWithoutSetup lets a teardown skip the steps that return ErrNeedsSetup. A
// Setup resource that cannot do its job calls it only if nothing was ever built.
func GoWithoutSetup(ctx context.Context) {
	if p := passFrom(ctx); p != nil {
		p.withoutSetup = true
	}
}

// Planning reports that this pass only previews a teardown.
func Planning(ctx context.Context) bool {
	p := passFrom(ctx)
	return p != nil && p.planning
}

// RecheckAfter asks for another pass within the given time, without holding.
func RecheckAfter(ctx context.Context, after time.Duration) {
	if p := passFrom(ctx); p != nil && after > 0 && (p.recheckAfter == 0 || after < p.recheckAfter) {
		p.recheckAfter = after
	}
}

// Waker is for watches that Dependents cannot express, such as one on another
// API server. wake queues a pass over the current object, from any goroutine.
// lifetime ends when the chain is done with that object; it is the same on every
// pass until then, and has already ended in a plan.
func Waker(ctx context.Context) (wake func(), lifetime context.Context) {
	p := passFrom(ctx)
	if p == nil || p.planning {
		ended, end := context.WithCancel(context.Background())
		end()
		return func() {}, ended
	}
	queue, request := p.queue, reconcile.Request{NamespacedName: p.key}
	return func() { queue.Add(request) }, p.objects.lifetimeOf(p.tracked)
}

func (p *pass) wake() { p.queue.Add(reconcile.Request{NamespacedName: p.key}) }
