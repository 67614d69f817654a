package inspect

import (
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
	// Owner returns what a reference names, or nil if that is gone.
	Owner(dependent *metav1.PartialObjectMetadata, ref metav1.OwnerReference) *metav1.PartialObjectMetadata
	// Contents are the objects in a namespace.
	Contents(namespace string) []*metav1.PartialObjectMetadata
	// Instances are the objects of the CustomResourceDefinition with that name.
	Instances(crd string) []*metav1.PartialObjectMetadata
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
)

// Reached is an object that a delete takes with it.
type Reached struct {
	Object *metav1.PartialObjectMetadata
	Way    Way
	// Through is its last owner, its Namespace or its CRD, and nil for the object that the delete names.
	Through *Reached
	// Policy is the one with which it is deleted.
	Policy metav1.DeletionPropagation
}

// Cascade returns root and all that Kubernetes' own controllers would delete because of it, each after
// what it is reached through. An empty policy is that of a delete which names none.
func Cascade(graph Graph, root *metav1.PartialObjectMetadata, policy metav1.DeletionPropagation) []*Reached {
	if policy == "" {
		policy = defaultPolicy(root)
	}
	c := cascade{graph: graph, byUID: map[types.UID]*Reached{}}
	c.reach(&Reached{Object: root, Way: WayDirect, Policy: policy})
	for next := 0; next < len(c.reached); next++ {
		c.follow(c.reached[next])
	}
	return c.reached
}

type cascade struct {
	graph   Graph
	reached []*Reached
	byUID   map[types.UID]*Reached
}

func (c *cascade) reach(r *Reached) {
	if c.byUID[r.Object.UID] == nil {
		c.byUID[r.Object.UID], c.reached = r, append(c.reached, r)
	}
}

func (c *cascade) follow(from *Reached) {
	switch from.Object.GroupVersionKind().GroupKind() {
	case namespaceKind:
		for _, obj := range c.graph.Contents(from.Object.Name) {
			c.reach(&Reached{Object: obj, Way: WayNamespace, Through: from, Policy: metav1.DeletePropagationBackground})
		}
	case crdKind:
		for _, obj := range c.graph.Instances(from.Object.Name) {
			c.reach(&Reached{Object: obj, Way: WayCRD, Through: from, Policy: PolicyOf(obj)})
		}
	}
	if from.Policy == metav1.DeletePropagationOrphan {
		return
	}
	for _, obj := range c.graph.Dependents(from.Object) {
		if slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool { return c.keeps(obj, ref) }) {
			continue
		}
		policy := PolicyOf(obj)
		if from.Policy == metav1.DeletePropagationForeground {
			policy = from.Policy
		}
		c.reach(&Reached{Object: obj, Way: WayOwner, Through: from, Policy: policy})
	}
}

// keeps reports whether an owner goes on standing between its dependent and the garbage collector.
func (c *cascade) keeps(dependent *metav1.PartialObjectMetadata, ref metav1.OwnerReference) bool {
	if c.byUID[ref.UID] != nil {
		return false
	}
	owner := c.graph.Owner(dependent, ref)
	return owner != nil && owner.DeletionTimestamp == nil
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
