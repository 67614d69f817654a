package ownership

import (
	"context"
	"errors"
	"fmt"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/guarded"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// What --for may say.
const (
	ForChange   = "change"
	ForDeletion = "deletion"
)

// Approve finds what on the object waits for an approval, and gives it. subject may be empty where that is clear.
func Approve(ctx context.Context, f decide.Flow, subject string) error {
	approvesTeardown := func(s fleet.ChainState) bool {
		return hasApproval(f)(s) && s.Request(f.Object, v1alpha1.ActionApprove).Subject == ""
	}
	change, awaitsChange := choose(f, func(s fleet.ChainState) bool { return awaitedChange(s, f.Object) != "" })
	teardown, awaitsTeardown := choose(f, func(s fleet.ChainState) bool { return s.IsHeldWith(f.Object, chain.CodeKindRemoved) }, approvesTeardown)
	protection := guarded.Find(ctx, f)

	switch isGuarded := len(protection.Guards) > 0; {
	case awaitsChange && isGuarded && subject == "":
		return &screen.Problem{Text: "a change waits for an approval, and a guard would ask for one before a deletion; say which you mean:", Lines: []string{
			f.Holdfast("approve", f.Ref(), "--for "+ForChange, "--reason 'say why'").String(), f.Holdfast("approve", f.Ref(), "--for "+ForDeletion, "--reason 'say why'").String(),
		}}
	case awaitsChange && subject != ForDeletion:
		return microerror.Mask(approveChange(ctx, change))
	case subject == ForChange:
	case awaitsTeardown:
		return microerror.Mask(approveTeardown(ctx, teardown))
	case isGuarded || protection.Unread != nil:
		return microerror.Mask(guarded.Approve(ctx, f, protection))
	}
	return screen.Suggest(f.Holdfast("explain", f.Ref()), "nothing about %s waits for an approval; to see what holds it:", f.Title())
}

// hasApproval leaves out the approval of a guard's own deletion, which no pass acts on.
func hasApproval(f decide.Flow) func(fleet.ChainState) bool {
	return func(s fleet.ChainState) bool {
		return s.Name != v1alpha1.GuardChain && s.Request(f.Object, v1alpha1.ActionApprove) != nil
	}
}

func awaitedChange(s fleet.ChainState, obj *kube.Object) string {
	if held := s.CurrentHold(obj); held != nil {
		return held.Approval
	}
	return ""
}

// approveChange allows the very change that it has shown, and no later one.
func approveChange(ctx context.Context, f decide.Flow) error {
	if err := refuseUnheard(f); err != nil {
		return microerror.Mask(err)
	}
	held := f.State.CurrentHold(f.Object)
	f.Page.In(screen.Bold).Say("Approving a change for %s", f.Title())
	f.Page.Blank()
	f.Page.Say("%s", prose.Sentence(held.Message))
	for _, ref := range held.Blockers {
		f.Page.Indented().Say("%s %s: %s", ref.Kind, ref.Name, ref.Detail)
	}
	if rest := held.BlockerCount - len(held.Blockers); rest > 0 {
		f.Page.Indented().Say("and %d more", rest)
	}

	asked, err := f.Confirm(ctx, "Make this change?")
	if err != nil {
		return microerror.Mask(err)
	}
	asked.Subject = held.Approval
	err = f.Submit(ctx, decide.Submission{Action: v1alpha1.ActionApprove, Request: asked, Done: func(obj *kube.Object) bool {
		return awaitedChange(f.State, obj) != asked.Subject && !f.State.IsHeldWith(obj, chain.CodeRecordNotStored)
	}})
	if err != nil {
		return microerror.Mask(err)
	}
	f.Page.In(screen.Green).Say("Approved. To follow the change:")
	f.Page.Indented().Command(f.Holdfast("explain", f.Ref()))
	return nil
}

// approveTeardown is for an object that the removal of a CRD has deleted.
func approveTeardown(ctx context.Context, f decide.Flow) error {
	if err := refuseUnheard(f); err != nil {
		return microerror.Mask(err)
	}
	f.Page.In(screen.Bold).Say("Approving the teardown of %s", f.Title())
	f.Page.Blank()
	if held := f.State.CurrentHold(f.Object); held != nil {
		f.Page.Say("%s", prose.Sentence(held.Message))
		f.Page.Blank()
	}
	answer, err := f.Plan(ctx, nil)
	showPlan(f, withoutAbandoned(answer), err, "The teardown would start at once, and do this:", "What the teardown would destroy", destroys)

	asked, err := f.Confirm(ctx, "Tear this down?")
	if err != nil {
		return microerror.Mask(err)
	}
	err = f.Submit(ctx, decide.Submission{Action: v1alpha1.ActionApprove, Request: asked, Done: func(obj *kube.Object) bool {
		return !f.State.IsHeldWith(obj, chain.CodeKindRemoved, chain.CodeRecordNotStored)
	}})
	if err != nil {
		return microerror.Mask(err)
	}
	f.Page.In(screen.Green).Say("Approved. To follow the teardown:")
	f.Page.Indented().Command(f.Holdfast("explain", f.Ref(), "--watch"))
	return nil
}

// Revoke takes an approval back. It destroys nothing, so it does not ask.
func Revoke(ctx context.Context, f decide.Flow, subject string) error {
	f, found := choose(f, hasApproval(f))
	var err error
	if subject != ForChange && guarded.HasApproval(f) && (f.Object.DeletionTimestamp == nil || !found) {
		if err := guarded.Revoke(ctx, f); err != nil {
			return microerror.Mask(err)
		}
		f.Page.In(screen.Green).Say("The approval of the deletion was taken back.")
		if !found || subject == ForDeletion {
			return nil
		}
	}
	if found {
		found, err = f.Withdraw(ctx, v1alpha1.ActionApprove, nil)
	}
	switch {
	case errors.Is(err, decide.ErrAccepted) && f.Object.DeletionTimestamp == nil:
		return errors.New("too late: the operator has accepted the approval, and the change has begun")
	case errors.Is(err, decide.ErrAccepted):
		return screen.Suggest(f.Holdfast("detach", f.Ref(), "--reason 'say why'"), "too late: the operator has accepted the approval, and the teardown has begun; to keep what is left:")
	case err != nil:
		return microerror.Mask(err)
	case !found:
		return fmt.Errorf("%s has no approval to take back", f.Title())
	}
	f.Page.In(screen.Green).Say("The approval was taken back before the operator acted on it.")
	return nil
}
