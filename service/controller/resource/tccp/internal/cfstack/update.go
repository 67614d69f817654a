package cfstack

import (
	"context"

	"github.com/giantswarm/microerror"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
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
	wanted, upToDate, err := r.template(ctx, cc, stack)
	if err != nil {
		return microerror.Mask(err)
	}
	if upToDate {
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

	if started, err := r.stack.client(cc).UpdateStack(ctx, stack, wanted); !started {
		return microerror.Mask(err)
	}
	chain.Event(ctx, corev1.EventTypeNormal, "CFUpdateRequested", "Requested an update of stack "+stack.Name)
	waitFor(ctx, inProgress, stack)
	return r.noteRetry(ctx)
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

// lossesFrom lists the resources that an update would delete or replace.
func (r *Resource) lossesFrom(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, wanted aws.Template) ([]hold.Ref, error) {
	members, err := r.stack.client(cc).Members(ctx, stack)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	types, err := resourceTypes(wanted.Body)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	var replaced map[string]string
	if r.content.Replaced != nil {
		if replaced, err = r.content.Replaced(ctx, cc, members); err != nil {
			return nil, microerror.Mask(err)
		}
	}

	var losses []hold.Ref
	for _, m := range members {
		cause := replaced[m.LogicalID]
		if types[m.LogicalID] != m.Type {
			cause = "not in holdfast's template"
		}
		if cause != "" {
			losses = append(losses, hold.Ref{Kind: m.Type, Name: m.LogicalID, Detail: cause})
		}
	}
	return losses, nil
}

// resourceTypes maps a template's logical ids to their types.
func resourceTypes(body string) (map[string]string, error) {
	var parsed struct {
		Resources map[string]struct {
			Type string `yaml:"Type"`
		} `yaml:"Resources"`
	}
	err := yaml.Unmarshal([]byte(body), &parsed)
	types := map[string]string{}
	for id, resource := range parsed.Resources {
		types[id] = resource.Type
	}
	return types, microerror.Mask(err)
}
