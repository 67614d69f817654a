// Package guarded approves the deletion of an object that a DeletionGuard protects.
package guarded

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/guards"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

var annotation = request.Annotation(v1alpha1.GuardChain, v1alpha1.ActionApprove)

// Protection is the guards that could ask for an approval on one object.
type Protection struct {
	Guards []v1alpha1.DeletionGuard
	// Unread is why the guards are not known. A tenant may well approve, and not list them.
	Unread error
}

// Find leaves out the guards that would never look at an approval.
func Find(ctx context.Context, f decide.Flow) Protection {
	over, err := guards.Over(ctx, f.Cluster, f.Object)
	return Protection{Unread: err, Guards: slices.DeleteFunc(over, func(g v1alpha1.DeletionGuard) bool {
		return g.UID != f.Object.UID && len(g.Spec.LockedFinalizers) == 0 && (g.Spec.Approval == nil || f.Object.DeletionTimestamp != nil)
	})}
}

// Approve stores the approval. Nothing is deleted by that, so there is no operator to wait for.
func Approve(ctx context.Context, f decide.Flow, p Protection) error {
	isGuard := f.Object.GroupVersionKind().GroupKind() == guards.Kind.GroupKind()
	if isGuard {
		f.Page.In(screen.Bold).Say("Approving the deletion of %s, or one change that weakens it", f.Title())
	} else {
		f.Page.In(screen.Bold).Say("Approving the deletion of %s", f.Title())
	}
	f.Page.Blank()
	if p.Unread != nil {
		f.Page.In(screen.Yellow).Say("The guards cannot be read, so what they ask for is not known: %v", p.Unread)
	}
	for _, g := range p.Guards {
		f.Page.Say("%s", describe(g, f.Object.UID))
	}
	if earlier, _ := request.Read(f.Object, v1alpha1.GuardChain, v1alpha1.ActionApprove); earlier != nil {
		f.Page.In(screen.Yellow).Say("This replaces the approval that %s gave %s ago, and any delay starts again.", earlier.Requester, screen.Age(earlier.Time.Time))
	}

	asked, err := f.Confirm(ctx, "Approve?")
	if err != nil {
		return microerror.Mask(err)
	}
	if isGuard {
		asked.Subject = v1alpha1.GuardApprovalSubject(f.Object)
	}
	err = f.Update(ctx, func(obj *kube.Object) error {
		metav1.SetMetaDataAnnotation(&obj.ObjectMeta, annotation, asked.Encode())
		return nil
	})
	if err != nil {
		return microerror.Mask(err)
	}

	var delay time.Duration
	for _, g := range p.Guards {
		delay = max(delay, g.Spec.Approval.DelayOrZero())
	}
	if delay > 0 {
		f.Page.In(screen.Green).Say("Approved, from %s. Nothing has been deleted. To take it back:", asked.Time.Add(delay).UTC().Format(time.RFC3339))
	} else {
		f.Page.In(screen.Green).Say("Approved. This command has deleted nothing. To take it back:")
	}
	f.Page.Indented().Command(f.Holdfast("approve", f.Ref(), "--revoke"))
	return nil
}

func describe(g v1alpha1.DeletionGuard, uid types.UID) string {
	rule := g.Spec.Approval
	text := fmt.Sprintf("For DeletionGuard %s, it counts for %s", g.Name, rule.Validity())
	if rule.DelayOrZero() > 0 {
		text += fmt.Sprintf(", after a delay of %s", rule.DelayOrZero())
	}
	if rule != nil && rule.SecondPerson {
		text += ", and only for someone else's request"
	}
	text += "."
	if len(g.Spec.UsedBy) > 0 && g.UID != uid {
		text += " The object's users must still go first."
	}
	if slices.ContainsFunc(g.Status.Waiting, func(w v1alpha1.GuardWait) bool { return w.UID == uid && w.Reason == v1alpha1.WaitApprovalNeeded }) {
		text += " Kubernetes is already trying to delete the object, and will then succeed."
	}
	if !guards.IsReady(g) {
		text += " That guard is not ready."
	}
	return text
}

// Revoke takes the approval back.
func Revoke(ctx context.Context, f decide.Flow) error {
	return microerror.Mask(f.Update(ctx, func(obj *kube.Object) error {
		if obj.DeletionTimestamp != nil {
			return fmt.Errorf("too late: the deletion of %s has been accepted, and Kubernetes cannot take that back", f.Title())
		}
		delete(obj.Annotations, annotation)
		return nil
	}))
}

// HasApproval reports whether the object, as it was shown, has one for a guard.
func HasApproval(f decide.Flow) bool { return f.Object.Annotations[annotation] != "" }
