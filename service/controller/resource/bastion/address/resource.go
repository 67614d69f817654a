// Package address tells gardenlet where users can connect.
package address

import (
	"context"

	"github.com/giantswarm/microerror"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/azurepart"
)

// Resource is a step of the bastion chain.
type Resource struct{ azurepart.Teardown }

// New returns the step.
func New() *Resource {
	return &Resource{azurepart.Teardown{Step: "address"}}
}

// EnsureCreated writes status.ingress, which must be there before Gardener is told of success.
func (*Resource) EnsureCreated(ctx context.Context, _ any) error {
	b, err := controllercontext.BastionFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(chain.PatchStatus(ctx, func() { b.Object.Status.Ingress = &extensions.Ingress{IP: b.PublicIP.Address} }))
}
