package pass

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/intent"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/recovery"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// work takes the steps, unless the object is not the owner or its deletion was not meant.
// If it returns nil for a terminating object, the finalizer goes.
func (p *Pass) work(ctx context.Context) *halt {
	p.warnOfDamagedRequests(ctx)
	forced, isForced := p.forced()
	switch notOwner := p.spared(); {
	case isForced && p.deleting && notOwner == nil && !p.isDetached() && !p.isMoving():
		return p.force(ctx, forced)
	case p.owner.unread != nil:
		return p.failed(unavailable(p.owner.unread))
	case p.isDetached():
		return p.detach(ctx)
	case p.isMoving():
		return p.move(ctx)
	case notOwner != nil && p.deleting:
		return p.spare(ctx, notOwner.Reason.Message, notOwner.Reason.Blockers)
	case notOwner != nil:
		notOwner.Reason.Watched = true // only a request can end it, and that is an annotation
		return p.waitingAt(status.RunnerStep, notOwner.Reason)
	}

	if held := p.verifyIntent(ctx); held != nil {
		return held
	}
	if held := p.suspended(ctx); held != nil {
		return held
	}
	if p.owner.isProven() {
		// This takes over a predecessor's Inventory, and notes the start of a teardown.
		if err := p.storeOwned(ctx, p.status); err != nil {
			return p.failed(err)
		}
	}

	held := p.takeSteps(ctx)
	switch {
	case !p.deleting:
		return held
	case held == nil:
		requests, _ := p.abandonments()
		return p.failed(p.closeReceipt(ctx, func(spec *v1alpha1.InventorySpec) {
			spec.AbandonedSteps = slices.Sorted(maps.Keys(requests))
		}))
	case isNotOwner(held.err):
		return p.spare(ctx, held.reason.Message, held.reason.Blockers)
	default:
		return held
	}
}

// failed is failedAt for the runner's own work, and nil without an error.
func (p *Pass) failed(err error) *halt {
	if err == nil {
		return nil
	}
	return p.failedAt(status.RunnerStep, err)
}

// spared returns the hold of an object that is known, without a look at any cloud, to own nothing.
func (p *Pass) spared() *hold.Error {
	other := p.owner.other
	if other == nil && p.deleting {
		other = p.status.CopyOf
	}
	if other == nil || p.env.Inventories == nil || p.request(v1alpha1.ActionAdopt) != nil {
		return nil
	}
	what := hold.Ref{Kind: "Infrastructure", Name: p.env.Chain.Identity(p.status.Record)}
	if what.Name == "" {
		what.Name = "of the original"
	}
	held, _ := errors.AsType[*hold.Error](p.notOwner(what, *other))
	return held
}

// spare lets a terminating object go without a teardown, and leaves a record of that.
func (p *Pass) spare(ctx context.Context, why string, kept []hold.Ref) *halt {
	err := p.storeRecord(ctx, string(v1alpha1.ActionSpare), "Spared", func() (v1alpha1.TeardownRecordSpec, string) {
		spec := p.recordSpec(v1alpha1.ActionSpare, request.Request{Reason: why})
		spec.Summary, spec.Left = "untouched", []v1alpha1.LeftBehind{{Step: status.EveryStep, Resources: kept}}
		return spec, "The object goes without a teardown. " + why
	})
	if _, isForced := p.forced(); isForced && kinds.IsAbsent(err) {
		// A forced deletion needs no CRD of ours, and this one leaves behind nothing that was the object's.
		p.Event(ctx, corev1.EventTypeWarning, "Spared", "The object goes without a teardown. "+why)
		return nil
	}
	return p.failed(err)
}

func (p *Pass) isMoving() bool { return p.env.Chain.VerifyIntent && intent.IsMoving(p.obj) }

// move does not wait for clusterctl to take the finalizer off, if an Inventory can say where the things went.
func (p *Pass) move(ctx context.Context) *halt {
	if !p.deleting || p.env.Inventories == nil {
		return p.waitingAt(status.RunnerStep, hold.Reason{
			Code: status.CodeMoving, Watched: true,
			Message: "clusterctl is moving the object to another management cluster, so nothing is built or torn down. If the move was called off, remove the annotation " + intent.MoveAnnotation,
		})
	}
	if held := p.spare(ctx, inventory.MovedNote, nil); held != nil {
		return held
	}
	return p.failed(p.detachInventory(ctx, func(spec *v1alpha1.InventorySpec) { spec.Note = inventory.MovedNote }))
}

// isDetached goes by the Inventory too, since a replace wipes the request.
func (p *Pass) isDetached() bool {
	if p.request(v1alpha1.ActionDetach) != nil {
		return true
	}
	own := p.owner.own
	return own != nil && own.Spec.State == v1alpha1.InventoryDetached && own.Spec.Successor == nil && p.request(v1alpha1.ActionAdopt) == nil
}

// detach leaves the things standing. A live object loses its finalizer too, so that no version can tear them down.
func (p *Pass) detach(ctx context.Context) *halt {
	if asked := p.request(v1alpha1.ActionDetach); asked != nil {
		if held := p.refusedWrite(p.accept(ctx, v1alpha1.ActionDetach, *asked)); held != nil {
			return held
		}
		err := p.storeRecord(ctx, asked.RecordStep(v1alpha1.ActionDetach), "", func() (v1alpha1.TeardownRecordSpec, string) {
			spec := p.recordSpec(v1alpha1.ActionDetach, *asked)
			spec.Left = leftOf(p.plan(ctx), func(int) bool { return true })
			spec.Summary = summarize(spec.Left)
			return spec, ""
		})
		if err == nil {
			err = p.detachInventory(ctx, func(spec *v1alpha1.InventorySpec) {
				spec.Note = status.Clip("Detached by a person: "+asked.Reason, status.MaxDetailBytes)
			})
		}
		if err != nil {
			return p.failed(err)
		}
	}
	if p.deleting {
		return nil
	}
	if slices.ContainsFunc(p.obj.GetFinalizers(), p.isOurFinalizer) {
		if held := p.refusedWrite(p.store.WriteMetadata(ctx, p.othersFinalizers(), nil)); held != nil {
			return held
		}
	}
	return p.waitingAt(status.RunnerStep, hold.Reason{
		Code: status.CodeDetached, Watched: true,
		Message: "The object was detached from what it built. Nothing is built for it, and deleting it touches nothing",
	})
}

// verifyIntent holds a teardown that the removal of a CRD may have set off.
func (p *Pass) verifyIntent(ctx context.Context) *halt {
	own := p.owner.own
	hasBegun := own != nil && own.Spec.ObjectUID == p.store.UID && (own.Spec.State == v1alpha1.InventoryDeleting || own.Spec.State == v1alpha1.InventoryDeleted)
	if !p.deleting || !p.env.Chain.VerifyIntent || p.entry.IntentVerified || hasBegun {
		return nil
	}
	readCtx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	removed, err := p.env.RemovedKind(readCtx, p.obj)
	if err != nil {
		return p.failed(microerror.Mask(err))
	}

	if removed != "" {
		approval := p.request(v1alpha1.ActionApprove)
		if approval == nil || approval.Subject != "" {
			return p.waitingAt(status.RunnerStep, hold.Reason{
				Code: status.CodeKindRemoved, NeedsPerson: true, Watched: true,
				Message: "The kind " + removed + " was removed from the API server, which deletes this object whether or not anyone meant to. " +
					"Nothing is torn down until a person approves the teardown, or detaches the object",
			})
		}
		if held := p.refusedWrite(p.accept(ctx, v1alpha1.ActionApprove, *approval)); held != nil {
			return held
		}
		err := p.storeRecord(ctx, approval.RecordStep(v1alpha1.ActionApprove), "Approved", func() (v1alpha1.TeardownRecordSpec, string) {
			return p.recordSpec(v1alpha1.ActionApprove, *approval), "A person approved the teardown that the removal of " + removed + " set off"
		})
		if err != nil {
			return p.failed(err)
		}
	}
	p.entry.IntentVerified = true
	return nil
}

func (p *Pass) suspended(ctx context.Context) *halt {
	if p.env.Chain.Suspended == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.env.Timing.PassTimeout)
	defer cancel()
	var reason *hold.Reason
	err := recovery.Run(func() (err error) {
		reason, err = p.env.Chain.Suspended(ctx, p.obj)
		return err
	})
	if err != nil || reason == nil {
		return p.failed(err)
	}
	return p.waitingAt(status.RunnerStep, *reason)
}
