package cfstack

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
func (r *Resource) EnsureDeleted(ctx context.Context, _ any) error {
	cc, err := controllercontext.TCCPFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	found := r.stack.Lookup(ctx, cc)
	switch stack := found.Ours; {
	case r.keepWaiting(ctx, found.Err, CodeDelete):
	case found.Err != nil:
		return found.Err
	case found.Unseen:
		hold.Until(ctx, unseen)
	case found.Foreign != nil && r.couldBeOurs(ctx, cc, found.Foreign):
		hold.Until(ctx, notOurs(found.Foreign, cc.Owner))
	case stack == nil:
		if found.Foreign != nil {
			chain.NoteKept(ctx, notOurs(found.Foreign, cc.Owner).Blockers...)
		}
		if r.stack.RecordPrefix == "" && !r.stack.NeverBuilt(ctx, cc.Cluster) { // one event speaks for all the stacks
			chain.EventOnRelease(ctx, "CFDeleted", "The stack is deleted")
		}
	case stack.State() == aws.Deleting:
		r.stack.client(cc).SetDeleting(stack.Name, true)
		waitFor(ctx, deleting, stack)
	case stack.State() == aws.Running:
		waitFor(ctx, inProgress, stack)
	case stack.State() == aws.DeleteFailed, r.deleteWasCanceled(ctx, stack):
		return microerror.Mask(r.retryDelete(ctx, cc, stack))
	default:
		return microerror.Mask(r.delete(ctx, cc, stack))
	}
	return nil
}

// PlanDeleted implements chain.Planner.
func (r *Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	cc, err := controllercontext.TCCPFrom(ctx)
	found := stackLookup{Err: err}
	if err == nil {
		found = r.stack.Lookup(ctx, cc)
	}
	switch {
	case found.Err != nil:
		return r.AsRecorded(ctx), microerror.Mask(found.Err)
	case found.Unseen:
		return r.AsRecorded(ctx), microerror.Mask(&hold.Error{Reason: unseen})
	case found.Foreign != nil && r.couldBeOurs(ctx, cc, found.Foreign):
		return chain.Plan{Blockers: notOurs(found.Foreign, cc.Owner).Blockers}, nil
	case found.Foreign != nil:
		return chain.Plan{Keeps: notOurs(found.Foreign, cc.Owner).Blockers}, nil
	case found.Ours != nil && found.Ours.State() == aws.DeleteFailed:
		blockers, err := r.obstacles(ctx, cc, found.Ours)
		return chain.Plan{Deletes: []hold.Ref{found.Ours.Ref()}, Blockers: blockers}, microerror.Mask(err)
	case found.Ours != nil:
		return chain.Plan{Deletes: []hold.Ref{found.Ours.Ref()}}, nil
	default:
		return chain.Plan{}, nil
	}
}

// deleteWasCanceled reports a deletion that CloudFormation took back, as it does while an
// export is in use. A read that merely lags gives no reason.
func (r *Resource) deleteWasCanceled(ctx context.Context, stack *aws.Stack) bool {
	previous := r.previousHold(ctx)
	return stack.Reason != "" && previous != nil && (previous.Code == CodeDelete || previous.Code == CodeDeleteFailed) &&
		(stack.State() == aws.Healthy || stack.State() == aws.Reverted)
}

// AsRecorded is the plan when AWS cannot be asked.
func (r *Resource) AsRecorded(ctx context.Context) chain.Plan {
	if recorded := (&aws.Stack{ID: r.stack.recorded(ctx, stackKey)}); recorded.ID != "" {
		return chain.Plan{Deletes: []hold.Ref{recorded.Ref()}}
	}
	return chain.Plan{}
}

// couldBeOurs tells a stack that merely has our name from our own under other
// tags. Without a record, a wrong --installation would look like the former.
func (r *Resource) couldBeOurs(ctx context.Context, cc *controllercontext.TCCP, foreign *aws.Stack) bool {
	return foreign.ID == r.stack.recorded(ctx, stackKey) || r.stack.Belongs == nil && !r.stack.MayExist(ctx) && !r.stack.NeverBuilt(ctx, cc.Cluster)
}

// delete starts the teardown's deletion.
func (r *Resource) delete(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) error {
	if err := chain.WillDelete(ctx, stack.Ref()); err != nil {
		return microerror.Mask(err)
	}
	err := r.sendDelete(ctx, cc, stack, deleting)
	r.stack.client(cc).SetDeleting(stack.Name, err == nil)
	return microerror.Mask(err)
}

func (r *Resource) sendDelete(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, then hold.Reason) error {
	if err := r.stack.client(cc).DeleteStack(ctx, stack); err != nil {
		return microerror.Mask(err)
	}
	chain.Event(ctx, corev1.EventTypeNormal, "CFDeleteRequested", "Requested the deletion of stack "+stack.Name)
	waitFor(ctx, then, stack)
	return r.noteRetry(ctx)
}

// retryDelete has no limit: whatever was in the way may go at any time.
func (r *Resource) retryDelete(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) error {
	_, wait, err := r.noteFailure(ctx, cc, "delete")
	if err != nil {
		return microerror.Mask(err)
	}
	if wait <= 0 {
		return microerror.Mask(r.delete(ctx, cc, stack))
	}

	blockers, err := r.obstacles(ctx, cc, stack)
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

func (r *Resource) obstacles(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) ([]hold.Ref, error) {
	failed, err := r.stack.client(cc).Failures(ctx, stack)
	// After a canceled deletion the stack still has all its own resources, and they would be listed too.
	if err != nil || stack.State() != aws.DeleteFailed || r.content.Obstacles == nil {
		return failed, microerror.Mask(err)
	}
	others, err := r.content.Obstacles(ctx, cc, stack)
	return append(failed, others...), microerror.Mask(err)
}
