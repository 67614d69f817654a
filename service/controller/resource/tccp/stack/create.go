package stack

import (
	"context"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// deadEnds are the states that only a person can leave: they may hold resources in use.
var deadEnds = map[aws.State]struct{ code, advice string }{
	aws.CreateFailed:   {CodeCreateFailed, "roll it back or delete it, and it is built again"},
	aws.RollbackFailed: {CodeRollbackFailed, "delete it, and it is built again"},
	aws.UpdateFailed:   {CodeUpdateFailed, "roll it back"},
	aws.RevertFailed:   {CodeUpdateRollbackFailed, "remove the cause and continue the rollback"},
	aws.InReview:       {CodeInReview, "execute its change set, or delete it"},
	aws.DeleteFailed:   {CodeDeleteFailed, "finish its deletion, and it is built again"},
}

// EnsureCreated makes the stack match the cluster.
func (r *Resource) EnsureCreated(ctx context.Context, _ any) error {
	cc, err := controllercontext.TCCPFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	seen := Look(ctx, cc)
	switch stack := seen.Ours; {
	case keepWaiting(ctx, seen.Err, CodeInProgress):
	case aws.IsBusy(seen.Err) && chain.PreviousHold(ctx) == nil && chain.Recorded(ctx, stackKey) != "":
		chain.RecheckAfter(ctx, retryAfter(seen.Err)) // a settled cluster stays so while it waits for its turn
	case seen.Err != nil:
		return seen.Err
	case seen.Foreign != nil:
		hold.Until(ctx, notOurs(seen.Foreign, cc.Owner))
	case seen.Unseen && chain.Recorded(ctx, createSentKey) == "":
		hold.Until(ctx, unseen)
	case stack == nil:
		// A create of unknown outcome can be sent again at once: AWS allows a name only once.
		return microerror.Mask(r.create(ctx, cc))
	case isBusy(stack):
		waitFor(ctx, inProgress, stack)
	case stack.State() == aws.RolledBack:
		return microerror.Mask(r.recreate(ctx, cc, stack))
	case stack.State() == aws.Healthy, stack.State() == aws.Reverted:
		return microerror.Mask(r.update(ctx, cc, stack))
	default:
		end := deadEnds[stack.State()]
		return microerror.Mask(reportFailure(ctx, cc, stack, hold.Reason{Code: end.code, Message: end.advice, NeedsPerson: true}))
	}
	return nil
}

func (r *Resource) create(ctx context.Context, cc *controllercontext.TCCP) error {
	wanted, err := r.desire(ctx, cc, nil)
	if err != nil {
		return microerror.Mask(err)
	}
	earlier := chain.Recorded(ctx, createSentKey)
	if err := recordWithIdentity(ctx, cc, map[string]string{createSentKey: stamp(time.Now()), missingKey: ""}); err != nil {
		return microerror.Mask(err)
	}

	name := key.TCCPStackName(cc.Owner.Cluster)
	id, err := cc.AWS.CreateStack(ctx, name, wanted.body, wanted.tags)
	if aws.WasRefused(err) {
		if err := chain.Record(ctx, map[string]string{createSentKey: earlier}); err != nil {
			return microerror.Mask(err)
		}
	}
	if err != nil {
		return microerror.Mask(err)
	}
	if id == "" {
		hold.Until(ctx, unseen) // the name is taken, and a later look will tell by whom
		return nil
	}

	chain.Event(ctx, corev1.EventTypeNormal, "CFCreateRequested", "Requested the creation of stack "+name)
	waitFor(ctx, inProgress, &aws.Stack{ID: id})
	return microerror.Mask(chain.Record(ctx, map[string]string{stackKey: id, createSentKey: "", retryKey: ""}))
}

// recreate deletes the shell of a failed creation, which is all that AWS allows.
// The rollback has removed its resources, so no node can depend on it.
func (r *Resource) recreate(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) error {
	wanted, err := r.desire(ctx, cc, nil)
	if err != nil {
		return microerror.Mask(err)
	}
	if due, err := mayRetry(ctx, cc, stack, wanted, CodeCreateFailed); !due {
		return microerror.Mask(err)
	}
	return microerror.Mask(sendDelete(ctx, cc, stack, inProgress))
}
