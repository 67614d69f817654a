package inspect

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

var crdKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// Graph is the objects among which Cascade looks. Each has its kind set.
type Graph interface {
	// Dependents have an owner reference to the object.
	Dependents(owner *metav1.PartialObjectMetadata) []*metav1.PartialObjectMetadata
	// Owner returns what a reference names, or nil if that is gone. For a reference that
	// the garbage collector cannot look up, it returns an object with another UID.
	Owner(dependent *metav1.PartialObjectMetadata, ref metav1.OwnerReference) *metav1.PartialObjectMetadata
	// Contents are the objects in a namespace.
	Contents(namespace string) []*metav1.PartialObjectMetadata
	// Instances are the objects of the CustomResourceDefinition with that name.
	Instances(crd string) []*metav1.PartialObjectMetadata
	// Takes are the objects that some other controller deletes because this one is deleted.
	Takes(obj *metav1.PartialObjectMetadata) []*metav1.PartialObjectMetadata
}

// Way is how a delete gets to an object.
type Way string

// The ways.
const (
	// WayDirect is the object that the delete names.
	WayDirect Way = "Direct"
	// WayOwner is the garbage collector, once the last owner goes.
	WayOwner Way = "Owner"
	// WayNamespace is the namespace controller.
	WayNamespace Way = "Namespace"
	// WayCRD is the removal of the object's CustomResourceDefinition, which bypasses admission.
	WayCRD Way = "CRD"
	// WayController is any other controller, such as the one that deletes a claim's volume.
	WayController Way = "Controller"
)

// Reached is an object that a delete takes with it.
type Reached struct {
	Object *metav1.PartialObjectMetadata
	Way    Way
	// Through is its last owner, its Namespace, its CRD or what takes it, and nil for an object that the delete names.
	Through *Reached
	// Policy is the one with which it is deleted. Where controllers race, it is the one that reaches furthest.
	Policy metav1.DeletionPropagation
}

// Cascade returns the roots and all that could be deleted because of them, each after what it is
// reached through. It counts on every finalizer to be removed in the end, and on every race to be
// lost, so whatever it leaves out stays. An empty policy is that of a delete which names none.
func Cascade(graph Graph, policy metav1.DeletionPropagation, roots ...*metav1.PartialObjectMetadata) []*Reached {
	c := cascade{graph: graph, byUID: map[types.UID]*Reached{}, doomed: map[types.UID]bool{}}
	for _, root := range roots {
		c.reach(root, WayDirect, nil, cmp.Or(policy, defaultPolicy(root)))
	}
	for next := 0; next < len(c.queue); next++ {
		c.follow(c.queue[next])
	}
	return c.reached
}

type cascade struct {
	graph   Graph
	reached []*Reached
	// queue has an object again if it is reached with a policy that goes further.
	queue  []*Reached
	byUID  map[types.UID]*Reached
	doomed map[types.UID]bool
}

// byReach orders the policies. A foreground deletion overrides its dependents' orphan finalizers.
var byReach = []metav1.DeletionPropagation{metav1.DeletePropagationOrphan, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground}

func (c *cascade) reach(obj *metav1.PartialObjectMetadata, way Way, through *Reached, policy metav1.DeletionPropagation) {
	if ignoresPolicy(obj, way) {
		policy = PolicyOf(obj)
	}
	switch r := c.byUID[obj.UID]; {
	case r == nil:
		r = &Reached{Object: obj, Way: way, Through: through, Policy: policy}
		c.byUID[obj.UID], c.reached, c.queue = r, append(c.reached, r), append(c.queue, r)
	case r != c.reached[0] && slices.Index(byReach, policy) > slices.Index(byReach, r.Policy):
		r.Policy, c.queue = policy, append(c.queue, r)
	}
}

// ignoresPolicy reports whether an object goes by its own finalizers, whatever the delete asks for.
func ignoresPolicy(obj *metav1.PartialObjectMetadata, way Way) bool {
	kind := obj.GroupVersionKind().GroupKind()
	if obj.DeletionTimestamp == nil {
		return kind == crdKind // the API server marks a CRD as deleted without looking at the policy
	}
	// The garbage collector sends no second delete, a Namespace takes none, and none undoes what the foreground has begun.
	return way == WayOwner || kind == namespaceKind || PolicyOf(obj) == metav1.DeletePropagationForeground
}

func (c *cascade) follow(from *Reached) {
	switch from.Object.GroupVersionKind().GroupKind() {
	case namespaceKind:
		for _, obj := range c.graph.Contents(from.Object.Name) {
			c.reach(obj, WayNamespace, from, metav1.DeletePropagationBackground)
		}
	case crdKind:
		for _, obj := range c.graph.Instances(from.Object.Name) {
			c.reach(obj, WayCRD, from, PolicyOf(obj))
		}
	}
	for _, obj := range c.graph.Takes(from.Object) {
		c.reach(obj, WayController, from, metav1.DeletePropagationBackground)
	}
	// Also with the policy Orphan, since an owner that lets go leaves a dependent to its other owners.
	for _, obj := range c.graph.Dependents(from.Object) {
		if policy := c.collectedWith(obj); policy != "" {
			c.reach(obj, WayOwner, from, policy)
		}
	}
}

// collectedWith is the policy with which the garbage collector deletes an object, or "" if it does not.
func (c *cascade) collectedWith(obj *metav1.PartialObjectMetadata) (policy metav1.DeletionPropagation) {
	for _, ref := range obj.OwnerReferences {
		owner, r := c.graph.Owner(obj, ref), c.byUID[ref.UID]
		var ownersPolicy metav1.DeletionPropagation
		switch isUnresolvable := owner != nil && owner.UID != ref.UID; {
		case isUnresolvable && r != nil && (r.Policy == metav1.DeletePropagationOrphan || PolicyOf(r.Object) == metav1.DeletePropagationOrphan):
			continue // orphaning removes a reference by its UID alone
		case isUnresolvable:
			return ""
		case r != nil:
			owner, ownersPolicy = r.Object, r.Policy
		case owner == nil:
			continue
		case c.isDoomed(owner):
			ownersPolicy = PolicyOf(owner)
		default:
			return ""
		}
		switch {
		case owner.Namespace != "" && owner.Namespace != obj.Namespace: // such a reference never sets off a deletion
		case ownersPolicy == metav1.DeletePropagationForeground:
			policy = ownersPolicy
		case ownersPolicy == metav1.DeletePropagationBackground:
			policy = cmp.Or(policy, PolicyOf(obj))
		}
	}
	return policy
}

// isDoomed reports whether an earlier deletion will take an object, although it may not have got to it yet.
func (c *cascade) isDoomed(obj *metav1.PartialObjectMetadata) bool {
	if obj.DeletionTimestamp != nil {
		return true
	}
	if doomed, asked := c.doomed[obj.UID]; asked {
		return doomed
	}
	c.doomed[obj.UID] = false // the members of a ring keep each other
	doomed := false
	for _, ref := range obj.OwnerReferences {
		if owner := c.graph.Owner(obj, ref); owner != nil && !c.isDoomed(owner) {
			return false
		} else if owner != nil && PolicyOf(owner) != metav1.DeletePropagationOrphan {
			doomed = true
		}
	}
	c.doomed[obj.UID] = doomed
	return doomed
}

// PolicyOf is the policy that an object's finalizers ask for, and so the one with which the garbage collector deletes it.
func PolicyOf(obj metav1.Object) metav1.DeletionPropagation {
	switch {
	case slices.Contains(obj.GetFinalizers(), metav1.FinalizerOrphanDependents):
		return metav1.DeletePropagationOrphan
	case slices.Contains(obj.GetFinalizers(), metav1.FinalizerDeleteDependents):
		return metav1.DeletePropagationForeground
	}
	return metav1.DeletePropagationBackground
}

// defaultPolicy knows the two kinds that orphan their dependents unless they are told otherwise.
func defaultPolicy(obj *metav1.PartialObjectMetadata) metav1.DeletionPropagation {
	kind, policy := obj.GroupVersionKind().GroupKind(), PolicyOf(obj)
	if policy == metav1.DeletePropagationBackground && (kind == schema.GroupKind{Group: "batch", Kind: "Job"} || kind == schema.GroupKind{Kind: "ReplicationController"}) {
		return metav1.DeletePropagationOrphan
	}
	return policy
}
