package guard

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/internal/guard/expression"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// This file is how a guard protects itself: deleting it would otherwise be the way around it.

// judgeGuardRemoval judges the delete of a guard, or of the CRD of all guards.
func (e *Engine) judgeGuardRemoval(obj *objects.Object, user string) (objections []Objection) {
	if obj.GroupKind() == OwnKind.GroupKind() {
		return e.judgeOwn(obj, "", user)
	}
	if obj.GroupKind() == CRDKind.GroupKind() && obj.Name == OwnKind.CRD() {
		for _, g := range e.inForce() {
			if stored := e.definitions.Get(types.NamespacedName{Name: g.Name}); stored != nil {
				objections = append(objections, e.judgeOwn(stored, "deleting "+obj.Ref().String()+" would take it along", user)...)
			}
		}
	}
	return objections
}

func (e *Engine) judgeGuardChange(old, updated *objects.Object, user string) []Objection {
	var before, after v1alpha1.DeletionGuard
	if old.GroupKind() != OwnKind.GroupKind() || old.Into(&before) != nil || updated.Into(&after) != nil {
		return nil
	}
	if how := weakening(before.Spec, after.Spec); how != "" {
		return e.judgeOwn(old, "this change "+how, user)
	}
	return nil
}

// judgeOwn goes by the guard as it is stored. One that has never been in force, as with a typing mistake, is free to go.
func (e *Engine) judgeOwn(stored *objects.Object, act, user string) []Objection {
	known := e.Find(stored.UID)
	g := &Guard{DeletionGuard: &v1alpha1.DeletionGuard{}}
	if known == nil || stored.IsTerminating() || stored.Into(g.DeletionGuard) != nil || g.Status.EnforcedBy == "" || !g.Enforces() {
		return nil
	}
	g.compiled = known.compiled
	if missing := checkApproval(g.DeletionGuard, stored, v1alpha1.GuardApprovalSubject(stored), user, e.Clock.Now()); missing != nil {
		return []Objection{{Guard: g, Target: stored, Act: act, Unapproved: missing}}
	}
	return nil
}

// weakening says how a change could let something through that was refused, or is "".
// An expression that differs counts, unless the old one did not compile and so refused everything.
func weakening(old, updated v1alpha1.DeletionGuardSpec) string {
	switch from, to := old.Targets, updated.Targets; {
	case updated.Enforcement == v1alpha1.EnforcementWarn:
		return "turns its enforcement off"
	case narrows(from.Selector, to.Selector), narrows(from.NamespaceSelector, to.NamespaceSelector):
		return "narrows a selector"
	case to.Condition != "" && (to.Condition != from.Condition || to.Version != from.Version) && (from.Condition == "" || compiles(expression.NewCondition, from.Condition)):
		return "alters its condition"
	case old.Approval != nil && (updated.Approval == nil || relaxes(old.Approval, updated.Approval)):
		return "relaxes its approval"
	case len(old.UsedBy) > 0 && old.WhileUsed != v1alpha1.WhileUsedHold && updated.WhileUsed == v1alpha1.WhileUsedHold:
		return "accepts the delete of a used target"
	}
	for _, user := range old.UsedBy {
		if !slices.Contains(updated.UsedBy, user) && compiles(expression.NewNames, user.Names) {
			return "removes or alters its users of kind " + user.Kind
		}
	}
	for _, lock := range old.LockedFinalizers {
		if !slices.ContainsFunc(updated.LockedFinalizers, func(now v1alpha1.LockedFinalizer) bool {
			return now.Name == lock.Name && !slices.ContainsFunc(now.Allow, func(user string) bool { return !slices.Contains(lock.Allow, user) })
		}) {
			return "lets others remove finalizer " + lock.Name
		}
	}
	return ""
}

func compiles[T any](compile func(string) (T, error), text string) bool {
	_, err := compile(text)
	return err == nil
}

// narrows reports whether a selector has gained a requirement.
func narrows(old, updated *metav1.LabelSelector) bool {
	if updated == nil {
		return false
	}
	var had []metav1.LabelSelectorRequirement
	if old != nil {
		had = Requirements(*old)
	}
	return slices.ContainsFunc(Requirements(*updated), func(r metav1.LabelSelectorRequirement) bool {
		return !slices.ContainsFunc(had, func(earlier metav1.LabelSelectorRequirement) bool { return equality.Semantic.DeepEqual(earlier, r) })
	})
}

func relaxes(old, updated *v1alpha1.GuardApproval) bool {
	return old.SecondPerson && !updated.SecondPerson || updated.DelayOrZero() < old.DelayOrZero() || updated.Validity() > old.Validity()
}
