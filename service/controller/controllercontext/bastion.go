package controllercontext

import (
	"context"
	"strings"

	"github.com/giantswarm/microerror"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/gardener"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// Bastion is the bastion chain's part.
type Bastion struct {
	Object *extensions.Bastion
	Azure  *azure.Site
	// Cluster and Network read on first use, so that only the steps that have
	// something to build depend on them.
	Cluster func() (*gardener.Cluster, error)
	Network func() (*gardener.Network, error)

	// PublicIP and NIC are set by their steps, once they are ready.
	PublicIP, NIC azure.Part
}

// BastionFrom returns the bastion chain's part.
func BastionFrom(ctx context.Context) (*Bastion, error) {
	return part(ctx, func(cc *Context) *Bastion { return cc.Bastion })
}

// Find looks for one of the bastion's parts, by the suffix of its name. It also
// returns the owner, if that is somebody else. Parts without an owner are ours.
func (b *Bastion) Find(ctx context.Context, kind azure.Kind, suffix string) (found azure.Part, stranger string, err error) {
	found, err = b.Azure.Look(ctx, kind, key.BastionName(b.Object)+suffix)
	if err != nil || !found.Exists {
		return found, "", microerror.Mask(err)
	}
	// Rules have no tags and disks may have none, so they go with what they serve.
	switch owner := found.Tag(key.BastionOwnerTag); {
	case strings.EqualFold(owner, key.BastionOwner(b.Object)):
	case owner != "":
		stranger = owner
	case kind == azure.SecurityRule:
		_, stranger, err = b.Find(ctx, azure.NIC, key.BastionNIC)
	case kind == azure.Disk:
		_, stranger, err = b.Find(ctx, azure.VM, key.BastionVM)
	}
	return found, stranger, microerror.Mask(err)
}

// Own is Find for a step that is about to use the part, and fails if it is a stranger's.
func (b *Bastion) Own(ctx context.Context, kind azure.Kind, suffix string) (azure.Part, error) {
	found, stranger, err := b.Find(ctx, kind, suffix)
	if stranger != "" {
		err = person.Needed(gardener.CodeNameTaken,
			found.Name+" belongs to "+stranger+"; delete this Bastion and ask for one with another name",
			found.Ref())
	}
	return found, microerror.Mask(err)
}

// NothingBuilt reports that neither holdfast nor an earlier controller has worked on a Bastion.
func NothingBuilt(ctx context.Context, b *extensions.Bastion) bool {
	return chain.Pristine(ctx) && b.Status.Ingress == nil
}

// RecordPlace stores on the Bastion where its parts are.
func RecordPlace(ctx context.Context, p azure.Place) error {
	return microerror.Mask(chain.Record(ctx, map[string]string{
		"cloud": string(p.Cloud), "subscription": p.Subscription, "region": p.Region,
		"resourceGroup": p.ResourceGroup, "securityGroup": p.SecurityGroup,
	}))
}

// RecordedPlace returns what RecordPlace stored, unless part of it is lost.
func RecordedPlace(ctx context.Context) (azure.Place, bool) {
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
