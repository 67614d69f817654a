// Package azurepart finds and deletes the Azure resources that a bastion is made of.
package azurepart

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// Find returns one of the bastion's parts, by the suffix of its name. A pass reads
// each part once, so a step gets the very reading whose owner the Setup step has checked.
func Find(ctx context.Context, b *controllercontext.Bastion, kind azure.Kind, suffix string) (azure.Part, error) {
	found, err := b.Azure.Get(ctx, kind, key.BastionName(b.Object)+suffix)
	return found, microerror.Mask(err)
}

// Tags are those of a new part.
func Tags(ctx context.Context, b *controllercontext.Bastion) map[string]string {
	return key.BastionTags(b.Object, chain.OwnerMark(ctx))
}
