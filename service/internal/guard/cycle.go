package guard

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// cycles finds the objects that wait for themselves, across all guards, by Tarjan's algorithm.
// Each object is looked at once, however often it is asked about.
type cycles struct {
	// guards are the enforced ones that have users, by the kind of their targets.
	guards map[schema.GroupKind][]*Guard
	graph  graph
	nodes  map[types.UID]*node
	stack  []*node
}

type node struct {
	order, low int
	// component is the same for objects that wait for one another. It is zero while the node is on the stack.
	component int
}

// next returns one of a target's users that waits for the target in turn, or nil.
func (c *cycles) next(target *objects.Object, users []User) *objects.Object {
	var found *objects.Object
	for _, user := range users {
		if c.mayWait(user.Object) && c.visit(target).component == c.visit(user.Object).component && (found == nil || objects.Compare(user.Object, found) < 0) {
			found = user.Object
		}
	}
	return found
}

// mayWait spares the search for the usual user, which no guard protects.
func (c *cycles) mayWait(obj *objects.Object) bool {
	return awaitsDependents(obj) || len(c.guards[obj.GroupKind()]) > 0
}

// waitsFor returns what has to go before an object can.
func (c *cycles) waitsFor(obj *objects.Object) (others []*objects.Object) {
	for _, g := range c.guards[obj.GroupKind()] {
		if g.target(obj) != nil && (!obj.IsTerminating() || slices.Contains(obj.Finalizers, g.Finalizer())) {
			for _, user := range g.named(obj) {
				others = append(others, user.Object)
			}
		}
	}
	if awaitsDependents(obj) {
		for _, source := range c.graph {
			others = append(others, slices.DeleteFunc(source.OwnedBy(obj.UID), func(dependent *objects.Object) bool { return !blocks(dependent, obj.UID) })...)
		}
	}
	return others
}

func (c *cycles) visit(obj *objects.Object) *node {
	if n := c.nodes[obj.UID]; n != nil {
		return n
	}
	n := &node{order: len(c.nodes) + 1, low: len(c.nodes) + 1}
	c.nodes[obj.UID] = n
	at := len(c.stack)
	c.stack = append(c.stack, n)
	for _, other := range c.waitsFor(obj) {
		if next := c.visit(other); next.component == 0 {
			n.low = min(n.low, next.low)
		}
	}
	if n.low == n.order {
		for _, member := range c.stack[at:] {
			member.component = n.order
		}
		c.stack = c.stack[:at]
	}
	return n
}
