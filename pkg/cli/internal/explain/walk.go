package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	maxDepth = 6
	// maxBreadth bounds the blockers of one hold, and the finalizers of one object.
	maxBreadth = 20
	maxObjects = 200
)

// walk is one look at an object and all that it waits for.
type walk struct {
	*fleet.Fleet
	actions []Action
	limits  []string

	path []types.UID
	// waitsFrom is where the end of the path begins in which each object surely waits for the next.
	waitsFrom int
	visited   map[types.UID]bool
	looks     int
	// contents are the objects of each namespace that was searched; "" is the whole cluster.
	contents map[string][]*kube.Object
}

func newWalk(f *fleet.Fleet) *walk {
	return &walk{Fleet: f, visited: map[types.UID]bool{}, contents: map[string][]*kube.Object{}}
}

func explain(ctx context.Context, f *fleet.Fleet, obj *kube.Object) Report {
	w := newWalk(f)
	root := &Node{Ref: kube.Ref(obj)}
	w.inspect(ctx, root, obj)
	if len(w.actions) == 0 {
		w.act(root, w.nothingHeld(root))
	}
	slices.SortStableFunc(w.actions, func(a, b Action) int { return cmp.Compare(b.urgency, a.urgency) })
	return Report{Version: formatVersion, Object: root, Actions: w.actions, Limits: w.limits}
}

func (w *walk) inspect(ctx context.Context, n *Node, obj *kube.Object) {
	switch {
	case len(w.path) > 0 && w.path[len(w.path)-1] == obj.UID:
		n.State = Itself // a step names its own object when that has to change
		return
	case slices.Contains(w.path[w.waitsFrom:], obj.UID):
		n.State = Cycle
		w.act(n, w.breakCycle(n))
		return
	case w.visited[obj.UID]:
		n.State = Repeated
		return
	}
	w.visited[obj.UID] = true
	w.path = append(w.path, obj.UID)
	defer func() { w.path = w.path[:len(w.path)-1] }()

	n.State, n.DeletingSince = Live, obj.DeletionTimestamp
	if obj.DeletionTimestamp != nil {
		n.State = Terminating
	}
	foreign := slices.Clone(obj.Finalizers)
	for _, standing := range first(w, w.Standings(ctx, obj), "chains") {
		// An inherited finalizer stays the original controller's until a deployment takes the object on.
		involved := standing.HasTouched(obj) || standing.Server != nil
		if involved {
			foreign = slices.DeleteFunc(foreign, standing.Removes)
		}
		if involved || w.atRoot() {
			n.Chains = append(n.Chains, w.inspectChain(ctx, n, obj, standing))
		}
	}
	w.inspectFinalizers(ctx, n, obj, first(w, foreign, "finalizers"))

	for _, blocker := range n.below() {
		n.urgency = max(n.urgency, blocker.urgency)
	}
}

func (w *walk) atRoot() bool { return len(w.path) == 1 }

// loosely walks on to objects that are involved but perhaps not waited for, so
// that a way back from them is no cycle.
func (w *walk) loosely(walkOn func() Blockers) Blockers {
	defer func(before int) { w.waitsFrom = before }(w.waitsFrom)
	w.waitsFrom = len(w.path)
	return walkOn()
}

// follow looks up the blockers that a hold names.
func (w *walk) follow(ctx context.Context, refs []hold.Ref, count int) Blockers {
	blockers := Blockers{Count: max(count, len(refs))}
	for _, ref := range refs[:min(len(refs), maxBreadth)] {
		n := &Node{Ref: ref}
		if obj := w.lookUp(ctx, n); obj != nil {
			w.inspect(ctx, n, obj)
		}
		blockers.Items = append(blockers.Items, n)
	}
	return w.ranked(blockers)
}

// descend is follow for objects that have been listed.
func (w *walk) descend(ctx context.Context, objects []*kube.Object) Blockers {
	blockers := Blockers{Count: len(objects)}
	for _, obj := range objects[:min(len(objects), maxBreadth)] {
		n := &Node{Ref: kube.Ref(obj)}
		if w.mayFollow(n) {
			w.inspect(ctx, n, obj)
		}
		blockers.Items = append(blockers.Items, n)
	}
	return w.ranked(blockers)
}

func (w *walk) ranked(b Blockers) Blockers {
	if len(b.Items) < b.Count {
		w.limit("Only the first %d blockers of a longer list were looked at.", maxBreadth)
	}
	slices.SortStableFunc(b.Items, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(b.urgency, a.urgency), cmp.Compare(len(b.Chains), len(a.Chains)))
	})
	return b
}

// lookUp returns the object, or sets the node's state to why there is none.
func (w *walk) lookUp(ctx context.Context, n *Node) *kube.Object {
	if n.APIVersion == "" || n.Cluster != "" {
		n.State = External
		return nil
	}
	if !w.mayFollow(n) {
		return nil
	}
	gvk := schema.FromAPIVersionAndKind(n.APIVersion, n.Kind)
	if kind, served := w.Kind(gvk.GroupKind()); served {
		gvk = kind.GroupVersionKind
	}
	obj, err := w.Get(ctx, gvk, n.Namespace, n.Name)
	if apierrors.IsNotFound(err) {
		n.State = Gone
	} else if err != nil {
		n.State, n.Error = Unreadable, brief(err)
		w.act(n, w.askForAccess(n))
	}
	return obj
}

func (w *walk) mayFollow(n *Node) bool {
	switch {
	case len(w.path) > maxDepth:
		w.limit("Blockers more than %d levels down were not followed.", maxDepth)
	case w.looks >= maxObjects:
		w.limit("No more than %d blockers were followed.", maxObjects)
	default:
		w.looks++
		return true
	}
	n.State = NotFollowed
	w.act(n, w.lookFurther(n))
	return false
}

// act notes a root cause, once for all objects of a kind that share it.
func (w *walk) act(n *Node, a Action) {
	n.urgency = max(n.urgency, a.urgency)
	a.Object, a.NeedsPerson = n.Ref, a.urgency >= likely
	a.Object.Detail = ""
	for i, known := range w.actions {
		if known.Cause == a.Cause && known.about == a.about && known.urgency == a.urgency && kube.GroupKind(known.Object) == kube.GroupKind(a.Object) {
			if known.Object != a.Object {
				w.actions[i].Alike++
			}
			return
		}
	}
	w.actions = append(w.actions, a)
}

func (w *walk) limit(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(w.limits, text) {
		w.limits = append(w.limits, text)
	}
}

func first[T any](w *walk, list []T, what string) []T {
	if len(list) > maxBreadth {
		w.limit("Only the first %d %s of an object are shown.", maxBreadth, what)
	}
	return list[:min(len(list), maxBreadth)]
}

func brief(err error) string {
	if apierrors.IsForbidden(err) {
		return "forbidden"
	}
	return err.Error()
}
