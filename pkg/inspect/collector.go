package inspect

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// followBlocking reports whether the dependents of a foreground deletion account for its wait.
func (w *walk) followBlocking(ctx context.Context, owner *kube.Object, f *Finalizer) bool {
	blocking := w.dependents(ctx, owner, func(_ *kube.Object, ref metav1.OwnerReference) bool { return ptr.Deref(ref.BlockOwnerDeletion, false) })
	f.Blockers = w.descend(ctx, blocking, func(n *Node, obj *kube.Object) {
		switch owners := w.resolveOwners(ctx, obj); {
		case owners.unresolvable != nil:
			w.found(n, w.ownerUnresolvable(n, owners, surely))
		case owners.unknown:
		case len(owners.solid) > 0:
			w.checkOwnerRemoval(ctx, n, obj, owner)
		default:
			w.checkDelete(ctx, n, obj, "the garbage collector")
		}
	})
	return accountsFor(f.Blockers)
}

// followOrphans does not descend, since the owner waits only for an update of each dependent, and not for it to go.
func (w *walk) followOrphans(ctx context.Context, owner *kube.Object, f *Finalizer) bool {
	dependents := w.dependents(ctx, owner, func(*kube.Object, metav1.OwnerReference) bool { return true })
	f.Blockers.Count = len(dependents)
	for _, obj := range dependents[:min(len(dependents), maxBreadth)] {
		n := &Node{Ref: kube.Ref(obj)}
		n.State, n.DeletingSince = stateOf(obj)
		w.checkOwnerRemoval(ctx, n, obj, owner)
		f.Blockers.Items = append(f.Blockers.Items, n)
	}
	f.Blockers = w.ranked(f.Blockers)
	return slices.ContainsFunc(f.Blockers.Items, (*Node).NeedsPerson)
}

// dependents looks beyond the owner's namespace if that has none: the garbage collector
// goes by UIDs, and so waits even for a dependent whose reference is invalid.
func (w *walk) dependents(ctx context.Context, owner *kube.Object, matters func(*kube.Object, metav1.OwnerReference) bool) []*kube.Object {
	if near := w.owned(ctx, owner, owner.Namespace, matters); len(near) > 0 {
		return near
	}
	return w.owned(ctx, owner, "", matters)
}

// ownerSet is what the garbage collector makes of an object's owner references.
type ownerSet struct {
	// solid owners keep the object. One that is terminating in the background still does.
	solid []*kube.Object
	// unresolvable is a reference that makes the collector give up on the object, and why completes "but".
	unresolvable *metav1.OwnerReference
	why          string
	// mayExist is set if that reference's owner could be alive and well.
	mayExist bool
	unknown  bool
}

func (w *walk) resolveOwners(ctx context.Context, obj *kube.Object) (owners ownerSet) {
	for _, ref := range first(w, obj.OwnerReferences, "owners") {
		gvk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		kind, exists := w.OwnerKind(gvk)
		served, err := w.Serves(gvk.GroupVersion().WithKind(cmp.Or(kind.Kind, gvk.Kind)))
		switch {
		case err != nil || !exists && served:
			w.limit("The owner %s %s could not be looked up, because %s does not answer.", ref.Kind, ref.Name, ref.APIVersion)
			owners.unknown = true
			continue
		case !exists:
			owners.unresolvable, owners.why = &ref, "the API server has no such kind in "+ref.APIVersion
			continue
		case kind.Namespaced && obj.Namespace == "":
			owners.unresolvable, owners.why = &ref, "an object outside namespaces cannot have an owner in one"
			owners.mayExist = true
			continue
		case !served:
			owners.unresolvable, owners.why = &ref, "the API server no longer serves that kind as "+ref.APIVersion
		}

		wanted := &kube.Object{ObjectMeta: metav1.ObjectMeta{Name: ref.Name, UID: ref.UID}}
		if wanted.SetGroupVersionKind(kind.GroupVersionKind); kind.Namespaced {
			wanted.Namespace = obj.Namespace
		}
		owner, err := w.Reread(ctx, wanted)
		if err != nil {
			owners.unknown = true
			// An ordinary live object is not worth a word on owners that its reader may not see.
			if !w.atRoot() || w.path[0] != obj.UID {
				w.limit("The owner %s could not be read: %s.", w.Name(kube.Ref(wanted)), kube.ShortError(err))
			}
		} else if owner != nil && (owner.DeletionTimestamp == nil || !slices.Contains(owner.Finalizers, metav1.FinalizerDeleteDependents)) {
			owners.solid = append(owners.solid, owner)
		}
	}
	return owners
}

func (w *walk) ownerUnresolvable(n *Node, owners ownerSet, u urgency) Cause {
	ref := owners.unresolvable
	c := newCause(cause.OwnerUnresolvable, u, "the owner of "+w.Name(n.Ref),
		"%s names %s %s as an owner, but %s. The garbage collector leaves such an object alone.", w.Name(n.Ref), ref.Kind, ref.Name, owners.why)
	c.Frees = "Delete the object yourself if it is meant to go. Otherwise correct or remove that owner reference."
	return c.about(ref.APIVersion + " " + ref.Kind)
}

// inspectLeftover says why a live object is still there, if Kubernetes should have deleted it or is going to.
func (w *walk) inspectLeftover(ctx context.Context, n *Node, obj *kube.Object) {
	if obj.Namespace != "" {
		if namespace, err := w.Get(ctx, namespaceKind.WithVersion("v1"), "", obj.Namespace); err == nil && namespace.DeletionTimestamp != nil {
			w.checkOutage(ctx, n, obj, deletion("the namespace controller"))
			w.found(n, w.awaitingOwner(n, kube.Ref(namespace), "Kubernetes has not got to it yet, and deletes a namespace's Pods before all else"))
			return
		}
	}
	owners := w.resolveOwners(ctx, obj)
	keeps := func(owner *kube.Object) bool {
		return owner.DeletionTimestamp == nil || slices.Contains(owner.Finalizers, metav1.FinalizerOrphanDependents)
	}
	switch {
	case len(obj.OwnerReferences) == 0, owners.unknown, owners.mayExist, slices.ContainsFunc(owners.solid, keeps):
	case owners.unresolvable != nil:
		w.found(n, w.ownerUnresolvable(n, owners, likely))
	case len(owners.solid) > 0:
		w.found(n, w.awaitingOwner(n, kube.Ref(owners.solid[0]), "The garbage collector deletes it only when that owner has gone"))
	case !w.checkDelete(ctx, n, obj, "the garbage collector"):
		w.found(n, newCause(cause.Kubernetes, perhaps, administrator+ifThisLasts,
			"No owner keeps %s any more, and Kubernetes' garbage collector has yet to delete it. If it does not, read the log of kube-controller-manager.", w.Name(n.Ref)))
	}
}

func (w *walk) awaitingOwner(n *Node, owner hold.Ref, why string) Cause {
	return newCause(cause.AwaitingOwner, perhaps, "not known yet", "%s goes with %s, which is being deleted. %s.", w.Name(n.Ref), w.Name(owner), why).concerning(owner)
}
