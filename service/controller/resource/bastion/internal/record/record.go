// Package record knows the identifiers that a Bastion's teardown needs.
package record

import (
	"context"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// NothingBuilt reports that neither holdfast nor an earlier controller has worked on a Bastion.
func NothingBuilt(ctx context.Context, b *extensions.Bastion) bool {
	return chain.Pristine(ctx) && b.Status.Ingress == nil
}

// Identifiers say where a Bastion's parts are, and what they are called.
func Identifiers(p azure.Place, b *extensions.Bastion) map[string]string {
	return map[string]string{
		"cloud": string(p.Cloud), key.BastionSubscriptionID: p.Subscription, "region": p.Region,
		key.BastionResourceGroupID: p.ResourceGroup, "securityGroup": p.SecurityGroup, key.BastionNameID: key.BastionName(b),
	}
}

// Name is that of the machine for which the place was recorded. Version 0.1.0 left it empty.
func Name(ctx context.Context) string { return chain.Recorded(ctx, key.BastionNameID) }

// Place returns the recorded place, unless part of it is lost.
func Place(ctx context.Context) (azure.Place, bool) {
	cloud, known := azure.CloudNamed(chain.Recorded(ctx, "cloud"))
	p := azure.Place{
		Cloud: cloud, Subscription: chain.Recorded(ctx, key.BastionSubscriptionID), Region: chain.Recorded(ctx, "region"),
		ResourceGroup: chain.Recorded(ctx, key.BastionResourceGroupID), SecurityGroup: chain.Recorded(ctx, "securityGroup"),
	}
	if !known || p.Subscription == "" || p.ResourceGroup == "" || p.SecurityGroup == "" {
		return azure.Place{}, false
	}
	return p, true
}
