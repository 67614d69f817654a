// Package publicip keeps the address at which users reach a bastion.
package publicip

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
	return &Resource{azurepart.Teardown{Step: "publicip", Kind: azure.PublicIP, Suffixes: []string{key.BastionPublicIP}}}
}

// EnsureCreated creates the address, or writes it again if it has failed.
func (*Resource) EnsureCreated(ctx context.Context, _ any) error {
	b, err := controllercontext.BastionFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	b.PublicIP, err = azurepart.Find(ctx, b, azure.PublicIP, key.BastionPublicIP)
	if err != nil || !b.Azure.NeedsWrite(ctx, b.PublicIP, b.PublicIP.Address != "") {
		return microerror.Mask(err)
	}
	return microerror.Mask(b.Azure.PutPublicIP(ctx, b.PublicIP, azurepart.Tags(ctx, b)))
}
