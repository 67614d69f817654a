package pass

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/recovery"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/store"
)

// report tells the chain's own hook how the steps ended.
func (p *Pass) report(ctx context.Context, held *halt) *halt {
	if p.env.Chain.Report == nil {
		return held
	}
	outcome := Outcome{Deleting: p.deleting}
	if held != nil {
		outcome.Hold, outcome.Err = held.hold, held.err
	}
	err := recovery.Run(func() error { return p.env.Chain.Report(ctx, p.obj, outcome) })
	if err != nil && held != nil && !errors.Is(err, store.ErrStale) {
		// The step's reason matters more, so it stands, and the report is tried again soon.
		p.env.Reporter.Error(ctx, err, "reporting the outcome failed")
		p.RecheckAfter(5 * p.env.Timing.PollInterval)
		return held
	}
	if err != nil {
		return p.refusedWrite(err)
	}
	return held
}

// debounce returns how long to put off writing a teardown's new or changed wait on a watch.
func (p *Pass) debounce(held *halt) time.Duration {
	stored := p.status.Hold
	if held != nil && held.reason.Watched && !held.reason.NeedsPerson && p.deleting &&
		(!status.Continues(held.hold, stored) || held.hold.BlockerCount != stored.BlockerCount) {
		if left := p.entry.Debounce.Left(p.env.Clock.Now(), p.env.Timing.StatusDebounce); left > 0 {
			return left
		}
	}
	p.entry.Debounce.Reset()
	return 0
}

// conclude puts the outcome on the object and tells of it if it is news.
func (p *Pass) conclude(ctx context.Context, held *halt) error {
	next := p.status
	next.Phase, next.Hold, next.Steps, next.Together = status.PhaseReady, nil, nil, nil
	if held != nil {
		next.Phase, next.Hold, next.Steps = status.PhaseReconciling, held.hold, p.env.Chain.stepNames(p.deleting)
		if slices.Contains([]string{status.CodeOwnedByAnother, status.CodeOwnedElsewhere, status.CodeOwnershipDisputed}, next.Hold.Code) {
			next.Hold.Owner = p.owner.named
		}
	}
	if p.deleting && held != nil {
		next.Together = p.env.Chain.togetherWith(held.hold.Step)
	}
	if p.deleting {
		next.Phase, next.Remarks = status.PhaseDeleting, nil
	}
	if status.Continues(next.Hold, p.status.Hold) {
		// A hold that is already stored was announced by whoever stored it.
		next.Hold.Since = p.status.Hold.Since
		p.entry.SetHold(p.obj, next.Hold)
	}
	p.env.Reporter.Hold(ctx, p.entry, p.obj, next.Hold)
	return microerror.Mask(p.saveStatus(ctx, next))
}

// writeStatus keeps a plan's status in memory.
func (p *Pass) writeStatus(ctx context.Context, next status.Status) error {
	key, text := status.Annotation(p.env.Chain.Name), status.Encode(next)
	if p.env.Chain.Unclaimed && next.Hold == nil && len(next.Record) == 0 {
		text = ""
	}
	if !p.planning && text != p.obj.GetAnnotations()[key] {
		if err := p.store.WriteMetadata(ctx, nil, store.Annotations{key: text}); err != nil {
			return microerror.Mask(err)
		}
	}
	p.status = next
	return nil
}

// saveStatus is the last write of a pass. It outlasts changes that cannot alter
// whose object this is, or a busy object might never get its reason.
func (p *Pass) saveStatus(ctx context.Context, next status.Status) error {
	err := p.writeStatus(ctx, next)
	if errors.Is(err, store.ErrGone) {
		return nil
	}
	if !errors.Is(err, store.ErrStale) {
		return microerror.Mask(err)
	}

	live, unread := p.store.ReadMetadata(ctx)
	claims, key := p.env.Claims(), status.Annotation(p.env.Chain.Name)
	if unread != nil || !maps.Equal(live.GetLabels(), p.obj.GetLabels()) || p.env.Chain.IsPaused(live) ||
		claims.On(live) != claims.On(p.obj) || live.GetAnnotations()[key] != p.obj.GetAnnotations()[key] {
		return microerror.Mask(err)
	}
	p.obj.SetResourceVersion(live.GetResourceVersion())
	return microerror.Mask(p.writeStatus(ctx, next))
}
