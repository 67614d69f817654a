package stack

import (
	"context"
	"strings"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/cfstack"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// storeNetwork corrects the VPC's id in the status, and fills in the range of an adopted stack.
func storeNetwork(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) (err error) {
	network := cc.Cluster.Status.Provider.Network
	if network.VPCID, err = cc.Tenant.Client.MemberID(ctx, stack, "VPC"); err != nil {
		return microerror.Mask(err)
	}
	if network.VPCID == "" {
		return person.Neededf(cfstack.CodeUpdateUnsafe, "Stack %s has no resource named VPC, so holdfast cannot update it", stack.Name)
	}
	if network.CIDR == "" {
		if network.CIDR, err = cc.Tenant.Client.VPCRange(ctx, network.VPCID); err != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(chain.PatchStatus(ctx, func() { cc.Cluster.Status.Provider.Network = network }))
}

// replaced names what a change of range or domain would make CloudFormation build anew.
func replaced(ctx context.Context, cc *controllercontext.TCCP, members []aws.Member) (map[string]string, error) {
	network := cc.Cluster.Status.Provider.Network
	builtRange, err := cc.Tenant.Client.VPCRange(ctx, network.VPCID)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	causes := map[string]string{}
	for _, m := range members {
		switch {
		case m.LogicalID == "VPC" && builtRange != network.CIDR:
			causes[m.LogicalID] = "has the range " + builtRange
		case m.LogicalID == "ApiRecordSet" && !strings.EqualFold(strings.TrimSuffix(m.ID, "."), "api."+key.AWSBaseDomain(cc.Cluster)):
			causes[m.LogicalID] = "is in another domain"
		}
	}
	return causes, nil
}
