package ownership

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

type detachment struct{ decide.Flow }

// Detach removes the object, and leaves standing what it built and the objects that it owns.
func Detach(ctx context.Context, f decide.Flow) error {
	// A chain without Inventories builds nothing, so it could not protect what a live object stands for.
	f, found := choose(f, fleet.ChainState.MayOwn, func(s fleet.ChainState) bool { return s.MayTakeRequests() && f.Object.DeletionTimestamp != nil })
	if !found {
		return screen.Suggest(f.Holdfast("explain", f.Ref()), "no chain has built anything for %s that it could be detached from; to see what holds it:", f.Title())
	}
	d := detachment{f}
	if err := d.refuse(ctx); err != nil {
		return microerror.Mask(err)
	}
	d.preview(ctx)
	asked, err := d.Confirm(ctx, "Detach and delete this object?")
	if err != nil {
		return microerror.Mask(err)
	}

	submission := decide.Submission{Action: v1alpha1.ActionDetach, Request: asked, Replaces: v1alpha1.ActionAdopt, Done: d.isLetGo, Stands: func(obj *kube.Object) string {
		if obj.DeletionTimestamp != nil {
			return "the object is terminating and would be torn down without it"
		}
		return ""
	}}
	if d.Object.DeletionTimestamp != nil {
		err = d.detachTerminating(ctx, submission)
	} else {
		err = d.detachLive(ctx, submission)
	}
	if err == nil {
		d.Page.In(screen.Green).Say("%s is detached and deleted. Its infrastructure stays.", d.Title())
	}
	return microerror.Mask(err)
}

// refuse lets a terminating object wait for a paused or absent operator: its request has to be there first.
func (d detachment) refuse(ctx context.Context) error {
	check := refuseUnheard
	if d.Object.DeletionTimestamp != nil {
		check = refuseOlder
	}
	if err := check(d.Flow); err != nil {
		return microerror.Mask(err)
	}
	if err := d.deleteOrphaning(ctx, client.Preconditions{UID: &d.Object.UID}, client.DryRunAll); err != nil {
		return fmt.Errorf("%s could not be deleted, so nothing was changed: %w", d.Title(), err)
	}
	return nil
}

func (d detachment) preview(ctx context.Context) {
	p := d.Page
	p.In(screen.Bold).Say("Detaching %s", d.Title())
	p.Blank()
	answer, err := d.Plan(ctx, nil)
	showPlan(d.Flow, answer, err, "This would stay, with nothing to look after it:", "What would stay", decide.Verbs{Deletes: "leave", Blockers: "in place", Keeps: "leave"})
	p.Blank()

	if d.Object.DeletionTimestamp == nil {
		p.Say("The object is deleted once the operator has let go of it. The objects that it owns stay, without their ownerReference to it.")
	} else {
		p.Say("The object is already terminating. What its teardown deletes before the operator sees this request does not come back. " +
			"The objects that it owns stay, unless they are terminating too, or their namespace is.")
	}
	others := slices.DeleteFunc(slices.Clone(d.Object.Finalizers), func(name string) bool {
		return d.State.Removes(name) || name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
	})
	if len(others) > 0 {
		p.In(screen.Red).Say("It also has the finalizers of other controllers: %s. They still do their own cleanup, which this preview cannot see.", prose.Some(others))
	}
	for _, obstacle := range d.Obstacles() {
		p.In(screen.Yellow).Say("%s The request would stay on the object, and the operator heeds it before any step once that is put right.", obstacle)
	}
}

// isLetGo is true once deleting the object can set off no teardown.
func (d detachment) isLetGo(obj *kube.Object) bool {
	if obj.DeletionTimestamp != nil {
		// The finalizer of another operator's chain may have any name, but it goes with the status.
		return !d.State.HasFinalizer(obj) && (d.State.Known() || !d.State.HasTouched(obj))
	}
	return !d.State.HasFinalizer(obj) && d.State.IsHeldWith(obj, chain.CodeDetached)
}

func (d detachment) detachLive(ctx context.Context, submission decide.Submission) error {
	if err := d.Submit(ctx, submission); err != nil {
		d.Page.Say("This command has not deleted the object.")
		return microerror.Mask(err)
	}
	ctx = context.WithoutCancel(ctx)
	err := retry.RetryOnConflict(session.Conflicts, func() error {
		obj, err := d.Reread(ctx, d.Object)
		if err != nil || obj == nil {
			return microerror.Mask(err)
		}
		if !d.isLetGo(obj) {
			return errors.New("it has changed again, and deleting it might now tear something down")
		}
		// The version keeps a finalizer from coming back between this look and the delete.
		return d.deleteOrphaning(ctx, client.Preconditions{UID: &obj.UID, ResourceVersion: &obj.ResourceVersion})
	})
	if err != nil {
		return screen.Suggest(d.Holdfast("explain", d.Ref()), "%s was detached, but not deleted (%v); run the command again, or see where it stands:", d.Title(), err)
	}
	return nil
}

// detachTerminating changes the propagation policy first, since the object goes as soon as the operator
// lets it, and the garbage collector would then delete what it owns.
func (d detachment) detachTerminating(ctx context.Context, submission decide.Submission) error {
	if err := d.deleteOrphaning(context.WithoutCancel(ctx), client.Preconditions{UID: &d.Object.UID}); err != nil {
		return fmt.Errorf("the objects that it owns could not be kept, so no request was made: %w", err)
	}
	err := d.Submit(ctx, submission)
	if err != nil {
		d.Page.Say("The object was not seen to be detached. The objects that it owned no longer go with it.")
	}
	return microerror.Mask(err)
}

func (d detachment) deleteOrphaning(ctx context.Context, options ...client.DeleteOption) error {
	err := d.Client.Delete(ctx, d.Object.DeepCopy(), append(options, client.PropagationPolicy(metav1.DeletePropagationOrphan))...)
	return microerror.Mask(client.IgnoreNotFound(err))
}
