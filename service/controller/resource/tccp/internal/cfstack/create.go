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

// manualStates are the states that only a person can leave: they may hold resources in use.
var manualStates = map[aws.State]struct{ code, advice string }{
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
	switch err := r.reconcile(ctx, cc); {
	case r.keepWaiting(ctx, err, CodeInProgress):
	case aws.IsBusy(err) && chain.PreviousHold(ctx) == nil && r.stack.recorded(ctx, stackKey) != "":
		chain.RecheckAfter(ctx, retryAfter(err)) // a settled cluster stays so while it waits for its turn
	default:
		return microerror.Mask(err)
	}
	return nil
}

func (r *Resource) reconcile(ctx context.Context, cc *controllercontext.TCCP) error {
	found := r.stack.Lookup(ctx, cc)
	switch stack := found.Ours; {
	case found.Err != nil:
		return found.Err
	case found.Foreign != nil:
		hold.Until(ctx, notOurs(found.Foreign, cc.Owner))
	case found.Unseen && r.stack.recorded(ctx, createSentKey) == "":
		hold.Until(ctx, unseen)
	case stack == nil:
		// A create of unknown outcome can be sent again at once: AWS allows a name only once.
		return microerror.Mask(r.create(ctx, cc))
	case inOperation(stack):
		waitFor(ctx, inProgress, stack)
	case stack.State() == aws.RolledBack:
		return microerror.Mask(r.recreate(ctx, cc, stack))
	case stack.State() == aws.Healthy, stack.State() == aws.Reverted:
		return microerror.Mask(r.update(ctx, cc, stack))
	default:
		state := manualStates[stack.State()]
		return microerror.Mask(r.reportFailure(ctx, cc, stack, hold.Reason{Code: state.code, Message: state.advice, NeedsPerson: true}))
	}
	return nil
}

func (r *Resource) create(ctx context.Context, cc *controllercontext.TCCP) error {
	wanted, err := r.template(ctx, cc, nil)
	if err != nil {
		return microerror.Mask(err)
	}
	earlier := r.stack.recorded(ctx, createSentKey)
	if err := r.stack.recordWithIdentity(ctx, cc, map[string]string{createSentKey: stamp(chain.Now(ctx)), missingKey: "", extraTagsKey: wanted.extraKeys}); err != nil {
		return microerror.Mask(err)
	}

	name := r.stack.Name(cc)
	id, err := r.stack.client(cc).CreateStack(ctx, name, wanted.Template)
	if aws.WasRefused(err) {
		if err := r.stack.record(ctx, map[string]string{createSentKey: earlier}); err != nil {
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
	return microerror.Mask(r.stack.record(ctx, map[string]string{stackKey: id, createSentKey: "", retryKey: ""}))
}

// recreate deletes the shell of a failed creation, which is all that AWS allows.
// The rollback has removed its resources, so no node can depend on it.
func (r *Resource) recreate(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) error {
	wanted, err := r.template(ctx, cc, nil)
	if err != nil {
		return microerror.Mask(err)
	}
	if due, err := r.mayRetry(ctx, cc, stack, wanted, CodeCreateFailed); !due {
		return microerror.Mask(err)
	}
	return microerror.Mask(r.sendDelete(ctx, cc, stack, inProgress))
}
