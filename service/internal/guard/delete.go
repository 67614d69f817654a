package guard

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// JudgeDelete returns every objection to a user's delete of an object. The policy may be empty.
func (e *Engine) JudgeDelete(obj *objects.Object, policy metav1.DeletionPropagation, user string) (objections []Objection) {
	// The first delete was judged, and the last one, such as a kubelet's, must get through.
	if obj.IsTerminating() || e.isExempt(obj) {
		return nil
	}
	graph := graph(e.cache.Sources())
	d := deletion{Engine: e, graph: graph, root: obj, user: user, reached: inspect.Cascade(graph, policy, &obj.PartialObjectMetadata)}
	// Kubernetes takes a tree apart piece by piece. Each target is judged when its own turn comes,
	// but the objects above it must be free to go, or its users might never follow.
	// A Namespace or a CRD takes more than its targets, and cannot be stopped once it has begun.
	indirect := obj.GroupKind() == NamespaceKind.GroupKind() || obj.GroupKind() == CRDKind.GroupKind() || !e.isUnderWay(graph, obj)

	for _, g := range e.Guards() {
		if g.DeletionTimestamp != nil {
			continue
		}
		if g.selects(obj) {
			objections = append(objections, d.direct(g)...)
		}
		if indirect {
			objections = append(objections, d.indirect(g)...)
		}
	}
	return append(objections, e.judgeGuardRemoval(obj, user)...)
}

// deletion is one request, with all that it would take with it.
type deletion struct {
	*Engine
	graph   graph
	root    *objects.Object
	user    string
	reached []*inspect.Reached
	byUID   map[types.UID]*inspect.Reached
}

func (d *deletion) find(uid types.UID) *inspect.Reached {
	if d.byUID == nil {
		d.byUID = map[types.UID]*inspect.Reached{}
		for _, r := range d.reached {
			d.byUID[r.Object.UID] = r
		}
	}
	return d.byUID[uid]
}

func (d *deletion) direct(g *Guard) []Objection {
	o, isHeld := Objection{Guard: g, Target: d.root}, slices.Contains(d.root.Finalizers, g.Finalizer())
	if g.Spec.Approval != nil {
		if o.Unapproved = checkApproval(g.DeletionGuard, d.root, "", d.user, d.Clock.Now()); o.Unapproved != nil {
			return []Objection{o}
		}
	}
	switch users, problem := g.usersOf(d.root), g.usersProblem(); {
	case len(users) > 0 && !g.Holds():
		o.Users = users
	case len(users) > 0 && d.stuck(d.reached[0], users) != nil:
		o.Stuck = d.stuck(d.reached[0], users)
	case g.Holds() && isHeld:
		return nil
	case len(users) > 0:
		o.NotHeldYet = true
	case problem != nil:
		o.Unknown = problem
	default:
		return nil
	}
	return []Objection{o}
}

func (d *deletion) indirect(g *Guard) (objections []Objection) {
	if g.Spec.Approval == nil && len(g.users) == 0 {
		return nil
	}
	act := fmt.Sprintf("deleting %s would take it along", d.root.Ref())
	if problem := d.blindSpot(g); problem != nil {
		return []Objection{{Guard: g, Act: act, Unknown: problem}}
	}
	for _, r := range d.reached[1:] {
		target := g.target(r.Object)
		if target == nil || target.IsTerminating() {
			continue
		}
		o := Objection{Guard: g, Target: target, Act: act, cached: true}
		if g.Spec.Approval != nil {
			o.Unapproved = checkApproval(g.DeletionGuard, target, "", d.user, d.Clock.Now())
		}
		if o.Unapproved != nil || d.objectToUsers(&o, r) {
			objections = append(objections, o)
		}
	}
	return objections
}

// objectToUsers fills in an objection unless the target's users go too, and can go first.
func (d *deletion) objectToUsers(o *Objection, r *inspect.Reached) bool {
	users := o.Guard.usersOf(o.Target)
	for _, user := range users {
		// A CRD's objects are deleted without admission, so only a finalizer could keep the order.
		if r.Way == inspect.WayCRD && !o.Guard.Holds() || !user.IsTerminating() && !d.takes(user.Object) {
			o.Users = append(o.Users, user)
		}
	}
	if len(o.Users) == 0 {
		o.Stuck = d.stuck(r, users)
	}
	if len(o.Users) == 0 && o.Stuck == nil {
		o.Unknown = o.Guard.usersProblem()
		o.NotHeldYet = o.Unknown == nil && r.Way == inspect.WayCRD && len(users) > 0 && !slices.Contains(o.Target.Finalizers, o.Guard.Finalizer())
	}
	return len(o.Users) > 0 || o.Stuck != nil || o.Unknown != nil || o.NotHeldYet
}

// takes reports whether a user is sure to go too. An owner that cannot be seen may keep it.
func (d *deletion) takes(user *objects.Object) bool {
	r := d.find(user.UID)
	for ; r != nil && r.Way == inspect.WayOwner; r = r.Through {
		if slices.ContainsFunc(r.Object.OwnerReferences, func(ref metav1.OwnerReference) bool {
			_, known := d.graph.owner(r.Object, ref)
			return !known && d.find(ref.UID) == nil
		}) {
			return false
		}
	}
	return r != nil
}

// stuck returns a user that this deletion would make wait for the target, which waits for that user.
func (d *deletion) stuck(target *inspect.Reached, users []User) *Stuck {
	for _, user := range users {
		for r := target; r.Way == inspect.WayOwner && r.Through.Policy == metav1.DeletePropagationForeground && blocks(r.Object, r.Through.Object.UID); r = r.Through {
			if r.Through.Object.UID == user.UID {
				return &Stuck{User: user, Foreground: true}
			}
		}
		// In the foreground, an object's dependents are deleted while it is still there.
		if user.IsTerminating() || target.Way == inspect.WayDirect && target.Policy == metav1.DeletePropagationForeground {
			continue
		}
		for r := d.find(user.UID); r != nil && r.Way != inspect.WayDirect; r = r.Through {
			if r.Through == target && (r.Way == inspect.WayOwner || target.Way != inspect.WayDirect) {
				return &Stuck{User: user}
			}
		}
	}
	return nil
}

// blindSpot says why the guard cannot tell whether the deletion reaches one of its targets.
// It is nil for a deletion that could not, whatever the cache lacks.
func (d *deletion) blindSpot(g *Guard) *Problem {
	if g.targets == nil {
		return nil
	}
	err := unknown(g.targets.Err())
	if err == nil {
		return nil
	}
	kind, found := g.TargetKind()
	couldReach := slices.ContainsFunc(d.Survey(g).Owners, func(owner objects.Kind) bool { return owner.GroupKind() == d.root.GroupKind() }) && g.mayReach(d.root)
	switch d.root.GroupKind() {
	case NamespaceKind.GroupKind():
		couldReach = couldReach || (kind.Namespaced || !found) && g.namespaces.Matches(labels.Set(d.root.Labels))
	case CRDKind.GroupKind():
		couldReach = couldReach || kind.CRD() == d.root.Name || !found && strings.HasSuffix(d.root.Name, "."+g.Spec.Targets.APIGroup)
	}
	if !couldReach || errors.Is(err, objects.ErrNotStored) {
		return nil
	}
	return new(sourceProblem(g.targets.Source, "the targets", err))
}
