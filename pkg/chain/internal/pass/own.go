package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/store"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// Asset is chain.Asset.
type Asset struct {
	Identifiers map[string]string
	Ref         hold.Ref
	Exists      bool
	Mark        v1alpha1.OwnerMark
}

// errNotOwner is the cause of a hold that a deletion gets past by touching nothing.
var errNotOwner = errors.New("the object is not the owner")

func isNotOwner(err error) bool { return errors.Is(err, errNotOwner) }

var errNoIdentity = errors.New("the chain has no Identity, or derives none from these identifiers")

// Mark is what the object's things should be marked with.
func (p *Pass) Mark() v1alpha1.OwnerMark { return p.owner.self }

// Own is chain.Own.
func (p *Pass) Own(ctx context.Context, asset Asset) (needsMark bool, err error) {
	if p.env.Inventories == nil || p.env.Chain.Identity(asset.Identifiers) == "" {
		return false, microerror.Mask(errNoIdentity)
	}
	if p.owner.unread != nil {
		return false, microerror.Mask(unavailable(p.owner.unread))
	}
	identity, stored := p.env.Chain.Identity(asset.Identifiers), p.owner.own
	if stored == nil {
		if stored, err = p.env.Inventories.Get(ctx, p.env.Inventories.Name(identity)); err != nil {
			return false, microerror.Mask(unavailable(err))
		}
	} else if stored.Spec.Identity != identity {
		return false, needsPerson(status.CodeIdentityChanged, fmt.Sprintf("The object has built %s, and now asks for %s; change it back", stored.Spec.Identity, identity), nil)
	}

	adoption := p.request(v1alpha1.ActionAdopt)
	hasHistory := asset.Exists || !p.status.Pristine
	if adoption != nil {
		err = p.recordAdoption(ctx, *adoption, asset, stored)
	} else {
		err = p.judge(ctx, asset, identity, stored, hasHistory)
	}
	if err != nil {
		return false, microerror.Mask(err)
	}

	p.owner.granted = &grant{identity: identity, identifiers: asset.Identifiers, replaces: stored}
	if inventory.IsIntact(stored) && p.owner.own == nil && stored.Spec.State != v1alpha1.InventoryDeleted {
		// What the earlier owner knew is needed for the teardown.
		p.owner.granted.identifiers, hasHistory = labels.Merge(stored.Spec.Identifiers, asset.Identifiers), true
	}
	if hasHistory {
		if err := p.Record(ctx, nil); err != nil {
			return false, microerror.Mask(err)
		}
	}

	needsMark = asset.Exists && asset.Mark != p.owner.self && !p.planning
	if adoption != nil && !needsMark && !p.planning {
		// The request outranks the mark, so it must go once it has been met, or it would undo a later adoption.
		err = p.store.WriteMetadata(ctx, nil, store.Annotations{request.Annotation(p.env.Chain.Name, v1alpha1.ActionAdopt): ""})
	} else if adoption != nil {
		p.RecheckAfter(p.env.Timing.PollInterval)
	}
	return needsMark, microerror.Mask(err)
}

// Disown is chain.Disown.
func (p *Pass) Disown(ctx context.Context) error {
	if p.owner.own != nil && !p.planning {
		if err := p.env.Inventories.Delete(ctx, p.owner.own); err != nil {
			return microerror.Mask(unavailable(err))
		}
	}
	p.owner.own, p.owner.granted = nil, nil
	return microerror.Mask(p.writeStatus(ctx, status.Status{Phase: cmp.Or(p.status.Phase, status.PhaseReconciling), Hold: p.status.Hold, Steps: p.status.Steps, Pristine: true}))
}

// judge returns the hold of an object that may not act.
func (p *Pass) judge(ctx context.Context, asset Asset, identity string, stored *v1alpha1.Inventory, hasHistory bool) error {
	v := inventory.Judge(inventory.Evidence{Self: p.owner.self, Mark: asset.Mark, Stored: stored, IsOwn: p.owner.own != nil})
	hasRecord := p.env.Chain.Identity(p.status.Record) == identity
	if v.Ruling == inventory.Unmarked && hasHistory {
		rival, err := p.findRival(ctx, identity)
		if err != nil {
			return microerror.Mask(err)
		}
		if rival != nil && hasRecord {
			v = inventory.Verdict{Ruling: inventory.Disputed, Other: *rival}
		} else if rival != nil {
			v = inventory.Verdict{Ruling: inventory.Anothers, Other: *rival}
		} else if asset.Exists && kinds.ScopeOf(ctx) != nil && p.obj.GetNamespace() != "" {
			return needsPerson(status.CodeOwnershipDisputed, fmt.Sprintf("%s has no owner mark, and an object in a namespace that this deployment does not watch may have it on record, so nothing is touched until this object adopts it", asset.Ref), nil,
				withDetail(asset.Ref, "has no owner mark"))
		}
	}

	switch v.Ruling {
	case inventory.Disputed:
		p.owner.named = &v.Other
		return needsPerson(status.CodeOwnershipDisputed, fmt.Sprintf("Both this object and %s have %s on record, so neither touches it until one adopts it", p.describe(v.Other), asset.Ref), nil,
			withDetail(asset.Ref, "is also on record for "+p.describe(v.Other)))
	case inventory.Detached:
		p.owner.named = &v.Other
		return needsPerson(status.CodeOwnedByAnother, fmt.Sprintf("%s was detached from %s, so nothing is touched until this object adopts it", asset.Ref, p.describe(v.Other)), errNotOwner,
			withDetail(asset.Ref, "was detached from "+p.describe(v.Other)))
	case inventory.Anothers:
		if err := p.cede(ctx, v.Other, hasRecord); err != nil {
			return microerror.Mask(err)
		}
		return p.notOwner(asset.Ref, v.Other)
	default:
		return nil
	}
}

// cede remembers who the owner is. Otherwise the object would take the identity for free once the thing, and its mark, are gone.
func (p *Pass) cede(ctx context.Context, to v1alpha1.OwnerMark, hasRecord bool) error {
	err := p.detachInventory(ctx, func(spec *v1alpha1.InventorySpec) { spec.Successor, spec.Note = &to, "Adopted by "+p.describe(to) })
	if err != nil || !hasRecord {
		return microerror.Mask(err)
	}
	next := p.status
	next.Owner = &to
	return microerror.Mask(p.writeStatus(ctx, next))
}

// RivalKind finds the objects that have an identity on record as their own, whatever their release.
func RivalKind(c Chain) *dependents.Kind {
	return &dependents.Kind{Object: kinds.Metadata(c.Kind), Keys: func(obj client.Object) []string {
		stored, _ := status.Read(obj, c.Name) // a damaged one has nothing on record
		if stored.Owner != nil && stored.Owner.Object != inventory.MarkOf("", obj.GetNamespace(), obj.GetName()).Object {
			return nil
		}
		return []string{c.Identity(stored.Record)}
	}}
}

func (p *Pass) findRival(ctx context.Context, identity string) (*v1alpha1.OwnerMark, error) {
	found, err := p.env.Dependents.Search(ctx, p.env.Rivals, p.env.Chain.Kind, identity)
	i := slices.IndexFunc(found, func(obj client.Object) bool { return obj.GetUID() != p.store.UID })
	if err != nil || i < 0 {
		return nil, microerror.Mask(err)
	}
	return new(inventory.MarkOf(p.owner.self.ManagementCluster, found[i].GetNamespace(), found[i].GetName())), nil
}

func (p *Pass) notOwner(what hold.Ref, owner v1alpha1.OwnerMark) error {
	p.owner.named = &owner
	code := status.CodeOwnedByAnother
	if p.isElsewhere(owner) {
		code = status.CodeOwnedElsewhere
	}
	belongs := "belongs to " + p.describe(owner)
	return needsPerson(code, fmt.Sprintf("%s %s, so nothing is touched unless this object adopts it", what, belongs), errNotOwner, withDetail(what, belongs))
}

func (p *Pass) isElsewhere(owner v1alpha1.OwnerMark) bool {
	return owner.ManagementCluster != "" && owner.ManagementCluster != p.owner.self.ManagementCluster
}

func (p *Pass) describe(owner v1alpha1.OwnerMark) string {
	text := p.env.Chain.Kind.Kind + " " + cmp.Or(owner.Object, "(unnamed)")
	if p.isElsewhere(owner) {
		text += " in management cluster " + owner.ManagementCluster
	}
	return text
}

func withDetail(ref hold.Ref, detail string) hold.Ref {
	ref.Detail = detail
	return ref
}

func needsPerson(code, message string, cause error, blockers ...hold.Ref) error {
	return &hold.Error{Cause: cause, Reason: hold.Reason{Code: code, Message: message, Blockers: blockers, NeedsPerson: true}}
}

func unavailable(err error) error {
	if IsInterruption(err) {
		return err
	}
	return &hold.Error{Cause: err, Reason: hold.Reason{
		Code:        status.CodeInventoryUnavailable,
		Message:     "Nothing is built or torn down without the object's Inventory: " + err.Error(),
		NeedsPerson: errors.Is(err, inventory.ErrNoCRD) || apierrors.IsForbidden(err),
	}}
}
