package inspect

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/guards"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// guardView is what the guards' statuses say. The operator writes those, so they can be out of date.
type guardView struct {
	all   []v1alpha1.DeletionGuard
	waits map[types.UID][]guardWait
	err   error
}

type guardWait struct {
	guard string
	v1alpha1.GuardWait
}

// guards reads them once for a walk.
func (w *walk) guards(ctx context.Context) *guardView {
	if w.guardView == nil {
		w.guardView = &guardView{waits: map[types.UID][]guardWait{}}
		w.guardView.all, w.guardView.err = guards.List(ctx, w.Cluster)
		for _, g := range w.guardView.all {
			for _, wait := range g.Status.Waiting {
				w.guardView.waits[wait.UID] = append(w.guardView.waits[wait.UID], guardWait{g.Name, wait})
			}
		}
	}
	return w.guardView
}

// inspectGuards follows the waits that guards report for an object, and returns the finalizers that those do not account for.
func (w *walk) inspectGuards(ctx context.Context, n *Node, obj *kube.Object, finalizers []string) []string {
	for _, wait := range first(w, w.guards(ctx).waits[obj.UID], "guards") {
		g := &Guard{Name: wait.guard, Reason: string(wait.Reason), Users: w.follow(ctx, wait.Users, wait.UserCount)}
		n.Guards = append(n.Guards, g)
		finalizers = slices.DeleteFunc(finalizers, func(name string) bool { return name == v1alpha1.GuardFinalizerPrefix+g.Name })

		switch wait.Reason {
		case v1alpha1.WaitApprovalNeeded:
			w.found(n, newCause(cause.NeedsApproval, surely, "the owner of "+w.Name(n.Ref),
				"DeletionGuard %s refuses to let Kubernetes delete %s, which has no approval that counts now.", g.Name, w.Name(n.Ref)).about(g.Name))
		case v1alpha1.WaitCycle:
			// The walk finds a short cycle by itself.
			if !slices.ContainsFunc(w.causes, func(c Cause) bool { return c.Code == cause.Cycle }) {
				w.found(n, w.cycle(n))
			}
		default:
			for _, user := range g.Users.Items {
				if user.State == StateLive && len(user.Guards) == 0 {
					w.found(user, newCause(cause.LiveBlocker, likely, "the owner of "+w.Name(user.Ref),
						"It uses %s, so DeletionGuard %s keeps that. Delete it, or change it so that it no longer does.", w.Name(n.Ref), g.Name))
				}
			}
		}
	}
	return finalizers
}

// guardFinalizer is the cause behind a guard's finalizer for which no status has a wait.
func (w *walk) guardFinalizer(ctx context.Context, n *Node, name string) Cause {
	view := w.guards(ctx)
	i := slices.IndexFunc(view.all, func(g v1alpha1.DeletionGuard) bool { return g.Name == name })
	switch {
	case view.err != nil:
		return newCause(cause.Unreadable, likely, "someone who can read DeletionGuard "+name, "That guard keeps %s for its users, and its status names them.", w.Name(n.Ref))
	case i < 0:
		return newCause(cause.ForeignFinalizer, surely, administrator,
			"DeletionGuard %s was removed without its teardown, so nothing will remove its finalizer. Create it again, or give the finalizer up with holdfast abandon --finalizer.", name).about(name)
	case !guards.IsReady(view.all[i]):
		return newCause(cause.OperatorNotReady, surely, operators, "DeletionGuard %s keeps %s, and is not ready. Its Ready condition says why.", name, w.Name(n.Ref)).about(name)
	}
	return newCause(cause.NoReasonYet, perhaps, operators+ifThisLasts,
		"DeletionGuard %s keeps %s until its users have gone. Its status, which has room for 50 targets, does not list this one.", name, w.Name(n.Ref)).about(name)
}

// isGuardsRefusal reports whether a namespace's condition is about a refusal that a guard's status explains better.
func (w *walk) isGuardsRefusal(message string, blockers Blockers) bool {
	return strings.Contains(message, ".guard.holdfast.dev") && slices.ContainsFunc(blockers.Items, func(n *Node) bool { return len(n.Guards) > 0 || n.State == StateRepeated })
}
