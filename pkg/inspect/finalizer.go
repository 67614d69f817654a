package inspect

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/finalizers"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// inspectFinalizers looks at all that holds an object besides chains and guards. names are the finalizers that those do not account for.
func (w *walk) inspectFinalizers(ctx context.Context, n *Node, obj *kube.Object, names []string) {
	for _, name := range names {
		if !slices.ContainsFunc(n.Finalizers, func(f *Finalizer) bool { return f.Name == name }) {
			n.Finalizers = append(n.Finalizers, &Finalizer{Name: name, SetBy: kube.Manager(obj, "f:finalizers", "v:"+strconv.Quote(name))})
		}
	}
	if n.State != StateTerminating {
		if w.atRoot() && len(n.Guards) == 0 {
			w.inspectLeftover(ctx, n, obj)
		}
		return
	}

	kind := kube.GroupKind(n.Ref)
	isUnknown := func(name string) bool { _, known := finalizers.InMetadata(kind, name); return !known }
	// Any controller may wait for what its object owns, but only the search for
	// the object that was asked about is worth its requests.
	_, searched := w.contents[obj.Namespace]
	if slices.ContainsFunc(names, isUnknown) && !slices.Contains(names, metav1.FinalizerDeleteDependents) && (w.atRoot() || searched) {
		terminating := w.owned(ctx, obj, obj.Namespace, func(dependent *kube.Object, _ metav1.OwnerReference) bool { return dependent.DeletionTimestamp != nil })
		n.Dependents = w.withoutCycleCheck(func() Blockers { return w.descend(ctx, terminating, nil) })
	}
	if len(names) > 0 {
		w.readErrors(ctx, n, obj)
	}
	for _, f := range n.Finalizers {
		if guard, isGuards := strings.CutPrefix(f.Name, v1alpha1.GuardFinalizerPrefix); isGuards {
			w.found(n, w.guardFinalizer(ctx, n, guard))
		} else if rule, known := finalizers.InMetadata(kind, f.Name); known {
			w.inspectKnown(ctx, n, obj, f, rule)
		} else {
			w.inspectForeign(ctx, n, obj, f)
		}
	}
	if len(obj.Finalizers) > 0 {
		w.checkFinalizerRemoval(ctx, n, obj)
	}

	switch {
	case kind == namespaceKind:
		w.inspectNamespace(ctx, n, obj)
	case awaitsNode(obj):
		w.inspectPod(ctx, n, obj)
	case len(obj.Finalizers) == 0:
		w.found(n, w.heldByNothing(n))
	}
}

// inspectKnown follows a finalizer that has a row in the table.
func (w *walk) inspectKnown(ctx context.Context, n *Node, obj *kube.Object, f *Finalizer, rule finalizers.Rule) {
	f.WaitsFor = rule.WaitsFor
	var explained bool
	switch {
	case rule.Find != nil:
		explained = w.followUsers(ctx, n, obj, f, rule)
	case f.Name == metav1.FinalizerDeleteDependents:
		explained = w.followBlocking(ctx, obj, f)
	case f.Name == metav1.FinalizerOrphanDependents:
		explained = w.followOrphans(ctx, obj, f)
	case rule.On == crdKind:
		explained = w.followInstances(ctx, n, f)
	}
	if !explained {
		w.awaitController(ctx, n, obj, f, rule)
	}
}

// followUsers reports whether the objects that a rule finds account for the wait.
func (w *walk) followUsers(ctx context.Context, n *Node, obj *kube.Object, f *Finalizer, rule finalizers.Rule) bool {
	refs, err := rule.Find(ctx, w.Cluster, obj)
	if err != nil && !errors.Is(err, kube.ErrNotServed) && !isGone(err) {
		w.limit("What %s waits for could not be looked up: %s", f.Name, prose.Sentence(err.Error()))
		w.found(n, newCause(cause.Unreadable, likely, "someone with more rights", "Finalizer %s of %s waits for %s.", f.Name, w.Name(n.Ref), rule.WaitsFor).by(f, rule))
		return true
	}
	f.Blockers = w.follow(ctx, refs, len(refs))
	var staying []string
	c := Cause{}
	for _, user := range f.Blockers.Items {
		if user.State == StateGone || w.terminating[kube.Identity(user.Ref)] || user.State == StateNotFollowed {
			continue
		}
		if staying = append(staying, w.Name(user.Ref)); c.Related == nil {
			c = newCause(cause.InUse, likely, "the owner of "+w.Name(user.Ref), "").concerning(user.Ref)
		}
	}
	if len(staying) > 0 {
		c.Message = w.Name(n.Ref) + " is kept for " + prose.Some(staying) + "."
		// Several finalizers of a volume wait for one claim.
		w.found(n, c.by(f, rule).about(c.Related.Kind))
	}
	return slices.ContainsFunc(f.Blockers.Items, func(user *Node) bool { return user.State != StateGone })
}

// awaitController is the cause if only a known finalizer's controller has yet to act.
func (w *walk) awaitController(ctx context.Context, n *Node, obj *kube.Object, f *Finalizer, rule finalizers.Rule) {
	c := newCause(cause.ForeignFinalizer, likely, administrator+ifThisLasts, "Check that it runs, and read the log of %s.", rule.Program)
	if rule.BuiltIn {
		c = newCause(cause.Kubernetes, perhaps, administrator+ifThisLasts, "If it does not, read the log of %s.", rule.Program)
		f.Controller = w.controlPlaneSigns(ctx, rule.Program)
	} else {
		f.Controller = w.controllerSigns(ctx, obj, f)
	}
	c.Message = prose.Capital(rule.Controller) + " has yet to finish with " + w.Name(n.Ref) + ". " + c.Message
	if f.Controller != nil && f.Controller.Seems == seemsStopped {
		c.urgency, c.Who = likely, administrator
	}
	if c = c.by(f, rule); rule.Find != nil || rule.On.Empty() || rule.On == namespaceKind || rule.On == crdKind {
		c.Frees = "" // that advice is about blockers, and none was found
	}
	w.foundUnlessReported(n, c)
}

// inspectForeign can only go by evidence, since the finalizer's meaning is its controller's secret.
func (w *walk) inspectForeign(ctx context.Context, n *Node, obj *kube.Object, f *Finalizer) {
	c := newCause(cause.ForeignFinalizer, likely, "the owner of the controller behind "+f.Name,
		"That controller has not let %s go, and holdfast does not know what it waits for. Check that it runs, and read its log.", w.Name(n.Ref))
	if n.Dependents.Count > 0 || slices.ContainsFunc(n.Chains, func(c *Chain) bool { return c.Hold != nil }) {
		c.urgency, c.Who = perhaps, c.Who+ifThisLasts
	}
	if rule, known := finalizers.Named(f.Name); known && rule.BuiltIn {
		place := "a " + rule.On.Kind
		if rule.On == namespaceKind {
			place += "'s spec"
		}
		c = newCause(cause.ForeignFinalizer, likely, "whoever put "+f.Name+" on "+w.Name(n.Ref),
			"Kubernetes removes that finalizer only from %s. Unless another controller uses the same name, nothing will remove it here.", place)
	} else {
		f.Controller = w.controllerSigns(ctx, obj, f)
	}
	w.foundUnlessReported(n, c.by(f, finalizers.Rule{Forcing: finalizers.UnknownForcing}))
}

// foundUnlessReported puts an error that the object reports about its deletion ahead of a cause that only names the controller.
func (w *walk) foundUnlessReported(n *Node, c Cause) {
	if i := slices.IndexFunc(n.Errors, func(e ReportedError) bool { return e.DuringDeletion }); i >= 0 {
		reported := newCause(cause.ReportedError, likely, "the owner of "+w.Name(n.Ref), "It reports %s", prose.Sentence(n.Errors[i].String()))
		reported.Frees = "Put that right. Controllers usually try again by themselves."
		// With several finalizers, nothing says whose error it is.
		if len(n.Finalizers) == 1 {
			reported.Finalizer, reported.Forcing = c.Finalizer, c.Forcing
		}
		w.found(n, reported.about(n.Errors[i].String()))
		c.Minor = true
	}
	w.found(n, c)
}

func (w *walk) heldByNothing(n *Node) Cause {
	c := newCause(cause.GracePeriod, perhaps, administrator+ifThisLasts, "No finalizer holds %s, so it should be about to go.", w.Name(n.Ref))
	c.Frees = "If it stays, delete it again."
	return c
}

// accountsFor reports whether some blocker has a reason of its own to stay.
func accountsFor(b Blockers) bool {
	return slices.ContainsFunc(b.Items, func(n *Node) bool { return n.State != StateLive || len(n.Guards) > 0 || n.urgency >= likely })
}
