package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/admission"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

const (
	maxDepth = 6
	// maxBreadth bounds the blockers of one hold, and the finalizers of one object.
	maxBreadth = 20
	// maxSteps is well above what a chain has. Annotations can be edited, though.
	maxSteps   = 50
	maxObjects = 200
)

// walk is one look at an object and all that it waits for.
type walk struct {
	*kube.Cluster
	*fleet.Snapshot
	progress func(string)
	causes   []Cause
	limits   []string

	path []types.UID
	// From path[waitsFrom] on, each object surely waits for the next. Only a way back into that part is a cycle.
	waitsFrom int
	visited   map[types.UID]bool
	followed  int
	// contents are the objects of each namespace that was searched; "" is the whole cluster.
	contents map[string][]*kube.Object
	// searchWasPartial is set once a search has missed a kind, or some of its objects.
	searchWasPartial bool
	// terminating has every terminating object that the walk has met, whatever its node's state says.
	terminating    map[hold.Ref]bool
	guardView      *guardView
	controllerView *controllerView
	hooks          *admission.Checker
	// dryRuns and reporters count towards their bounds.
	dryRuns, reporters int
}

func (w *walk) explain(ctx context.Context, obj *kube.Object) Explanation {
	root := &Node{Ref: kube.Ref(obj)}
	w.inspect(ctx, root, obj)
	if len(w.causes) == 0 {
		w.found(root, nothingHeld(root))
	}
	slices.SortStableFunc(w.causes, func(a, b Cause) int { return cmp.Compare(b.urgency, a.urgency) })
	for i, c := range w.causes {
		w.causes[i].Minor = c.Minor && i > 0 || c.urgency < min(w.causes[0].urgency, likely)
	}
	return Explanation{Object: root, Causes: w.causes, Limits: w.limits}
}

func (w *walk) inspect(ctx context.Context, n *Node, obj *kube.Object) {
	w.terminating[kube.Identity(n.Ref)] = obj.DeletionTimestamp != nil
	switch {
	case len(w.path) > 0 && w.path[len(w.path)-1] == obj.UID:
		n.State = StateItself // a step names its own object when that has to change
		return
	case slices.Contains(w.path[w.waitsFrom:], obj.UID):
		n.State = StateCycle
		w.found(n, w.cycle(n))
		return
	case w.visited[obj.UID]:
		n.State = StateRepeated
		return
	}
	w.visited[obj.UID] = true
	w.path = append(w.path, obj.UID)
	defer func() { w.path = w.path[:len(w.path)-1] }()

	n.State, n.DeletingSince = stateOf(obj)
	foreign := slices.Clone(obj.Finalizers)
	for _, state := range first(w, w.ChainStates(ctx, obj), "chains") {
		// An inherited finalizer stays the original controller's until a deployment takes the object on.
		involved := state.HasTouched(obj) || state.Server != nil
		if involved {
			foreign = slices.DeleteFunc(foreign, state.Removes)
		}
		if involved || w.atRoot() {
			n.Chains = append(n.Chains, w.inspectChain(ctx, n, obj, state))
		}
	}
	foreign = w.inspectGuards(ctx, n, obj, foreign)
	w.inspectFinalizers(ctx, n, obj, first(w, foreign, "finalizers"))

	for _, blocker := range n.below() {
		n.urgency = max(n.urgency, blocker.urgency)
	}
}

// stateOf also says when the deletion was requested, which for a Pod is a grace period before its deletionTimestamp.
func stateOf(obj *kube.Object) (State, *metav1.Time) {
	if obj.DeletionTimestamp == nil {
		return StateLive, nil
	}
	grace := time.Duration(ptr.Deref(obj.DeletionGracePeriodSeconds, 0)) * time.Second
	return StateTerminating, new(metav1.NewTime(obj.DeletionTimestamp.Add(-grace)))
}

func (w *walk) atRoot() bool { return len(w.path) == 1 }

// withoutCycleCheck walks on to objects that are involved but perhaps not waited for, so
// that a way back from them is no cycle.
func (w *walk) withoutCycleCheck(walkOn func() Blockers) Blockers {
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

// descend is follow for objects that have been listed. whyLive is optional, and looks
// into each object that is still live although no guard holds it up.
func (w *walk) descend(ctx context.Context, objects []*kube.Object, whyLive func(*Node, *kube.Object)) Blockers {
	blockers := Blockers{Count: len(objects)}
	for _, obj := range objects[:min(len(objects), maxBreadth)] {
		n := &Node{Ref: kube.Ref(obj)}
		if w.mayFollow(n) {
			w.inspect(ctx, n, obj)
		}
		if whyLive != nil && obj.DeletionTimestamp == nil && n.State != StateNotFollowed && len(w.guards(ctx).waits[obj.UID]) == 0 {
			whyLive(n, obj)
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
		n.State = StateExternal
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
	if isGone(err) {
		n.State = StateGone
	} else if err != nil {
		n.State, n.Error = StateUnreadable, kube.ShortError(err)
		w.found(n, w.unreadable(n))
	}
	return obj
}

func (w *walk) mayFollow(n *Node) bool {
	switch {
	case len(w.path) > maxDepth:
		w.limit("Blockers more than %d levels down were not followed.", maxDepth)
	case w.followed >= maxObjects:
		w.limit("No more than %d blockers were followed.", maxObjects)
	default:
		w.followed++
		return true
	}
	n.State = StateNotFollowed
	w.found(n, w.notFollowed(n))
	return false
}

// found notes a root cause, once for all objects of a kind that share it.
func (w *walk) found(n *Node, c Cause) {
	n.urgency = max(n.urgency, c.urgency)
	c.Node, c.NeedsPerson = n, c.urgency >= likely
	for i, known := range w.causes {
		if known.Code == c.Code && known.subject == c.subject && known.urgency == c.urgency && kube.GroupKind(known.Node.Ref) == kube.GroupKind(n.Ref) {
			if kube.Identity(known.Node.Ref) != kube.Identity(n.Ref) {
				w.causes[i].Alike++
			}
			return
		}
	}
	w.causes = append(w.causes, c)
}

func (w *walk) limit(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(w.limits, text) {
		w.limits = append(w.limits, text)
	}
}

func first[T any](w *walk, list []T, what string) []T { return atMost(w, maxBreadth, list, what) }

func atMost[T any](w *walk, count int, list []T, what string) []T {
	if len(list) > count {
		w.limit("Only the first %d %s of an object are shown.", count, what)
	}
	return list[:min(len(list), count)]
}

func isGone(err error) bool { return apierrors.IsNotFound(err) }
