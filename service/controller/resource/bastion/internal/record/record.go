// Package record stores on a Bastion the identifiers that its teardown needs.
package record

import (
	"context"

	"github.com/giantswarm/microerror"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// NothingBuilt reports that neither holdfast nor an earlier controller has worked on a Bastion.
func NothingBuilt(ctx context.Context, b *extensions.Bastion) bool {
	return chain.Pristine(ctx) && b.Status.Ingress == nil
}

// SetPlace stores where the bastion's parts are.
func SetPlace(ctx context.Context, p azure.Place) error {
	return microerror.Mask(chain.Record(ctx, map[string]string{
		"cloud": string(p.Cloud), "subscription": p.Subscription, "region": p.Region,
		"resourceGroup": p.ResourceGroup, "securityGroup": p.SecurityGroup,
	}))
}

// Place returns what SetPlace stored, unless part of it is lost.
func Place(ctx context.Context) (azure.Place, bool) {
	cloud, known := azure.CloudNamed(chain.Recorded(ctx, "cloud"))
	p := azure.Place{
		Cloud: cloud, Subscription: chain.Recorded(ctx, "subscription"), Region: chain.Recorded(ctx, "region"),
		ResourceGroup: chain.Recorded(ctx, "resourceGroup"), SecurityGroup: chain.Recorded(ctx, "securityGroup"),
	}
	if !known || p.Subscription == "" || p.ResourceGroup == "" || p.SecurityGroup == "" {
		return azure.Place{}, false
	}
	return p, true
}
