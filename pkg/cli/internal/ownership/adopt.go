package ownership

import (
	"context"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// Adopt makes the object the owner of what it names.
func Adopt(ctx context.Context, f decide.Flow) error {
	f, found := choose(f, func(s fleet.ChainState) bool { return s.MayOwn() && s.AwaitsAdoption(f.Object) }, fleet.ChainState.MayOwn)
	if !found {
		return screen.Suggest(f.Holdfast("explain", f.Ref()), "no chain builds anything for %s that it could adopt; to see what holds it:", f.Title())
	}
	if _, moving := f.Object.Annotations[request.MoveAnnotation]; moving {
		return screen.Suggest(f.Holdfast("explain", f.Ref()), "clusterctl is moving %s away, so adopt in the other management cluster; if the move was called off, see:", f.Title())
	}
	if err := refuseUnheard(f); err != nil {
		return microerror.Mask(err)
	}
	present, err := presentOwner(ctx, f)
	if err != nil {
		return microerror.Mask(err)
	}

	f.Page.In(screen.Bold).Say("Adopting with %s", f.Title())
	f.Page.Blank()
	f.Page.Say("%s", prose.Sentence(present))
	warnOfOwner(ctx, f)
	f.Page.Blank()
	answer, err := f.Plan(ctx, &v1alpha1.PlanAssumptions{Adopted: true})
	if err == nil && !answer.Assumed {
		f.Unconfirmed()
		f.Identifiers()
	} else {
		showPlan(f, withoutAbandoned(answer), err, "It would then own these, and deleting it would do this to them:", "What it would then own, and destroy when it is deleted,", destroys)
	}
	if f.Object.DeletionTimestamp != nil {
		f.Page.In(screen.Red).Say("The object is being deleted, so that teardown starts at once.")
	}

	asked, err := f.Confirm(ctx, "Make this object the owner?")
	if err != nil {
		return microerror.Mask(err)
	}
	err = f.Submit(ctx, decide.Submission{Action: v1alpha1.ActionAdopt, Request: asked, Replaces: v1alpha1.ActionDetach, Done: func(obj *kube.Object) bool {
		status, _ := chain.ReadStatus(obj, f.State.Name) // a damaged one names no Inventory
		isTornDown := obj.DeletionTimestamp != nil && !f.State.HasTouched(obj)
		// The operator removes the request once the owner mark is written.
		return f.State.Request(obj, v1alpha1.ActionAdopt) == nil && !f.State.AwaitsAdoption(obj) && (status.Inventory != "" || isTornDown)
	}})
	if err == nil {
		f.Page.In(screen.Green).Say("%s is now the owner.", f.Title())
	}
	return microerror.Mask(err)
}

// presentOwner returns a sentence on who owns the things now, or refuses if that is the object itself.
func presentOwner(ctx context.Context, f decide.Flow) (string, error) {
	if f.State.AwaitsAdoption(f.Object) {
		return f.State.CurrentHold(f.Object).Message, nil
	}
	if f.State.Request(f.Object, v1alpha1.ActionAdopt) != nil {
		return "An earlier request to adopt has not been met yet", nil
	}
	// Just after a restore, the status is still the backup's. A plan looks afresh.
	switch answer, err := f.Plan(ctx, nil); {
	case err != nil:
		return "", screen.Suggest(f.Holdfast("explain", f.Ref()), "nothing to adopt: no hold of %s names another owner, and no plan came (%v); to see where it stands:", f.Title(), err)
	case answer.Note == "":
		return "", screen.Suggest(f.Holdfast("explain", f.Ref()), "nothing to adopt: the operator has found no other owner of what %s names; to see where it stands:", f.Title())
	default:
		return answer.Note, nil
	}
}

func warnOfOwner(ctx context.Context, f decide.Flow) {
	owner, warn := f.State.OtherOwner(f.Object), f.Page.In(screen.Yellow)
	switch {
	case owner != nil && owner.Cluster == "":
		switch _, err := f.Get(ctx, f.Object.GroupVersionKind(), owner.Namespace, owner.Name); {
		case err == nil:
			f.Page.In(screen.Red).Say("%s still exists in this management cluster, and would lose what it has built.", f.Name(*owner))
		case apierrors.IsNotFound(err):
			f.Page.Say("%s no longer exists.", f.Name(*owner))
		default:
			warn.Say("%s may still exist, and would then lose what it has built. It cannot be read: %v", f.Name(*owner), err)
		}
	case f.State.IsHeldWith(f.Object, chain.CodeOwnedElsewhere):
		warn.Say("Whether that owner is still running cannot be seen from here. If it is, it loses what it has built. Never adopt in a drill.")
	case !f.State.AwaitsAdoption(f.Object):
		warn.Say("If the present owner is still running, it loses what it has built. Never adopt in a drill.")
	}
}
