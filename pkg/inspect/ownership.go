package inspect

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// ownershipCause describes a hold about who owns something, or about whether a deletion was meant.
// Giving up on a step settles none of these.
func (w *walk) ownershipCause(ctx context.Context, n *Node, obj *kube.Object, s fleet.ChainState, held *Hold) (Cause, bool) {
	name := w.Name(n.Ref)
	var c Cause
	switch held.Code {
	case chain.CodeOwnedByAnother, chain.CodeOwnedElsewhere:
		c = newCause(cause.NotOwner, surely, "the owner of "+name, "It asks for something that is not its own.")
		if c.Owner = s.OtherOwner(obj); c.Owner != nil {
			c.Message = "What it asks for belongs to " + w.OwnerName(*c.Owner) + "."
		}
	case chain.CodeOwnershipDisputed:
		c = newCause(cause.OwnershipDisputed, surely, "the owner of "+name, "Another object has the same things on record, and nothing proves which built them.")
		if c.Owner = s.OtherOwner(obj); c.Owner != nil {
			c.Message = w.OwnerName(*c.Owner) + " has the same things on record, and nothing proves which built them."
		}
	case chain.CodeIdentityChanged:
		c = newCause(cause.IdentityChanged, surely, "whoever changed "+name, "It now asks for something other than what it built. Deleting it would tear down what it built.")
	case chain.CodeInventoryUnavailable:
		c = newCause(cause.InventoryUnavailable, likely, operators+ifThisLasts, "Nothing is built or torn down until the operator can read and store Inventories.")
		if held.NeedsPerson {
			c.urgency, c.Who = surely, operators
		}
	case chain.CodeKindRemoved:
		c = newCause(cause.KindRemoved, surely, "the owner of "+name, "The removal of a CRD deleted it, and a deletion cannot be called off.")
	case chain.CodeMoving:
		c = newCause(cause.Moving, perhaps, "whoever ran clusterctl move"+ifThisLasts, "%s is being moved to another management cluster.", name)
	case chain.CodeDetached:
		c = newCause(cause.Detached, likely, "whoever detached "+name, "It was detached, and has not been deleted.")
	case chain.CodePaused:
		i := slices.IndexFunc(held.Blockers.Items, func(b *Node) bool { return b.APIVersion != "" && b.Cluster == "" })
		if i < 0 {
			return newCause(cause.OwnerPaused, surely, "the owner of "+name, "The object that owns it is paused, or was when it went."), true
		}
		return w.ownerPaused(ctx, n, held.Blockers.Items[i]), true
	default:
		return Cause{}, false
	}
	c.Adoptable = s.AwaitsAdoption(obj) && s.MayOwn()
	return c.about(held.Code), true
}

func (w *walk) ownerPaused(ctx context.Context, n, owner *Node) Cause {
	var whole unstructured.Unstructured
	// Only a Cluster is read whole, so that no hold can make this read a Secret.
	if kind, served := w.Kind(kube.GroupKind(owner.Ref)); served && kind.Kind == "Cluster" {
		whole.SetGroupVersionKind(kind.GroupVersionKind)
		_ = w.Reader.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}, &whole) // its node has the error
	}
	obj := &kube.Object{}
	obj.Annotations, obj.ManagedFields = whole.GetAnnotations(), whole.GetManagedFields()

	c := w.paused(owner, obj)
	c.Code, c.Owner = cause.OwnerPaused, new(kube.Identity(owner.Ref))
	c.Message = w.Name(owner.Ref) + " is paused, so no step runs for " + w.Name(n.Ref) + "."
	c.PausedBySpec, _, _ = unstructured.NestedBool(whole.Object, "spec", "paused")
	return c.about(owner.String())
}
