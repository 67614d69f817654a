// Package azurepart finds and deletes the Azure resources that a bastion is made of.
package azurepart

import (
	"context"
	"strings"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/gardener"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// Find reads one of the bastion's parts, by the suffix of its name. It also
// returns the owner, if that is another Bastion. A part without an owner tag is
// ours, because Gardener's own controller sets none.
func Find(ctx context.Context, b *controllercontext.Bastion, kind azure.Kind, suffix string) (found azure.Part, otherOwner string, err error) {
	found, err = b.Azure.Get(ctx, kind, key.BastionName(b.Object)+suffix)
	if err != nil || !found.Exists {
		return found, "", microerror.Mask(err)
	}
	// Rules have no tags and disks may have none, so they go with what they serve.
	switch owner := found.Tag(key.BastionOwnerTag); {
	case strings.EqualFold(owner, key.BastionOwner(b.Object)):
	case owner != "":
		otherOwner = owner
	case kind == azure.SecurityRule:
		_, otherOwner, err = Find(ctx, b, azure.NIC, key.BastionNIC)
	case kind == azure.Disk:
		_, otherOwner, err = Find(ctx, b, azure.VM, key.BastionVM)
	}
	return found, otherOwner, microerror.Mask(err)
}

// FindOwn is Find for a step that is about to use the part. It fails if another Bastion owns it.
func FindOwn(ctx context.Context, b *controllercontext.Bastion, kind azure.Kind, suffix string) (azure.Part, error) {
	found, otherOwner, err := Find(ctx, b, kind, suffix)
	if otherOwner != "" {
		err = person.Needed(gardener.CodeNameTaken,
			found.Name+" belongs to "+otherOwner+"; delete this Bastion and ask for one with another name",
			found.Ref())
	}
	return found, microerror.Mask(err)
}
