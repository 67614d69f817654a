package pass

import (
	"context"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/store"
)

// This file is what steps can ask of their pass. Package chain documents it.

type contextKey struct{}

// From returns the pass that a step runs in, or nil.
func From(ctx context.Context) *Pass {
	p, _ := ctx.Value(contextKey{}).(*Pass)
	return p
}

func (p *Pass) into(ctx context.Context) context.Context {
	ctx = fence.NewContext(context.WithValue(ctx, contextKey{}, p), p.mayWrite)
	if p.env.Chain.NewContext != nil {
		ctx = p.env.Chain.NewContext(ctx)
	}
	return ctx
}

// Store writes to the object.
func (p *Pass) Store() *store.Store { return p.store }

// Dependents finds the object's dependents.
func (p *Pass) Dependents() Dependents { return p.env.Dependents }

// HasNoDependents is true only if that is known without a request. A proof can be older than the pass,
// so it does not count after a step that may have made dependents, or have shut the door on new ones.
func (p *Pass) HasNoDependents(ctx context.Context, k *dependents.Kind) bool {
	return p.env.Proven != nil && !p.hasActed && p.env.Proven.HasNoDependents(ctx, k, p.obj)
}

// Watch keeps a kind watched for the object's sake.
func (p *Pass) Watch(ctx context.Context, k *dependents.Kind) error {
	if p.planning {
		// A plan runs beside the object's own passes, so it asks as nobody's owner, and only until it ends.
		nobody := &metav1.ObjectMeta{Name: "plan " + string(uuid.NewUUID())}
		return microerror.Mask(p.env.Dependents.Watch(ctx, ctx, k, nobody, ""))
	}
	return microerror.Mask(p.env.Dependents.Watch(ctx, p.entry.Lifetime(), k, p.obj, k.KeyOf(p.obj)))
}

// Now is the time on the chain's clock.
func (p *Pass) Now() time.Time { return p.env.Clock.Now() }

// Planning reports that the pass only previews a teardown.
func (p *Pass) Planning() bool { return p.planning }

// GoWithoutSetup skips the steps that return ErrNeedsSetup.
func (p *Pass) GoWithoutSetup() { p.withoutSetup = true }

// Record stores identifiers. A plan keeps them in memory.
func (p *Pass) Record(ctx context.Context, identifiers map[string]string) error {
	next, err := status.WithRecord(p.status, identifiers)
	if err != nil {
		return microerror.Mask(err)
	}
	if p.owner.isProven() {
		return microerror.Mask(p.storeOwned(ctx, next))
	}
	return microerror.Mask(p.writeStatus(ctx, next))
}

// Remark is stored with the pass's outcome.
func (p *Pass) Remark(topic, text string) {
	remarks := labels.Merge(p.status.Remarks, labels.Set{topic: status.Clip(text, status.MaxMessageBytes)})
	if text == "" {
		delete(remarks, topic)
	}
	p.status.Remarks = remarks
}

// RecheckAfter caps the time to the next pass.
func (p *Pass) RecheckAfter(after time.Duration) {
	if after > 0 && (p.recheckAfter == 0 || after < p.recheckAfter) {
		p.recheckAfter = after
	}
}

// Waker must not be called in a plan.
func (p *Pass) Waker() (wake func(), lifetime context.Context) {
	return p.store.Wake, p.entry.Lifetime()
}

// Event emits an event, unless the previous pass emitted the same one.
func (p *Pass) Event(ctx context.Context, eventType, reason, message string) {
	id := reason + "\n" + message
	if p.planning || slices.Contains(p.emitted, id) {
		return
	}
	p.emitted = append(p.emitted, id)
	if !slices.Contains(p.entry.Events, id) {
		p.env.Reporter.Announce(ctx, p.obj, eventType, reason, message)
	}
}

// EventOnFinalize emits an event only if the pass goes on to remove the finalizer.
func (p *Pass) EventOnFinalize(reason, message string) {
	p.onFinalize = append(p.onFinalize, func(ctx context.Context) { p.Event(ctx, corev1.EventTypeNormal, reason, message) })
}
