package controllercontext

import (
	"context"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/gardener"
)

// Bastion is the bastion chain's part.
type Bastion struct {
	Object *extensions.Bastion
	Azure  *azure.Session
	// Cluster and Network read on first use, so that only the steps that have
	// something to build depend on them.
	Cluster func() (*gardener.Cluster, error)
	Network func() (*gardener.Network, error)

	// PublicIP and NIC are set by their steps, for the steps that follow.
	PublicIP, NIC azure.Part
}

// BastionFrom returns the bastion chain's part.
func BastionFrom(ctx context.Context) (*Bastion, error) {
	return part(ctx, func(cc *Context) *Bastion { return cc.Bastion })
}
