// Package controlplane identifies a cluster's control-plane stack, and says what
// its state means for the steps that a teardown takes before deleting it.
package controlplane

import (
	"context"

	"github.com/giantswarm/microerror"

	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/cfstack"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// Stack is cluster-<id>-tccp. Its record keys have no prefix, which is how version 0.1.0 stored them.
var Stack = cfstack.Stack{
	Step:    "stack",
	Kind:    "tccp",
	Account: func(cc *controllercontext.TCCP) controllercontext.AWSAccount { return cc.Tenant },
}

// SiteToClear returns where to look for what must go before the stack. There is
// no site if nothing there can be the cluster's, or if the stack's step is going
// to hold this pass whatever is found.
func SiteToClear(ctx context.Context) (*aws.Client, *aws.Site, error) {
	cc, err := controllercontext.TCCPFrom(ctx)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	switch found := Stack.Lookup(ctx, cc); {
	case Stack.WillWait(ctx, cc):
		return nil, nil, nil
	case found.Err != nil:
		return nil, nil, found.Err
	case found.Foreign != nil, Stack.NeverBuilt(ctx, cc.Cluster):
		return nil, nil, nil
	default:
		return cc.Tenant.Client, &aws.Site{Owner: cc.Owner, Stack: found.Ours, VPC: cc.Cluster.Status.Provider.Network.VPCID}, nil
	}
}

// OwnsNothing reports that the cluster built nothing, and that the stack of its name is another's or out of its reach.
func OwnsNothing(ctx context.Context, cluster *giantswarm.AWSCluster) bool {
	cc, err := controllercontext.TCCPFrom(ctx)
	return Stack.NeverBuilt(ctx, cluster) && (err != nil || Stack.Lookup(ctx, cc).Foreign != nil)
}

// Subnets are those of the stack, for a step that is created after it.
func Subnets(ctx context.Context, cc *controllercontext.TCCP) (aws.Subnets, error) {
	found := Stack.Lookup(ctx, cc)
	if found.Ours == nil {
		return nil, found.Err
	}
	return cc.Tenant.Client.Subnets(ctx, found.Ours, cc.Cluster.Status.Provider.Network.VPCID)
}
