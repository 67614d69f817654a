package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// What a guard's status has room for.
const (
	maxWaiting = 50
	maxUsers   = 5
	maxFailure = 200
)

// Survey is what the caches say of one guard: whether it can work, and what there is to do.
type Survey struct {
	Targets int
	// Problems keep the guard from being wholly in force. Those that need a person come first.
	Problems []Problem
	// Degraded is set if it blocks objects that only a person can free.
	Degraded *Problem
	// Owners are the kinds whose deletion has been seen to reach a target.
	Owners []objects.Kind

	// Hold lack the guard's finalizer, and Free no longer need it.
	Hold, Free []*objects.Object
	// Replay are the objects that a controller of Kubernetes has failed to delete, and that may go now.
	Replay       []*objects.Object
	Waiting      []v1alpha1.GuardWait
	WaitingCount int
}

// IsSettled reports whether the guard's rules can be told from the survey.
func (s *Survey) IsSettled() bool {
	return !slices.ContainsFunc(s.Problems, func(p Problem) bool { return p.Code == CodeSyncing || p.Code == CodeKindUnreadable })
}

// surveyor makes one guard's survey.
type surveyor struct {
	*Guard
	round
	survey *Survey
	// definition is the CRD of the targets, if they have one.
	definition *objects.Object
	// climbed are the objects whose owners have been looked at, for a target's sake or only for a user's.
	climbed map[types.UID]bool
	// emptying are the namespaces in which a refusal has stopped the namespace controller.
	emptying map[string]bool
}

func (e *Engine) survey(g *Guard, r round) *Survey {
	s := surveyor{Guard: g, round: r, survey: &Survey{Problems: slices.Clone(g.mistakes)}, climbed: map[types.UID]bool{}, emptying: map[string]bool{}}
	if g.targets == nil {
		return s.survey
	}
	// Read first: a list that is known to be complete is still so when it is read.
	s.check(g.targets.Source, "the targets", g.targets.Err())
	s.check(e.namespaces.Source, "the targets", e.namespaces.Err())
	for _, kind := range g.users {
		if kind.Projection != nil {
			s.check(kind.Source, "the users", kind.Err())
		}
	}
	s.findDefinition()
	isCertain := g.targets.Err() == nil && g.usersProblem() == nil

	var waiting []*objects.Object
	for _, entry := range g.targets.All() {
		if g.reaches(entry.Object) && s.visit(entry.Object) {
			waiting = append(waiting, entry.Object)
		}
	}
	if isCertain && g.DeletionTimestamp == nil {
		s.findFree()
	}
	s.findReplays()
	s.describe(waiting)
	s.findFailure()
	s.listOwners()

	for _, list := range [][]*objects.Object{s.survey.Hold, s.survey.Free, s.survey.Replay} {
		slices.SortFunc(list, objects.Compare)
	}
	slices.SortStableFunc(s.survey.Problems, func(a, b Problem) int { return cmp.Compare(rank(a), rank(b)) })
	return s.survey
}

func rank(p Problem) int { return slices.Index([]string{CodeKindNotFound, CodeSyncing}, p.Code) }

func (s *surveyor) check(source *objects.Source, part string, err error) {
	if err != nil {
		s.survey.Problems = append(s.survey.Problems, sourceProblem(source, part, err))
	}
}

// findDefinition watches the targets' CRD, because that too can have an owner.
func (s *surveyor) findDefinition() {
	kind, found := s.TargetKind()
	if !found || !strings.Contains(kind.Group, ".") {
		return
	}
	source := s.view.Source(objects.Spec{Kind: CRDKind.GroupVersionKind, Name: kind.CRD()})
	s.definition = source.Get(types.NamespacedName{Name: kind.CRD()})
	s.checkSynced(source, "the targets")
}

// checkSynced goes by the start of the round: if a source was still loading then, the owners above its objects have not been seen.
func (s *surveyor) checkSynced(source *objects.Source, part string) {
	if !s.synced[source] {
		s.check(source, part, unknown(cmp.Or(source.Err(), objects.ErrSyncing)))
	}
}

// visit reports whether a target is waiting.
func (s *surveyor) visit(target *objects.Object) bool {
	s.survey.Targets++
	users := s.named(target)
	if s.Spec.Approval != nil || len(s.users) > 0 {
		s.climb(target, true)
		for _, container := range []*objects.Object{s.engine.namespace(target.Namespace), s.definition} {
			if container != nil {
				s.climb(container, true)
			}
		}
	}
	if len(target.OwnerReferences) > 0 {
		for _, user := range users {
			s.climb(user.Object, false)
		}
	}
	if !s.Enforces() {
		return false
	}

	isUsed, isHeld := len(users) > 0 || s.mayBeUsed(target), slices.Contains(target.Finalizers, s.Finalizer())
	if target.IsTerminating() {
		return isUsed && isHeld
	}
	if isUsed && !isHeld && s.Holds() {
		s.survey.Hold = append(s.survey.Hold, target)
	}
	if s.Spec.Approval == nil && len(s.users) == 0 || !s.engine.isUnderWay(s.graph, target) {
		return s.cycles.next(target, users) != nil
	}

	switch {
	case len(s.users) == 0: // there is no order to keep, and so no need for the right to delete
	case s.engine.namespaces.Get(types.NamespacedName{Name: target.Namespace}).Matches:
		s.emptying[target.Namespace] = true
	case s.graph.isGarbage(target):
		s.offer(target)
	}
	return isUsed || s.lacksApproval(target)
}

func (s *surveyor) lacksApproval(target *objects.Object) bool {
	return s.Spec.Approval != nil && !target.IsTerminating() && checkApproval(s.DeletionGuard, target, "", "", s.engine.Clock.Now()) != nil
}

// climb makes sure that the kinds of an object's owners are watched, and so on upwards. A kind stays
// watched for as long as the spec is the same, so that its rule does not come and go with the targets.
func (s *surveyor) climb(obj *objects.Object, aboveTarget bool) {
	if len(obj.OwnerReferences) == 0 {
		return
	}
	if forTarget, seen := s.climbed[obj.UID]; seen && (forTarget || !aboveTarget) {
		return
	}
	s.climbed[obj.UID] = aboveTarget
	watched := s.userOwners
	if aboveTarget {
		watched = s.owners
	}
	for _, ref := range obj.OwnerReferences {
		if kind := kindOf(ref); watched[kind] == nil && unguardable(kind) == "" {
			watched[kind] = s.view.Source(objects.Spec{Kind: kind.WithVersion("")})
		}
		if owner, _ := s.graph.owner(obj, ref); owner != nil {
			s.climb(owner, aboveTarget)
		}
	}
}

// listOwners says nothing of the users' owners: where those are unknown, a user is taken to survive.
func (s *surveyor) listOwners() {
	for _, name := range slices.SortedFunc(maps.Keys(s.owners), func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) }) {
		source := s.owners[name]
		if kind, found := source.Kind(); found {
			s.survey.Owners = append(s.survey.Owners, kind)
		}
		s.checkSynced(source, "an owner of a target")
	}
}

func (s *surveyor) findFree() {
	for _, obj := range s.finalized.Naming(types.NamespacedName{Name: s.Finalizer()}) {
		if !s.MayHold(obj) || len(s.named(obj)) == 0 && !s.mayBeUsed(obj) {
			s.survey.Free = append(s.survey.Free, obj)
		}
	}
}

// findReplays takes every object of the kind, target or not: the namespace controller deletes
// a kind with one request, which ends at the first refusal and never tries the objects after it.
func (s *surveyor) findReplays() {
	for namespace := range s.emptying {
		for _, obj := range s.targets.Source.In(namespace) {
			s.offer(obj)
		}
	}
}

// offer replays an object's deletion if no guard would refuse it.
func (s *surveyor) offer(obj *objects.Object) {
	if obj.IsTerminating() {
		return
	}
	d := deletion{Engine: s.engine, reached: []*inspect.Reached{{Object: &obj.PartialObjectMetadata, Way: inspect.WayDirect, Policy: metav1.DeletePropagationBackground}}}
	for _, g := range s.engine.Guards() {
		if d.root = g.target(obj); d.root != nil && g.Enforces() && g.DeletionTimestamp == nil && len(d.direct(g)) > 0 {
			return
		}
	}
	s.survey.Replay = append(s.survey.Replay, obj)
}

// describe puts cycles first, since they are the waits that never end.
func (s *surveyor) describe(waiting []*objects.Object) {
	inCycle := map[types.UID]*objects.Object{}
	for _, target := range waiting {
		inCycle[target.UID] = s.cycles.next(target, s.named(target))
	}
	slices.SortFunc(waiting, func(a, b *objects.Object) int {
		switch aIn, bIn := inCycle[a.UID] != nil, inCycle[b.UID] != nil; {
		case aIn == bIn:
			return objects.Compare(a, b)
		case aIn:
			return -1
		}
		return 1
	})

	s.survey.WaitingCount = len(waiting)
	for _, target := range waiting[:min(len(waiting), maxWaiting)] {
		users := s.usersOf(target)
		wait := v1alpha1.GuardWait{Target: target.Ref(), UID: target.UID, Reason: v1alpha1.WaitUsed, UserCount: len(users)}
		if next := inCycle[target.UID]; next != nil {
			wait.Reason = v1alpha1.WaitCycle
			users = slices.DeleteFunc(users, func(u User) bool { return u.UID == next.UID })
			users = slices.Insert(users, 0, User{Object: next})
			s.degrade(CodeCycle, "%s is used by %s, which waits for it in turn, so neither can go; change one so that it no longer names the other", target.Ref(), next.Ref())
		} else if s.lacksApproval(target) {
			wait.Reason = v1alpha1.WaitApprovalNeeded
		}
		for _, user := range users[:min(len(users), maxUsers)] {
			ref := user.Ref()
			ref.Detail = clip(user.Failure)
			wait.Users = append(wait.Users, ref)
		}
		s.survey.Waiting = append(s.survey.Waiting, wait)
	}
}

// findFailure names the first object on which an expression fails.
func (s *surveyor) findFailure() {
	report := func(p *objects.Projection, field, effect string) {
		if failed := p.Failed(""); len(failed) > 0 {
			first := slices.MinFunc(failed, func(a, b objects.Entry) int { return objects.Compare(a.Object, b.Object) })
			s.degrade(CodeExpressionFailed, "%s fails on %s: %s. %s", field, hold.Summary([]hold.Ref{first.Ref()}, len(failed)), clip(first.Err.Error()), effect)
		}
	}
	for _, kind := range s.users {
		if kind.Projection != nil {
			report(kind.Projection, kind.field, "Such an object counts as a user of every target in its namespace")
		}
	}
	report(s.targets, "targets.condition", "Such an object counts as a target")
}

func (s *surveyor) degrade(code, format string, args ...any) {
	if s.survey.Degraded == nil {
		s.survey.Degraded = &Problem{code, fmt.Sprintf(format, args...)}
	}
}

// clip cuts an expression's error, which can quote a value of any length.
func clip(text string) string { return fmt.Sprintf("%.*s", maxFailure, text) }
