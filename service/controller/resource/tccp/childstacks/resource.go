// Package childstacks holds a cluster's teardown while the stacks of its nodes exist.
package childstacks

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// CodeChildStacksRemain holds a teardown while stacks of node pools or control-plane nodes exist.
const CodeChildStacksRemain = "ChildStacksRemain"

// Resource deletes nothing: those stacks belong to other controllers.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "childstacks" }

// EnsureCreated does nothing.
func (*Resource) EnsureCreated(context.Context, any) error { return nil }

// EnsureDeleted holds until no such stack is left.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	found, err := r.PlanDeleted(ctx, obj)
	if err != nil || len(found.Blockers) == 0 {
		return microerror.Mask(err)
	}
	hold.Until(ctx, hold.Reason{
		Code:     CodeChildStacksRemain,
		Message:  "Waiting for the stacks of the cluster's nodes to be deleted; holdfast does not delete them",
		Blockers: found.Blockers,
	})
	return nil
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (plan chain.Plan, err error) {
	cloud, site, err := controlplane.SiteToClear(ctx)
	if err != nil || site == nil {
		return plan, microerror.Mask(err)
	}
	stacks, err := cloud.ChildStacks(ctx, site.Owner)
	if err == nil && len(stacks) == 0 {
		stacks, err = routeStacks(ctx)
	}
	for _, stack := range stacks {
		ref := stack.Ref()
		ref.Detail = stack.Status
		plan.Blockers = append(plan.Blockers, ref)
	}
	return plan, microerror.Mask(err)
}

// routeStacks are the node pools' stacks in the management account, whose routes need the cluster's peering.
func routeStacks(ctx context.Context) ([]*aws.Stack, error) {
	cc, err := controllercontext.TCCPFrom(ctx)
	if err != nil || cc.Management == nil {
		return nil, microerror.Mask(err)
	}
	// Their tags name no account, so they are a namesake's if the peer role is.
	if found := whole.PeerRole.Peek(ctx, cc); found.Err != nil || found.Foreign != nil {
		return nil, found.Err
	}
	return cc.Management.Client.RouteStacks(ctx, cc.Owner)
}
