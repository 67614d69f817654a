package stack

import (
	"context"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// EnsureDeleted deletes the stack by its id, and holds until it is seen gone.
func (*Resource) EnsureDeleted(ctx context.Context, _ any) error {
	cc, err := controllercontext.TCCPFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	seen := Look(ctx, cc)
	switch stack := seen.Ours; {
	case keepWaiting(ctx, seen.Err, CodeDelete):
	case seen.Err != nil:
		return seen.Err
	case seen.Unseen:
		hold.Until(ctx, unseen)
	case seen.Foreign != nil && couldBeOurs(ctx, cc, seen.Foreign):
		hold.Until(ctx, notOurs(seen.Foreign, cc.Owner))
	case stack == nil:
		if !NeverBuilt(ctx, cc.Cluster) {
			chain.EventOnRelease(ctx, "CFDeleted", "The stack is deleted")
		}
	case stack.State() == aws.Deleting:
		waitFor(ctx, deleting, stack)
	case stack.State() == aws.Running:
		waitFor(ctx, inProgress, stack)
	case stack.State() == aws.DeleteFailed, fellBack(ctx, stack):
		return microerror.Mask(retryDelete(ctx, cc, stack))
	default:
		return microerror.Mask(sendDelete(ctx, cc, stack, deleting))
	}
	return nil
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	cc, err := controllercontext.TCCPFrom(ctx)
	seen := sighting{Err: err}
	if err == nil {
		seen = Look(ctx, cc)
	}
	switch {
	case seen.Err != nil:
		return asRecorded(ctx), microerror.Mask(seen.Err)
	case seen.Unseen:
		return asRecorded(ctx), microerror.Mask(&hold.Error{Reason: unseen})
	case seen.Foreign != nil && couldBeOurs(ctx, cc, seen.Foreign):
		return chain.Plan{Blockers: notOurs(seen.Foreign, cc.Owner).Blockers}, nil
	case seen.Foreign != nil:
		return chain.Plan{Keeps: notOurs(seen.Foreign, cc.Owner).Blockers}, nil
	case seen.Ours != nil && seen.Ours.State() == aws.DeleteFailed:
		blockers, err := inTheWay(ctx, cc, seen.Ours)
		return chain.Plan{Deletes: []hold.Ref{seen.Ours.Ref()}, Blockers: blockers}, microerror.Mask(err)
	case seen.Ours != nil:
		return chain.Plan{Deletes: []hold.Ref{seen.Ours.Ref()}}, nil
	default:
		return chain.Plan{}, nil
	}
}

// fellBack reports a deletion that CloudFormation took back, as it does while an
// export is in use. A read that merely lags gives no reason.
func fellBack(ctx context.Context, stack *aws.Stack) bool {
	previous := chain.PreviousHold(ctx)
	return stack.Reason != "" && previous != nil && (previous.Code == CodeDelete || previous.Code == CodeDeleteFailed) &&
		(stack.State() == aws.Healthy || stack.State() == aws.Reverted)
}

func asRecorded(ctx context.Context) chain.Plan {
	if recorded := (&aws.Stack{ID: chain.Recorded(ctx, stackKey)}); recorded.ID != "" {
		return chain.Plan{Deletes: []hold.Ref{recorded.Ref()}}
	}
	return chain.Plan{}
}

// couldBeOurs tells a stack that merely has our name from our own under other
// tags. Without a record, a wrong --installation would look like the former.
func couldBeOurs(ctx context.Context, cc *controllercontext.TCCP, foreign *aws.Stack) bool {
	return foreign.ID == chain.Recorded(ctx, stackKey) || !mayHaveStack(ctx) && !NeverBuilt(ctx, cc.Cluster)
}

func sendDelete(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, then hold.Reason) error {
	if err := cc.AWS.DeleteStack(ctx, stack); err != nil {
		return microerror.Mask(err)
	}
	chain.Event(ctx, corev1.EventTypeNormal, "CFDeleteRequested", "Requested the deletion of stack "+stack.Name)
	waitFor(ctx, then, stack)
	return noteRetry(ctx)
}

// retryDelete has no limit: whatever was in the way may go at any time.
func retryDelete(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) error {
	_, wait, err := noteFailure(ctx, cc, "delete")
	if err != nil {
		return microerror.Mask(err)
	}
	if wait <= 0 {
		return microerror.Mask(sendDelete(ctx, cc, stack, deleting))
	}

	blockers, err := inTheWay(ctx, cc, stack)
	if err != nil {
		return microerror.Mask(err)
	}
	hold.Until(ctx, hold.Reason{
		Code:        CodeDeleteFailed,
		Message:     "CloudFormation could not delete stack " + stack.Name + "; remove what is in the way, and the next attempt will finish",
		Blockers:    blockers,
		NeedsPerson: true,
		RetryAfter:  wait,
	})
	return nil
}

func inTheWay(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) ([]hold.Ref, error) {
	failed, err := cc.AWS.Failures(ctx, stack)
	// A stack that fell back still has all its own interfaces.
	if err != nil || stack.State() != aws.DeleteFailed {
		return failed, microerror.Mask(err)
	}
	occupants, err := cc.AWS.Occupants(ctx, stack)
	return append(failed, occupants...), microerror.Mask(err)
}
