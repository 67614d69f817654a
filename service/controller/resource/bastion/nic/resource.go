// Package nic keeps a bastion's network interface in the workers' first subnet.
package nic

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/azurepart"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// Resource is a step of the bastion chain.
type Resource struct{ azurepart.Teardown }

// New returns the step.
func New() *Resource {
	return &Resource{azurepart.Teardown{Step: "nic", Kind: azure.NIC, Suffixes: []string{key.BastionNIC}}}
}

// EnsureCreated creates the interface, or writes it again if it has failed or lost its public IP.
func (*Resource) EnsureCreated(ctx context.Context, _ any) error {
	b, err := controllercontext.BastionFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	b.NIC, err = azurepart.Find(ctx, b, azure.NIC, key.BastionNIC)
	if err != nil || !b.Azure.NeedsWrite(ctx, b.NIC, b.NIC.Address != "" && b.PublicIP.Covers(b.NIC.PublicIPID)) {
		return microerror.Mask(err)
	}

	subnet := b.NIC.SubnetID
	if subnet == "" {
		network, err := b.Network()
		if err != nil {
			return microerror.Mask(err)
		}
		subnet = b.Azure.SubnetID(network.VNetGroup, network.VNet, network.Subnet)
	}
	return microerror.Mask(b.Azure.PutNIC(ctx, b.NIC, azurepart.Tags(ctx, b), subnet, b.PublicIP))
}
