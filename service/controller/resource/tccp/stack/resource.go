// Package stack is the step for a cluster's control-plane stack. It holds what
// is particular to that stack: the template, the zones and the network status.
// Package cfstack does the rest.
package stack

import (
	"context"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/cfstack"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/controlplane"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

const (
	// CodeZonesUnknown holds a creation until a control plane or node pool names a zone.
	CodeZonesUnknown = "ZonesUnknown"
	// CodeStackSpecInvalid means that no stack can be built from the zones, range, domain or tags.
	CodeStackSpecInvalid = controlplane.CodeStackSpecInvalid
)

// New returns the step. Zones come from the nodes, and extra tags from the Cluster API Cluster.
func New(settings flag.Daemon, nodes []*chain.Dependent, capiCluster *chain.Dependent) *cfstack.Resource {
	return cfstack.New(controlplane.Stack, cfstack.Content{
		Template: renderer{settings: settings, nodes: nodes, capiCluster: capiCluster}.render,
		Observe:  storeNetwork,
		Replaced: replaced,
		Obstacles: func(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack) ([]hold.Ref, error) {
			return cc.Tenant.Client.InterfacesInVPC(ctx, stack)
		},
	})
}
