package pass

import (
	"context"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/receipt"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
)

// This file stores receipts: in the object's Inventory, or, if it has none, in one that is only a receipt.

// draft is the Inventory as it would be stored now. Its Receipt is never nil.
type draft struct {
	v1alpha1.InventorySpec
	// before is the receipt without this pass's notes.
	before *v1alpha1.Receipt
	// isLost is set if the API server does not store receipts, so that only the state is worth a write.
	isLost bool
}

func (d *draft) reopen(step string) {
	d.State = v1alpha1.InventoryDeleting
	receipt.Reopen(d.Receipt, step)
}

func (p *Pass) hasInventory() bool {
	return p.owner.own != nil && p.owner.own.Spec.State != v1alpha1.InventoryDetached
}

// updateReceipt stores the draft if edit returns true.
func (p *Pass) updateReceipt(ctx context.Context, edit func(*draft) bool) error {
	if !p.hasInventory() {
		return microerror.Mask(p.updateLoneReceipt(ctx, edit))
	}
	d := p.draftOf(ctx, p.owner.own, p.inventorySpec(p.owner.own, p.owner.own.Spec.Identity, p.status.Record))
	if !edit(d) {
		return nil
	}
	if err := p.putInventory(ctx, p.owner.own, d.InventorySpec); err != nil {
		return microerror.Mask(err)
	}
	p.notes = nil
	return nil
}

// updateLoneReceipt does without one if the CRD or the permission is missing, since nothing else needs those.
func (p *Pass) updateLoneReceipt(ctx context.Context, edit func(*draft) bool) error {
	err := p.tryLoneReceipt(ctx, edit)
	if kinds.IsAbsent(err) || apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
		p.Event(ctx, corev1.EventTypeWarning, "ReceiptNotStored", "The teardown goes on without a receipt: "+err.Error())
		return nil
	} else if err != nil {
		return microerror.Mask(unavailable(err))
	}
	return nil
}

func (p *Pass) tryLoneReceipt(ctx context.Context, edit func(*draft) bool) error {
	receipts, identity := p.env.Receipts, inventory.LoneIdentity(p.store.UID)
	readCtx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	home, err := receipts.Home.ID(readCtx)
	if err != nil {
		return microerror.Mask(err)
	}
	stored, err := receipts.Get(ctx, receipts.Name(identity))
	if err != nil {
		return microerror.Mask(err)
	}

	// It has no identifiers: without an Inventory, nothing shows that they are this object's.
	spec := p.inventorySpec(stored, identity, nil)
	if spec.ManagementCluster = home; spec.State == v1alpha1.InventoryActive {
		spec.State = v1alpha1.InventoryDeleting
	}
	d := p.draftOf(ctx, stored, spec)
	if !edit(d) {
		return nil
	}
	if _, err := receipts.Put(ctx, stored, d.InventorySpec); err != nil {
		return microerror.Mask(err)
	}
	p.notes = nil
	return nil
}

func (p *Pass) draftOf(ctx context.Context, stored *v1alpha1.Inventory, spec v1alpha1.InventorySpec) *draft {
	d := &draft{InventorySpec: spec, before: spec.Receipt, isLost: checksum.HasLostReceipt(stored) && stored.Spec.ObjectUID == p.store.UID}
	if d.before == nil {
		d.before = p.openReceipt()
		d.before.OpenedLate = d.isLost
	}
	if d.isLost {
		p.Event(ctx, corev1.EventTypeWarning, "ReceiptNotStored", "The API server has dropped the receipt from Inventory "+stored.Name+"; apply the chart's crds/ folder, which helm upgrade does not do")
	}
	d.Receipt = d.before.DeepCopy()
	for _, change := range p.notes {
		change(d.Receipt)
	}
	p.addDecisions(d.Receipt)
	return d
}

func (p *Pass) openReceipt() *v1alpha1.Receipt {
	requestedAt := p.Now()
	if deleted := p.obj.GetDeletionTimestamp(); deleted != nil {
		requestedAt = deleted.Add(-gracePeriod(p.obj))
	}
	r := receipt.Open(p.env.Chain.stepNames(true), requestedAt)
	p.addDecisions(r)
	return r
}

// carryReceipt gives the spec of an Inventory what the teardown has stored in it so far, or else a new receipt.
func (p *Pass) carryReceipt(stored *v1alpha1.Inventory, spec *v1alpha1.InventorySpec) {
	if stored != nil && stored.Spec.ObjectUID == p.store.UID && (stored.Spec.Receipt != nil || checksum.HasLostReceipt(stored)) {
		spec.Receipt = stored.Spec.Receipt
		if p.deleting && checksum.IsIntact(stored) && stored.Spec.State == v1alpha1.InventoryDeleted {
			spec.State, spec.Note, spec.AbandonedSteps, spec.Left = stored.Spec.State, stored.Spec.Note, stored.Spec.AbandonedSteps, stored.Spec.Left
		}
	} else if p.deleting {
		spec.Receipt = p.openReceipt()
		// An Inventory gets its receipt before the first step, unless it was lost or an earlier version began the teardown.
		spec.Receipt.OpenedLate = !inventory.IsLoneIdentity(spec.Identity) && p.lastHold != nil && p.isPastSetup(p.lastHold)
	}
}

func (p *Pass) isPastSetup(held *status.Hold) bool {
	for _, s := range p.env.Chain.Delete {
		if s.Name() == held.Step {
			return !s.Setup
		}
	}
	return false
}
