package guard

import (
	"cmp"
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// graph is the cache as an inspect.Graph. It has the targets, their users, and the owners of both,
// which is all that lies on a path from a deleted object to a target.
type graph []*objects.Source

func (g graph) collect(from func(*objects.Source) []*objects.Object) (found []*metav1.PartialObjectMetadata) {
	var all []*objects.Object
	for _, s := range g {
		all = append(all, from(s)...)
	}
	slices.SortFunc(all, objects.Compare)
	for _, obj := range all {
		found = append(found, &obj.PartialObjectMetadata)
	}
	return found
}

// Dependents implements inspect.Graph.
func (g graph) Dependents(owner *metav1.PartialObjectMetadata) []*metav1.PartialObjectMetadata {
	return g.collect(func(s *objects.Source) []*objects.Object { return s.OwnedBy(owner.UID) })
}

// Contents implements inspect.Graph.
func (g graph) Contents(namespace string) []*metav1.PartialObjectMetadata {
	return g.collect(func(s *objects.Source) []*objects.Object { return s.In(namespace) })
}

// Instances implements inspect.Graph.
func (g graph) Instances(crd string) []*metav1.PartialObjectMetadata {
	return g.collect(func(s *objects.Source) []*objects.Object {
		if kind, found := s.Kind(); found && kind.CRD() == crd {
			return s.All()
		}
		return nil
	})
}

// Takes implements inspect.Graph. Any other controller's delete is judged when it is sent.
func (graph) Takes(*metav1.PartialObjectMetadata) []*metav1.PartialObjectMetadata { return nil }

// Owner implements inspect.Graph. An owner that cannot be seen is not counted on to keep its dependent.
func (g graph) Owner(dependent *metav1.PartialObjectMetadata, ref metav1.OwnerReference) *metav1.PartialObjectMetadata {
	if owner, _ := g.owner(dependent, ref); owner != nil {
		return &owner.PartialObjectMetadata
	}
	return nil
}

// owner returns nil both for an owner that is gone and for one of a kind that is not known.
func (g graph) owner(dependent metav1.Object, ref metav1.OwnerReference) (_ *objects.Object, known bool) {
	wanted := kindOf(ref)
	for _, s := range g {
		kind, found := s.Kind()
		if !found || kind.GroupKind() != wanted || s.Spec.Name != "" {
			continue
		}
		key := types.NamespacedName{Name: ref.Name}
		if kind.Namespaced {
			key.Namespace = dependent.GetNamespace()
		}
		if owner := s.Get(key); owner != nil && owner.UID == ref.UID {
			return owner, true
		}
		// The garbage collector never resolves a cluster-scoped object's reference to a namespaced kind.
		known = known || s.Err() == nil && kind.Namespaced == (key.Namespace != "")
	}
	return nil, known
}

// isGarbage reports whether the garbage collector wants an object gone, as far as the cache knows.
func (g graph) isGarbage(obj *objects.Object) bool {
	return len(obj.OwnerReferences) > 0 && !slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool {
		owner, known := g.owner(obj, ref)
		return !known || owner != nil && !awaitsDependents(owner)
	})
}

func awaitsDependents(owner *objects.Object) bool {
	return owner.IsTerminating() && inspect.PolicyOf(owner) == metav1.DeletePropagationForeground
}

func kindOf(ref metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// blocks reports whether an owner that is deleted in the foreground would wait for a dependent.
func blocks(dependent metav1.Object, owner types.UID) bool {
	return slices.ContainsFunc(dependent.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.UID == owner && ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
	})
}

// isUnderWay reports whether one of Kubernetes' own controllers is to delete the object.
func (e *Engine) isUnderWay(g graph, obj *objects.Object) bool {
	namespace := e.namespace(obj.Namespace)
	return namespace != nil && namespace.IsTerminating() || g.isGarbage(obj)
}

// Doomed asks the API server whether one of its own controllers is to delete an object, and with
// which policy. It returns "" if not. A cache cannot say so: it may only have missed a new owner.
func (e *Engine) Doomed(ctx context.Context, obj *objects.Object, ownerKinds []objects.Kind) (metav1.DeletionPropagation, error) {
	if obj.Namespace != "" {
		namespace, err := e.Read(ctx, NamespaceKind, types.NamespacedName{Name: obj.Namespace}, false)
		if err != nil || namespace == nil {
			return "", microerror.Mask(err)
		}
		if namespace.IsTerminating() {
			return metav1.DeletePropagationBackground, nil
		}
	}
	var policy metav1.DeletionPropagation
	for _, ref := range obj.OwnerReferences {
		i := slices.IndexFunc(ownerKinds, func(kind objects.Kind) bool { return kind.GroupKind() == kindOf(ref) })
		if i < 0 {
			return "", nil
		}
		switch owner, err := e.Read(ctx, ownerKinds[i], types.NamespacedName{Namespace: obj.Namespace, Name: ref.Name}, false); {
		case err != nil:
			return "", microerror.Mask(err)
		case owner == nil || owner.UID != ref.UID:
			policy = cmp.Or(policy, inspect.PolicyOf(obj))
		case awaitsDependents(owner):
			policy = metav1.DeletePropagationForeground
		default:
			return "", nil
		}
	}
	return policy, nil
}
