package whole

import (
	"context"
	"strings"
	"text/template"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/cfstack"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// tenantTag tells apart the stacks of two clusters that have one id in different accounts.
const tenantTag = "holdfast.dev/tenant-account"

// The cluster's stacks in the management account.
var (
	// PeerRole is cluster-<id>-tccpi.
	PeerRole = inManagement("tccpi", trustsTenant)
	// Routes is cluster-<id>-tccpf.
	Routes = inManagement("tccpf", func(ctx context.Context, cc *controllercontext.TCCP, _ *aws.Stack) (bool, error) {
		found := PeerRole.Peek(ctx, cc)
		return found.Foreign == nil, found.Err
	})
)

// inManagement takes the test for a stack of aws-operator's, whose tags name no account.
func inManagement(kind string, untagged func(context.Context, *controllercontext.TCCP, *aws.Stack) (bool, error)) cfstack.Stack {
	return cfstack.Stack{
		Step: kind, Kind: kind, RecordPrefix: kind + ".",
		Account: func(cc *controllercontext.TCCP) controllercontext.AWSAccount { return cc.Management.AWSAccount },
		Belongs: func(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) (bool, error) {
			if stack.Tags[tenantTag] == "" {
				return untagged(ctx, cc, stack)
			}
			return stack.Tags[tenantTag] == cc.Tenant.ID && Owns(ctx, cc, stack.Tags, chain.Recorded(ctx, kind+"."+key.AWSClusterKey) != ""), nil
		},
	}
}

func trustsTenant(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) (bool, error) {
	body, err := cc.Management.Client.TemplateOf(ctx, stack)
	return strings.Contains(body, cc.Tenant.ID), microerror.Mask(err)
}

// Render fills a template for one of these stacks.
func Render[V any](cc *controllercontext.TCCP, t *template.Template, values V) (aws.Template, error) {
	var body strings.Builder
	err := t.Execute(&body, values)
	return aws.Template{Body: body.String(), Tags: aws.Tags{tenantTag: cc.Tenant.ID}}, microerror.Mask(err)
}

// StackStep is the step for one of these stacks.
type StackStep struct{ *cfstack.Resource }

// EnsureCreated implements resource.Interface.
func (s StackStep) EnsureCreated(ctx context.Context, obj any) error {
	if ToBuild(ctx) == nil {
		return nil
	}
	return microerror.Mask(s.Resource.EnsureCreated(ctx, obj))
}

// EnsureDeleted implements resource.Interface.
func (s StackStep) EnsureDeleted(ctx context.Context, obj any) error {
	if due, err := isDue(ctx); !due {
		return microerror.Mask(err)
	}
	return microerror.Mask(s.Resource.EnsureDeleted(ctx, obj))
}

// PlanDeleted implements chain.Planner.
func (s StackStep) PlanDeleted(ctx context.Context, obj any) (chain.Plan, error) {
	if due, err := isDue(ctx); !due {
		return s.AsRecorded(ctx), microerror.Mask(err)
	}
	return s.Resource.PlanDeleted(ctx, obj)
}

func isDue(ctx context.Context) (bool, error) {
	cc, err := ToDelete(ctx)
	if cc != nil && cc.Management == nil {
		return false, microerror.Mask(chain.ErrNeedsSetup)
	}
	return cc != nil, microerror.Mask(err)
}
