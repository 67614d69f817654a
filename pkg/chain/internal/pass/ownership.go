package pass

import (
	"cmp"
	"context"
	"maps"
	"reflect"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// ownership is what a pass knows about whose things the object's identifiers name.
type ownership struct {
	// unread is why the rest is unknown.
	unread error
	self   v1alpha1.OwnerMark
	// own is the object's Inventory. It may still have a predecessor's UID.
	own *v1alpha1.Inventory
	// other is set if the things are known to be another's without a look at them.
	other *v1alpha1.OwnerMark
	// named is the other owner, if the pass ends in a hold about one.
	named *v1alpha1.OwnerMark
	// statusCorrected is set if the status annotation has yet to be told any of this.
	statusCorrected bool

	// granted is set once Own has found for an object that has no Inventory yet.
	granted *grant
}

// grant is what the object's first Inventory is made from.
type grant struct {
	identity    string
	identifiers map[string]string
	// replaces is whatever is stored under the name now.
	replaces *v1alpha1.Inventory
}

func (o *ownership) isProven() bool {
	return o.granted != nil || o.own != nil && o.own.Spec.State != v1alpha1.InventoryDetached
}

// readOwnership makes the status agree with the Inventory, which copies and replacements cannot touch. It writes nothing.
func (p *Pass) readOwnership(ctx context.Context) error {
	inventories := p.env.Inventories
	if inventories == nil {
		return nil
	}
	if _, served := p.env.Dependents.ServedAs(inventories.Dependent); !served {
		return inventory.ErrNoCRD
	}
	ctx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	home, err := inventories.Home.ID(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	p.owner.self = inventory.MarkOf(home, p.obj.GetNamespace(), p.obj.GetName())
	if p.owner.own, err = p.findInventory(ctx); err != nil {
		return microerror.Mask(err)
	}

	before := p.status
	if p.owner.own != nil {
		p.followInventory()
	} else if err := p.recogniseCopy(ctx); err != nil {
		return microerror.Mask(err)
	}
	p.owner.statusCorrected = !reflect.DeepEqual(before, p.status)
	return nil
}

func (p *Pass) findInventory(ctx context.Context) (*v1alpha1.Inventory, error) {
	if p.status.Inventory != "" {
		if inv, err := p.env.Inventories.Get(ctx, p.status.Inventory); err != nil || p.mayHold(inv) {
			return inv, microerror.Mask(err)
		}
	}
	if p.entry != nil && p.entry.NoInventory && !p.deleting {
		return nil, nil
	}
	listed, err := p.env.Dependents.Live(ctx, p.env.Inventories.Dependent, p.obj)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	var best *v1alpha1.Inventory
	for _, each := range listed {
		inv, err := p.env.Inventories.Get(ctx, each.GetName())
		if err != nil {
			return nil, microerror.Mask(err)
		}
		if p.mayHold(inv) && (best == nil || inv.Spec.ObjectUID == p.store.UID) {
			best = inv
		}
	}
	if p.entry != nil {
		p.entry.NoInventory = best == nil
	}
	return best, nil
}

// mayHold is true of the object's own Inventory, and of one that a predecessor of the same name left unfinished.
func (p *Pass) mayHold(inv *v1alpha1.Inventory) bool {
	if !inventory.IsIntact(inv) || inventory.IsLone(inv) || inv.Name != p.env.Inventories.Name(inv.Spec.Identity) || inventory.OwnerOf(inv) != p.owner.self {
		return false
	}
	return inv.Spec.ObjectUID == p.store.UID || inv.Spec.State != v1alpha1.InventoryDeleted && inv.Spec.State != v1alpha1.InventoryDetached
}

func (p *Pass) followInventory() {
	spec := p.owner.own.Spec
	record := maps.Clone(spec.Identifiers)
	if p.status.Owner == nil && p.env.Chain.Identity(p.status.Record) == spec.Identity {
		// Version 0.1.0 has had the object back, and may have recorded more.
		record = labels.Merge(p.status.Record, record)
	}
	p.owner.other = spec.Successor
	p.status.Record, p.status.Pristine, p.status.CopyOf = record, false, nil
	p.status.Owner, p.status.Inventory = cmp.Or(spec.Successor, &p.owner.self), p.owner.own.Name
	p.status.Version, p.status.Phase = status.Version, cmp.Or(p.status.Phase, status.PhaseReconciling)
}

// recogniseCopy is for an object without an Inventory. Under another name than the owner's, it drops the
// identifiers. Under the same name in another management cluster it keeps them, for an adoption.
func (p *Pass) recogniseCopy(ctx context.Context) error {
	owner := p.status.Owner
	if identity := p.env.Chain.Identity(p.status.Record); owner == nil && identity != "" {
		// Version 0.1.0 did not write whose identifiers they are, but the original may have an Inventory by now.
		stored, err := p.env.Inventories.Get(ctx, p.env.Inventories.Name(identity))
		if err != nil {
			return microerror.Mask(err)
		}
		if v := inventory.Judge(inventory.Evidence{Self: p.owner.self, Stored: stored}); v.Ruling == inventory.Anothers && v.Other.ManagementCluster == p.owner.self.ManagementCluster {
			owner = &v.Other
		}
	}
	switch {
	case owner == nil || *owner == p.owner.self:
	case owner.Object == p.owner.self.Object:
		p.owner.other = owner
	default:
		p.status = status.Status{Version: status.Version, Phase: status.PhaseReconciling, Pristine: true, CopyOf: owner}
	}
	return nil
}

// storeOwned writes identifiers to the Inventory first, since that is what a teardown follows.
func (p *Pass) storeOwned(ctx context.Context, next status.Status) error {
	stored, identity := p.owner.own, ""
	if g := p.owner.granted; g != nil {
		stored, identity, next.Record = g.replaces, g.identity, labels.Merge(g.identifiers, next.Record)
	} else {
		identity = stored.Spec.Identity
	}
	spec := p.inventorySpec(stored, identity, next.Record)
	if err := p.putInventory(ctx, stored, spec); err != nil {
		return microerror.Mask(err)
	}
	next.Owner, next.Inventory, next.CopyOf, next.Pristine = &p.owner.self, p.env.Inventories.Name(identity), nil, false
	return microerror.Mask(p.writeStatus(ctx, next))
}

// inventorySpec is what belongs in place of stored, which may be nil.
func (p *Pass) inventorySpec(stored *v1alpha1.Inventory, identity string, identifiers map[string]string) v1alpha1.InventorySpec {
	spec := v1alpha1.InventorySpec{
		Identity: identity, Object: hold.Object(p.env.Chain.Kind, p.obj), ObjectUID: p.store.UID,
		ManagementCluster: p.owner.self.ManagementCluster, Identifiers: identifiers, State: v1alpha1.InventoryActive,
	}
	if p.deleting {
		spec.State = v1alpha1.InventoryDeleting
	}
	p.carryReceipt(stored, &spec)
	return spec
}

func (p *Pass) putInventory(ctx context.Context, stored *v1alpha1.Inventory, spec v1alpha1.InventorySpec) error {
	if p.planning {
		return nil
	}
	p.entry.NoInventory = false // even after an error, since only the reply may have been lost
	put, err := p.env.Inventories.Put(ctx, stored, spec)
	if err != nil {
		return microerror.Mask(unavailable(err))
	}
	p.owner.own, p.owner.granted = put, nil
	return nil
}

// detachInventory ends the object's ownership, if it has any.
func (p *Pass) detachInventory(ctx context.Context, change func(*v1alpha1.InventorySpec)) error {
	if !p.hasInventory() {
		return nil
	}
	spec := p.inventorySpec(p.owner.own, p.owner.own.Spec.Identity, p.status.Record)
	spec.State = v1alpha1.InventoryDetached
	change(&spec)
	return microerror.Mask(p.putInventory(ctx, p.owner.own, spec))
}
