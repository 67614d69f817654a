package leftovers

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/cfstack"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// poolRecheck is in poll intervals. No watch shows that the deletion of a node stack has begun.
const poolRecheck = 10

// The steps whose work PoolBlockers does early.
const (
	LoadBalancersStep = "loadbalancers"
	InterfacesStep    = "interfaces"
)

// PoolBlockers is the one step that deletes before the nodes are gone. A load balancer or an interface
// in a node pool's own subnet keeps that pool from going, so waiting for the pool would never end.
type PoolBlockers struct {
	nodeKinds []*chain.Dependent
	// waitsForStacks is the code with which a later step waits for the nodes' stacks.
	waitsForStacks string
}

// NewPoolBlockers returns the step.
func NewPoolBlockers(nodeKinds []*chain.Dependent, waitsForStacks string) *PoolBlockers {
	return &PoolBlockers{nodeKinds: nodeKinds, waitsForStacks: waitsForStacks}
}

// Name implements resource.Interface.
func (*PoolBlockers) Name() string { return "poolblockers" }

// EnsureCreated does nothing.
func (*PoolBlockers) EnsureCreated(context.Context, any) error { return nil }

// EnsureDeleted holds only for what a person must free. The steps that follow wait for the pools, and then find anything that is left.
func (p *PoolBlockers) EnsureDeleted(ctx context.Context, _ any) error {
	kinds, err := p.find(ctx)
	var stuck []hold.Ref
	for _, found := range kinds {
		if err := chain.WillDeleteFor(ctx, found.step, refs(found.Leftovers, isFree)...); err != nil {
			return microerror.Mask(err)
		}
		if err := found.Delete(ctx); err != nil {
			return microerror.Mask(err)
		}
		announce(ctx, found.Leftovers)
		stuck = append(stuck, refs(found.Leftovers, isStuck)...)
	}
	if len(stuck) > 0 {
		hold.Until(ctx, blocked(stuck))
	}
	return microerror.Mask(err)
}

// PlanDeleted lists no deletions, since the later steps list the same things.
func (p *PoolBlockers) PlanDeleted(ctx context.Context, _ any) (plan chain.Plan, _ error) {
	kinds, err := p.find(ctx)
	for _, found := range kinds {
		plan.Blockers = append(plan.Blockers, refs(found.Leftovers, isStuck)...)
	}
	return plan, microerror.Mask(err)
}

// early is what PoolBlockers takes on for one later step.
type early struct {
	*aws.Leftovers
	step string
}

func (p *PoolBlockers) find(ctx context.Context) (kinds []early, _ error) {
	cc, _ := controllercontext.TCCPFrom(ctx)
	if cc == nil || cc.Ownership == nil {
		return nil, nil // the later steps say why
	}
	if going, err := p.areNodesGoing(ctx); !going {
		return nil, microerror.Mask(err)
	}
	chain.RecheckAfter(ctx, poolRecheck*cc.PollInterval)
	cloud, site, err := controlplane.SiteToClear(ctx)
	if site == nil {
		return nil, microerror.Mask(err)
	}
	balancers, interfaces, err := cloud.PoolBlockers(ctx, *site)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if !cfstack.IsAbandoned(cc, LoadBalancersStep) {
		kinds = append(kinds, early{balancers, LoadBalancersStep})
	}
	if !cfstack.IsAbandoned(cc, InterfacesStep) {
		kinds = append(kinds, early{interfaces, InterfacesStep})
	}
	return kinds, nil
}

// areNodesGoing spares the look while nobody has asked for any node to go.
func (p *PoolBlockers) areNodesGoing(ctx context.Context) (bool, error) {
	if previous := chain.PreviousHold(ctx); previous != nil && (previous.Code == p.waitsForStacks || previous.Step == p.Name()) {
		return true, nil
	}
	nodes, err := chain.CachedDependents(ctx, p.nodeKinds...)
	return slices.ContainsFunc(nodes, func(node client.Object) bool { return node.GetDeletionTimestamp() != nil }), microerror.Mask(err)
}
