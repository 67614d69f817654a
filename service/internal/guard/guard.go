// Package guard knows the DeletionGuards that a deployment enforces, and judges deletions by them.
// It runs on every replica, from caches. It writes nothing: that is left to the guard chain's steps.
package guard

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/internal/guard/expression"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// The kinds that have a part of their own in a deletion.
var (
	NamespaceKind = objects.Kind{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}, Resource: "namespaces"}
	PodKind       = objects.Kind{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Pod"}, Resource: "pods", Namespaced: true}
	CRDKind       = objects.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}, Resource: "customresourcedefinitions"}
	OwnKind       = objects.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("DeletionGuard"), Resource: "deletionguards"}
)

// Guard is one version of a DeletionGuard, with the caches that its spec needs.
type Guard struct {
	*v1alpha1.DeletionGuard
	*compiled
}

// compiled lasts for one generation of a guard.
type compiled struct {
	engine *Engine
	view   *objects.View
	// Selector has the namespace selector folded in if the targets are Namespaces.
	Selector, NamespaceSelector metav1.LabelSelector
	selector, namespaces        labels.Selector
	// matches is nil, as is targets, if the guard cannot select anything.
	matches objects.Evaluate
	targets *objects.Projection
	// finalized finds the objects of the targets' kind by their finalizers.
	finalized *objects.Projection
	users     []userKind
	// mistakes are the faults of the spec itself.
	mistakes []Problem
	// owners are the kinds above the targets, and userOwners those above their users. Only a survey uses them.
	owners, userOwners map[schema.GroupKind]*objects.Source
}

// userKind is one entry of usedBy. Without a projection, its expression did not compile.
type userKind struct {
	*objects.Projection
	field    string
	evaluate objects.Evaluate
}

func (e *Engine) compile(spec v1alpha1.DeletionGuardSpec) *compiled {
	c := &compiled{engine: e, view: e.cache.NewView(), owners: map[schema.GroupKind]*objects.Source{}, userOwners: map[schema.GroupKind]*objects.Source{}}
	if why := unguardable(spec.Targets.GroupKind()); why != "" {
		c.mistake(CodeKindNotGuardable, "Kind %s cannot be guarded: %s", spec.Targets.GroupKind(), why)
		return c
	}
	if err := c.readSelectors(spec.Targets); err != nil {
		c.mistake(CodeSelectorInvalid, "%v", err)
		return c
	}
	c.watchTargets(spec.Targets)
	for i, user := range spec.UsedBy {
		c.watchUsers(fmt.Sprintf("usedBy[%d].names", i), user)
	}
	return c
}

func (c *compiled) mistake(code, format string, args ...any) {
	c.mistakes = append(c.mistakes, Problem{code, fmt.Sprintf(format, args...)})
}

func unguardable(kind schema.GroupKind) string {
	switch {
	case kind.Group == "admissionregistration.k8s.io":
		return "the API server shows no webhook the requests for it"
	case kind.Group == coordinationv1.GroupName:
		return "Leases must stay usable while holdfast is down"
	case kind == OwnKind.GroupKind():
		return "each guard already protects itself"
	}
	return ""
}

func (c *compiled) readSelectors(t v1alpha1.GuardTargets) (err error) {
	if t.Selector != nil {
		c.Selector = *t.Selector.DeepCopy()
	}
	if t.NamespaceSelector != nil {
		c.NamespaceSelector = *t.NamespaceSelector
	}
	if c.namespaces, err = metav1.LabelSelectorAsSelector(&c.NamespaceSelector); err != nil {
		return fmt.Errorf("targets.namespaceSelector: %w", err)
	}
	if t.GroupKind() == NamespaceKind.GroupKind() {
		c.Selector.MatchExpressions = append(c.Selector.MatchExpressions, Requirements(c.NamespaceSelector)...)
	}
	if c.selector, err = metav1.LabelSelectorAsSelector(&c.Selector); err != nil {
		return fmt.Errorf("targets.selector: %w", err)
	}
	return nil
}

func (c *compiled) watchTargets(t v1alpha1.GuardTargets) {
	var condition *expression.Condition
	if t.Condition != "" {
		// A condition that does not compile leaves nothing out, since it cannot say that an object is no target.
		if parsed, err := expression.NewCondition(t.Condition); err != nil {
			c.mistake(CodeExpressionInvalid, "targets.condition does not compile: %v", err)
		} else {
			condition = &parsed
		}
	}
	selector := c.selector
	c.matches = func(obj *objects.Object, content func() (map[string]any, error)) (result objects.Result) {
		if result.Matches = selector.Matches(labels.Set(obj.Labels)); result.Matches && condition != nil {
			whole, err := content()
			if err == nil {
				result.Matches, err = condition.Holds(whole)
			}
			result.Matches, result.Err = result.Matches || err != nil, err
		}
		return result
	}
	spec := objects.Spec{Kind: t.GroupKind().WithVersion(t.Version), Whole: condition != nil}
	c.targets = c.view.Project(spec, fmt.Sprintf("targets %q %q", selector, t.Condition), c.matches)
	c.finalized = c.view.Project(spec, "finalizers", guardFinalizers)
}

func (c *compiled) watchUsers(field string, user v1alpha1.GuardUser) {
	names, err := expression.NewNames(user.Names)
	if err != nil {
		c.mistake(CodeExpressionInvalid, "%s does not compile: %v", field, err)
		c.users = append(c.users, userKind{field: field})
		return
	}
	evaluate := func(obj *objects.Object, content func() (map[string]any, error)) (result objects.Result) {
		whole, err := content()
		if result.Err = err; err == nil {
			result.Names, result.Err = names.Of(whole, obj.Namespace)
		}
		return result
	}
	spec := objects.Spec{Kind: user.GroupKind().WithVersion(user.Version), Whole: true}
	c.users = append(c.users, userKind{c.view.Project(spec, "names "+user.Names, evaluate), field, evaluate})
}

// Enforces is false for a guard that only warns.
func (g *Guard) Enforces() bool { return g.Spec.Enforcement != v1alpha1.EnforcementWarn }

// Holds reports whether the guard keeps its used targets with a finalizer.
func (g *Guard) Holds() bool {
	return g.Enforces() && g.Spec.WhileUsed == v1alpha1.WhileUsedHold && len(g.Spec.UsedBy) > 0
}

// TargetKind is false while the API server does not have it.
func (c *compiled) TargetKind() (objects.Kind, bool) {
	if c.targets == nil {
		return objects.Kind{}, false
	}
	return c.targets.Source.Kind()
}

// UserKinds are those that the API server has.
func (c *compiled) UserKinds() (kinds []objects.Kind) {
	for _, user := range c.users {
		if user.Projection == nil {
			continue
		}
		if kind, found := user.Source.Kind(); found {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// selects judges an object that need not be in the cache.
func (g *Guard) selects(obj *objects.Object) bool {
	if g.matches == nil || obj.GroupKind() != g.Spec.Targets.GroupKind() || !g.mayReach(obj) {
		return false
	}
	// Another rule has brought the object in another version. The guard's own rule brings the same request in the right one.
	if kind, found := g.TargetKind(); found && g.Spec.Targets.Condition != "" && obj.GroupVersionKind() != kind.GroupVersionKind {
		return false
	}
	return g.matches(obj, obj.Content).Matches
}

// target returns the cached version of an object, if that is one of the guard's targets.
func (g *Guard) target(obj metav1.Object) *objects.Object {
	if g.targets == nil {
		return nil
	}
	entry := g.targets.Get(types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()})
	if !entry.Matches || entry.UID != obj.GetUID() || !g.reaches(entry.Object) {
		return nil
	}
	return entry.Object
}

// MayHold reports whether an object keeps the guard's finalizer while it is used. One whose
// delete was accepted under Hold does so even if the guard has since been changed to Refuse.
func (g *Guard) MayHold(obj *objects.Object) bool {
	return g.target(obj) != nil && (g.Holds() || obj.IsTerminating() && g.Enforces() && len(g.users) > 0)
}

// reaches reports whether a cached object is in a namespace that the guard covers. It may have outlived that namespace.
func (g *Guard) reaches(obj *objects.Object) bool {
	return g.mayReach(obj) && (obj.Namespace == "" || g.namespaces.Empty() || g.engine.namespace(obj.Namespace) != nil || g.engine.namespaces.Err() != nil)
}

// mayReach is reaches for the object of a request, whose namespace may be too new for the cache.
func (g *Guard) mayReach(obj *objects.Object) bool {
	if g.engine.isExempt(obj) {
		return false
	}
	if obj.Namespace == "" || g.namespaces.Empty() {
		return true
	}
	namespace := g.engine.namespace(obj.Namespace)
	return namespace == nil || g.namespaces.Matches(labels.Set(namespace.Labels))
}

// Requirements says in expressions alone what a selector says, in a fixed order.
func Requirements(selector metav1.LabelSelector) (all []metav1.LabelSelectorRequirement) {
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{selector.MatchLabels[key]}})
	}
	return append(all, selector.MatchExpressions...)
}

// unknown drops the one error that leaves no doubt: a kind that does not exist has no objects.
func unknown(err error) error {
	if errors.Is(err, objects.ErrKindMissing) {
		return nil
	}
	return err
}
