package stack

import (
	"context"
	_ "embed"
	"strings"

	"github.com/giantswarm/microerror"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// update looks after a usable stack. If that is as wanted, it writes nothing.
func (r *Resource) update(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) error {
	if err := cc.AWS.Protect(ctx, stack, true); err != nil {
		return microerror.Mask(err)
	}
	if err := storeNetwork(ctx, cc, stack); err != nil {
		return microerror.Mask(err)
	}
	wanted, err := r.desire(ctx, cc, stack)
	if err != nil {
		return microerror.Mask(err)
	}
	if wanted.matches(stack) {
		return microerror.Mask(settle(ctx, stack))
	}

	losses, err := lossesFrom(ctx, cc, stack, wanted)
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
		if due, err := mayRetry(ctx, cc, stack, wanted, CodeUpdateFailed); !due {
			return microerror.Mask(err)
		}
	}

	if started, err := cc.AWS.UpdateStack(ctx, stack, wanted.body, wanted.tags); !started {
		return microerror.Mask(err)
	}
	chain.Event(ctx, corev1.EventTypeNormal, "CFUpdateRequested", "Requested an update of stack "+stack.Name)
	waitFor(ctx, inProgress, stack)
	return noteRetry(ctx)
}

func settle(ctx context.Context, stack *aws.Stack) error {
	if stack.State() == aws.Reverted {
		chain.Event(ctx, corev1.EventTypeWarning, CodeUpdateFailed, "The last change to stack "+stack.Name+" was rolled back, and is no longer wanted")
		return dismissFailure(ctx)
	}
	if chain.PreviousHold(ctx) != nil {
		chain.Event(ctx, corev1.EventTypeNormal, "CFCompleted", "Stack "+stack.Name+" is up to date")
	}
	return forgetFailures(ctx)
}

// storeNetwork corrects the VPC's id in the status, and fills in the range of an adopted stack.
func storeNetwork(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) (err error) {
	network := cc.Cluster.Status.Provider.Network
	if network.VPCID, err = cc.AWS.MemberID(ctx, stack, "VPC"); err != nil {
		return microerror.Mask(err)
	}
	if network.VPCID == "" {
		return person.Neededf(CodeUpdateUnsafe, "Stack %s has no resource named VPC, so holdfast cannot update it", stack.Name)
	}
	if network.CIDR == "" {
		if network.CIDR, err = cc.AWS.VPCRange(ctx, network.VPCID); err != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(chain.PatchStatus(ctx, func() { cc.Cluster.Status.Provider.Network = network }))
}

// lossesFrom lists the resources that an update would delete or replace.
func lossesFrom(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, wanted desired) ([]hold.Ref, error) {
	members, err := cc.AWS.Members(ctx, stack)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	types, err := resourceTypes(wanted.body)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	vpcRange, err := cc.AWS.VPCRange(ctx, cc.Cluster.Status.Provider.Network.VPCID)
	if err != nil {
		return nil, microerror.Mask(err)
	}

	var losses []hold.Ref
	for _, m := range members {
		loss := hold.Ref{Kind: m.Type, Name: m.LogicalID}
		switch {
		case types[m.LogicalID] != m.Type:
			loss.Detail = "not in holdfast's template"
		case m.LogicalID == "VPC" && vpcRange != wanted.vpcRange.String():
			loss.Detail = "has the range " + vpcRange
		case m.LogicalID == "ApiRecordSet" && !strings.EqualFold(strings.TrimSuffix(m.ID, "."), "api."+key.AWSBaseDomain(cc.Cluster)):
			loss.Detail = "is in another domain"
		default:
			continue
		}
		losses = append(losses, loss)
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
