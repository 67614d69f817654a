package pass

import (
	"cmp"
	"context"
	"slices"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/receipt"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// This file says what goes into a receipt, and when that is worth a write. A pass only notes
// what happens. The notes are stored with the next write, and the next pass makes most of them again.

// worthAWrite is in poll intervals. The time of a shorter wait may count for the step before it.
const worthAWrite = 5

// note adds to what the next write of the receipt will say.
func (p *Pass) note(change func(*v1alpha1.Receipt)) {
	if p.deleting && !p.planning && p.env.Receipts != nil {
		p.notes = append(p.notes, change)
	}
}

// noteLastHold comes first in a pass. The status has been keeping that wait's time.
func (p *Pass) noteLastHold() {
	if last := p.status.Hold; last != nil && p.status.Phase == status.PhaseDeleting {
		p.lastHold = last
		p.note(func(r *v1alpha1.Receipt) { receipt.Held(r, last.Step, last.Since.Time) })
	}
}

// enter makes a step the current one.
func (p *Pass) enter(step string) {
	from, now := cmp.Or(p.step, status.RunnerStep), p.Now()
	p.step = step
	p.note(func(r *v1alpha1.Receipt) { receipt.Advance(r, from, step, now) })
}

// NoteKept is chain.NoteKept.
func (p *Pass) NoteKept(refs []hold.Ref) {
	if step, refs := p.step, slices.Clone(refs); len(refs) > 0 {
		p.note(func(r *v1alpha1.Receipt) { receipt.Keep(r, step, refs) })
	}
}

// WillDelete is chain.WillDeleteFor.
func (p *Pass) WillDelete(ctx context.Context, step string, refs []hold.Ref) error {
	if len(refs) == 0 || p.planning {
		return nil
	}
	if err := p.mayDelete(ctx, refs); err != nil {
		return microerror.Mask(err)
	}
	// What a live object replaces is no part of a teardown. A chain that builds nothing may begin one, as a migration does.
	if p.env.Receipts == nil || !p.deleting && p.env.Inventories != nil {
		return nil
	}

	step, refs = cmp.Or(step, p.step), slices.Clone(refs)
	current := cmp.Or(p.waitsAt, p.step)
	err := p.updateReceipt(ctx, func(d *draft) bool {
		if !receipt.Announce(d.Receipt, step, refs) {
			return false
		}
		d.reopen(current)
		receipt.Held(d.Receipt, current, p.Now())
		return !d.isLost
	})
	// Without a write, they may be stored as deleted, which they are not.
	p.note(func(r *v1alpha1.Receipt) { receipt.Announce(r, step, refs) })
	return microerror.Mask(err)
}

// mayDelete turns a hook's hold.Until into an error, since only that keeps the step from sending.
func (p *Pass) mayDelete(ctx context.Context, refs []hold.Ref) error {
	if p.env.Chain.MayDelete == nil {
		return nil
	}
	ctx = hold.NewContext(ctx)
	err := p.env.Chain.MayDelete(ctx, p.obj, refs)
	if reason, held := hold.FromContext(ctx); held && err == nil {
		err = &hold.Error{Reason: reason}
	}
	return microerror.Mask(err)
}

// checkpoint stores what would be lost when a new hold replaces the last. A hold that goes on writes nothing.
func (p *Pass) checkpoint(ctx context.Context, held *halt) {
	if held == nil || len(p.notes) == 0 || status.Continues(held.hold, p.lastHold) {
		return
	}
	if p.env.Inventories != nil && !p.hasInventory() {
		return // it may yet turn out to be a copy, which has no teardown
	}
	err := p.updateReceipt(ctx, func(d *draft) bool {
		if d.isLost || receipt.IsClosed(d.Receipt) && (held.hold.BlockerCount == 0 || held.hold.Failed) {
			return false
		}
		last := p.lastHold
		endsLongWait := last != nil && last.Step != d.before.Current && p.env.Clock.Since(last.Since.Time) >= worthAWrite*p.env.Timing.PollInterval
		isNews := endsLongWait || receipt.IsClosed(d.Receipt) || !receipt.ListSame(d.before, d.Receipt)
		d.reopen(held.hold.Step)
		receipt.Held(d.Receipt, held.hold.Step, p.Now())
		return isNews
	})
	if err != nil && !IsInterruption(err) {
		p.env.Reporter.Error(ctx, err, "bringing the receipt up to date failed") // the hold matters more
	}
}

// closeReceipt comes before the finalizer goes. A pass that repeats the teardown and finds nothing new changes nothing.
func (p *Pass) closeReceipt(ctx context.Context, change func(*v1alpha1.InventorySpec)) error {
	if p.env.Receipts == nil {
		return nil
	}
	return microerror.Mask(p.updateReceipt(ctx, func(d *draft) bool {
		wasClosed := d.State == v1alpha1.InventoryDeleted
		receipt.Close(d.Receipt, p.Now())
		d.State = v1alpha1.InventoryDeleted
		if change(&d.InventorySpec); d.isLost && wasClosed {
			d.Receipt = nil
		}
		return true
	}))
}
