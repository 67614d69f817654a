package guard

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// JudgeUpdate returns every objection to a user's change of an object.
func (e *Engine) JudgeUpdate(old, updated *objects.Object, user string) (objections []Objection) {
	removed := slices.DeleteFunc(finalizersOf(old), func(name string) bool { return slices.Contains(finalizersOf(updated), name) })
	for _, g := range e.inForce() {
		if g.selects(old) {
			objections = append(objections, g.judgeFinalizers(old, removed, user)...)
			if !g.selector.Matches(labels.Set(updated.Labels)) {
				objections = append(objections, e.judgeLeaving(Objection{Guard: g, Target: old, Act: "this change of its labels would end that"}, user)...)
			}
		}
		if old.GroupKind() == NamespaceKind.GroupKind() {
			objections = append(objections, e.judgeNamespaceLabels(g, old, updated, user)...)
		}
	}
	return append(objections, e.judgeGuardChange(old, updated, user)...)
}

// finalizersOf includes those that a Namespace has in its spec.
func finalizersOf(obj *objects.Object) []string {
	all := slices.Clone(obj.Finalizers)
	var namespace corev1.Namespace
	if obj.GroupKind() == NamespaceKind.GroupKind() && obj.Into(&namespace) == nil {
		for _, name := range namespace.Spec.Finalizers {
			all = append(all, string(name))
		}
	}
	return all
}

// lockedFor reports whether a user may not remove a finalizer.
func (g *Guard) lockedFor(finalizer, user string) bool {
	return slices.ContainsFunc(g.Spec.LockedFinalizers, func(lock v1alpha1.LockedFinalizer) bool {
		return lock.Name == finalizer && !slices.Contains(lock.Allow, user)
	})
}

func (g *Guard) judgeFinalizers(target *objects.Object, removed []string, user string) (objections []Objection) {
	for _, finalizer := range removed {
		o := Objection{Guard: g, Target: target, Act: "this change would remove its finalizer " + finalizer, Locked: finalizer}
		// On a live target the guard's own finalizer comes back, and no delete is accepted without it.
		isOwn := finalizer == g.Finalizer() && g.Holds() && target.IsTerminating()
		if isOwn {
			o.Users = g.usersOf(target)
		}
		if g.lockedFor(finalizer, user) || len(o.Users) > 0 || isOwn && g.usersProblem() != nil {
			objections = append(objections, o)
		}
	}
	return objections
}

// judgeLeaving judges a change after which an object is no longer a target, and so free to be deleted.
func (e *Engine) judgeLeaving(o Objection, user string) []Objection {
	g, target := o.Guard, o.Target
	hasLock := slices.ContainsFunc(finalizersOf(target), func(finalizer string) bool { return g.lockedFor(finalizer, user) })
	if g.Spec.Approval != nil && !target.IsTerminating() || hasLock {
		if o.Unapproved = checkApproval(g.DeletionGuard, target, "", user, e.Clock.Now()); o.Unapproved != nil {
			return []Objection{o}
		}
	}
	if target.IsTerminating() && !g.Holds() {
		return nil
	}
	if o.Users = g.usersOf(target); len(o.Users) == 0 {
		if o.Unknown = g.usersProblem(); o.Unknown == nil {
			return nil
		}
	}
	return []Objection{o}
}

func (e *Engine) judgeNamespaceLabels(g *Guard, old, updated *objects.Object, user string) (objections []Objection) {
	kind, found := g.TargetKind()
	if g.targets == nil || found && !kind.Namespaced || e.isExempt(old) || !g.namespaces.Matches(labels.Set(old.Labels)) || g.namespaces.Matches(labels.Set(updated.Labels)) {
		return nil
	}
	act := fmt.Sprintf("this change of the labels of %s would end that", old.Ref())
	if err := unknown(g.targets.Err()); err != nil {
		return []Objection{{Guard: g, Act: act, Unknown: new(sourceProblem(g.targets.Source, "the targets", err))}}
	}
	for _, obj := range slices.SortedFunc(slices.Values(g.targets.Source.In(old.Name)), objects.Compare) {
		// The request's labels say that the namespace is covered, whatever the cache has of it.
		if g.targets.Get(obj.Key()).Matches {
			objections = append(objections, e.judgeLeaving(Objection{Guard: g, Target: obj, Act: act, cached: true}, user)...)
		}
	}
	return objections
}
