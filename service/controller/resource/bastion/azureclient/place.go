package azureclient

import (
	"cmp"
	"context"
	"errors"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/record"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/gardener"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// open gives the pass its Azure clients. The record wins over the Secret's
// subscription, because in another one everything would look absent.
func (r *Resource) open(ctx context.Context, b *controllercontext.Bastion, identity azure.Identity, deleting bool) (err error) {
	place, recorded := record.Place(ctx)
	if !recorded {
		return microerror.Mask(r.discover(ctx, b, identity, deleting))
	}
	if b.Azure, err = r.pool.Open(b.Object.Namespace, identity, place); err != nil || deleting || record.Name(ctx) != "" {
		return microerror.Mask(err)
	}

	// Version 0.1.0 did not record whose place it is. If nothing is there, it may have come with a copy.
	found, err := readSnapshot(ctx, b)
	if err != nil || found.exists {
		return microerror.Mask(err)
	}
	return microerror.Mask(r.discover(ctx, b, identity, deleting))
}

// discover accepts a place only after Azure has answered for it. So a Bastion
// whose credentials never worked stays pristine, and can be deleted without them.
func (r *Resource) discover(ctx context.Context, b *controllercontext.Bastion, identity azure.Identity, deleting bool) error {
	place, guessed, err := r.locate(b, !record.NothingBuilt(ctx, b.Object))
	if err != nil {
		return microerror.Mask(err)
	}
	place.Subscription = identity.Subscription
	if b.Azure, err = r.pool.Open(b.Object.Namespace, identity, place); err != nil {
		return microerror.Mask(err)
	}

	if guessed {
		err = confirmGuess(ctx, b)
	} else if err = b.Azure.ReadSecurityGroup(ctx); deleting && azure.IsAbsent(err) {
		err = nil
	}
	return microerror.Mask(err)
}

// locate needs both the Cluster and the Infrastructure for a new bastion, and
// makes do with what is left of them for an adopted one.
func (r *Resource) locate(b *controllercontext.Bastion, adopted bool) (place azure.Place, guessed bool, err error) {
	cluster, clusterErr := b.Cluster()
	network, networkErr := b.Network()
	for _, err := range []error{clusterErr, networkErr} {
		// A failed read is not a missing object.
		if _, unusable := errors.AsType[*hold.Error](err); err != nil && (!adopted || !unusable) {
			return place, false, microerror.Mask(err)
		}
	}

	namespace := b.Object.Namespace
	place = azure.Place{Cloud: r.fallback, ResourceGroup: namespace, SecurityGroup: gardener.DefaultSecurityGroup(namespace)}
	if network != nil {
		place = azure.Place{Cloud: azure.CloudOfRegion(network.Region), Region: network.Region, ResourceGroup: network.ResourceGroup, SecurityGroup: network.SecurityGroup}
	}
	if cluster != nil {
		place.Region = cluster.Region()
		place.Cloud, err = cluster.Cloud()
	}
	return place, network == nil, microerror.Mask(err)
}

// confirmGuess accepts a guessed group only if something of this bastion is in it.
func confirmGuess(ctx context.Context, b *controllercontext.Bastion) error {
	found, err := readSnapshot(ctx, b)
	if err != nil {
		return microerror.Mask(err)
	}
	self := chain.OwnerMark(ctx)
	if owner := found.mark(self).Object; found.exists && (owner == "" || owner == self.Object) {
		b.Azure.Region = cmp.Or(b.Azure.Region, found.region)
		return nil
	}
	return person.Needed(gardener.CodePlaceUnknown, "The Bastion has no record and its Infrastructure is gone or empty. Nothing named "+key.BastionName(b.Object)+
		" is in resource group "+b.Azure.ResourceGroup+", but that group is only a guess. Restore the Infrastructure, or check Azure and abandon step azure")
}
