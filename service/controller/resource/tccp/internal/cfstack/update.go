package cfstack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// update looks after a usable stack. If that is as wanted, it writes nothing.
func (r *Resource) update(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) error {
	if err := r.stack.client(cc).Protect(ctx, stack, true); err != nil {
		return microerror.Mask(err)
	}
	if r.content.Observe != nil {
		if err := r.content.Observe(ctx, cc, stack); err != nil {
			return microerror.Mask(err)
		}
	}
	if r.content.Fixed {
		return microerror.Mask(r.settle(ctx, stack))
	}
	wanted, err := r.template(ctx, cc, stack)
	if err != nil {
		return microerror.Mask(err)
	}
	if wanted.isMet {
		if err := r.replaceProposal(ctx, cc, stack, "", wanted.extraKeys); err != nil {
			return microerror.Mask(err)
		}
		return microerror.Mask(r.settle(ctx, stack))
	}

	losses, err := r.lossesFrom(ctx, cc, stack, wanted)
	if err != nil {
		return microerror.Mask(err)
	}
	if len(losses) > 0 {
		hold.Until(ctx, hold.Reason{
			Code:        CodeUpdateUnsafe,
			Message:     "The stack is not updated, because that would delete or replace resources; it still works, and can still be deleted",
			Blockers:    losses,
			NeedsPerson: true,
		})
		return nil
	}
	if stack.State() == aws.Reverted {
		if due, err := r.mayRetry(ctx, cc, stack, wanted, CodeUpdateFailed); !due {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(r.change(ctx, cc, stack, wanted))
}

// change goes through a change set, so that what is executed is what was looked at.
func (r *Resource) change(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, wanted goal) error {
	cloud := r.stack.client(cc)
	name := "holdfast-" + digest(fmt.Sprint(wanted.Tags), stamp(stack.Updated)+cc.Cluster.Annotations[retryAnnotation])
	set, err := cloud.ChangeSet(ctx, stack, name)
	switch {
	case err != nil:
		return microerror.Mask(err)
	case set == nil:
		// Until the update has ended, the stack may have the tags of either.
		extra := slices.Sorted(slices.Values(strings.Fields(r.stack.recorded(ctx, extraTagsKey) + " " + wanted.extraKeys)))
		if err = r.replaceProposal(ctx, cc, stack, name, strings.Join(slices.Compact(extra), " ")); err == nil {
			err = cloud.ProposeChange(ctx, stack, name, wanted.Template)
		}
	case set.Stale:
		err = cloud.DiscardChange(ctx, stack, name)
	case set.Empty:
		return nil
	case set.Failure != "":
		return person.Needed(CodeUpdateFailed, "CloudFormation could not work out an update of stack "+stack.Name+"; remove the cause, then give the annotation "+retryAnnotation+" a new value",
			hold.Ref{Kind: "ChangeSet", Name: name, Detail: set.Failure})
	case set.Ready:
		return microerror.Mask(r.execute(ctx, cc, stack, wanted, set))
	}
	if err == nil {
		waitFor(ctx, proposing, stack)
	}
	return microerror.Mask(err)
}

// replaceProposal discards the change set on record, so that nobody can execute what is no longer wanted.
func (r *Resource) replaceProposal(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, name, extraKeys string) error {
	if earlier := r.stack.recorded(ctx, changeSetKey); earlier != "" && earlier != name {
		if err := r.stack.client(cc).DiscardChange(ctx, stack, earlier); err != nil {
			return microerror.Mask(err)
		}
	}
	return r.stack.record(ctx, map[string]string{changeSetKey: name, extraTagsKey: extraKeys})
}

func (r *Resource) execute(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, wanted goal, set *aws.ChangeSet) error {
	risks, err := risksOf(ctx, r.stack.client(cc), set, wanted.Body)
	if err != nil {
		return microerror.Mask(err)
	}
	if len(risks) > 0 {
		asked := hold.Reason{
			Code:     CodeUpdateNeedsApproval,
			Message:  "An update of stack " + stack.Name + " would replace or delete resources, or widen access, so it waits for holdfast approve",
			Blockers: risks, Approval: digest(set.ID, fmt.Sprint(risks)), NeedsPerson: true, Watched: true,
		}
		if approved, err := chain.Approved(ctx, asked); !approved {
			hold.Until(ctx, asked)
			return microerror.Mask(err)
		}
	}

	if err := r.stack.client(cc).Execute(ctx, set); err != nil {
		return microerror.Mask(err)
	}
	chain.Event(ctx, corev1.EventTypeNormal, "CFUpdateRequested", "Requested an update of stack "+stack.Name)
	waitFor(ctx, inProgress, stack)
	return r.stack.record(ctx, map[string]string{changeSetKey: "", retryKey: ""})
}

func (r *Resource) settle(ctx context.Context, stack *aws.Stack) error {
	if stack.State() == aws.Reverted {
		chain.Event(ctx, corev1.EventTypeWarning, CodeUpdateFailed, "The last change to stack "+stack.Name+" was rolled back, and is no longer wanted")
		return r.dismissFailure(ctx)
	}
	if r.previousHold(ctx) != nil {
		chain.Event(ctx, corev1.EventTypeNormal, "CFCompleted", "Stack "+stack.Name+" is up to date")
	}
	return r.forgetFailures(ctx)
}

// lossesFrom lists what no approval can let an update delete or replace. Without the management
// account that is any resource: the template then lacks all that a whole cluster has.
func (r *Resource) lossesFrom(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, wanted goal) ([]hold.Ref, error) {
	if r.content.Replaced == nil {
		return nil, nil
	}
	members, err := r.stack.client(cc).Members(ctx, stack)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	resources, err := resourcesOf(wanted.Body)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	replaced, err := r.content.Replaced(ctx, cc, members)

	var losses []hold.Ref
	for _, m := range members {
		cause := replaced[m.LogicalID]
		if resources[m.LogicalID].Type != m.Type && !cc.Whole {
			cause = "not in holdfast's template"
		}
		if cause != "" {
			losses = append(losses, hold.Ref{Kind: m.Type, Name: m.LogicalID, Detail: cause})
		}
	}
	return losses, microerror.Mask(err)
}
