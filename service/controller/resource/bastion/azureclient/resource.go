// Package azureclient starts a pass over a Bastion: it finds out where the parts
// are and whose they are, records that, and puts the Azure clients in the controller context.
package azureclient

import (
	"context"
	"sync"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/record"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
	"github.com/holdfast-operator/holdfast/service/internal/gardener"
)

// Resource is the bastion chain's Setup.
type Resource struct {
	client   client.Client
	pool     *azure.Pool
	fallback azure.Cloud
}

// New takes the fallback cloud, in which to look for an adopted bastion whose
// Cluster and Infrastructure are both gone.
func New(c client.Client, pool *azure.Pool, fallback azure.Cloud) *Resource {
	return &Resource{client: c, pool: pool, fallback: fallback}
}

// Name implements resource.Interface.
func (*Resource) Name() string { return "azure" }

// EnsureDeleted needs the same as EnsureCreated.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error { return r.ensure(ctx, obj, true) }

// EnsureCreated fills the controller context.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	return r.ensure(ctx, obj, false)
}

func (r *Resource) ensure(ctx context.Context, obj any, deleting bool) error {
	b, cc, err := controllercontext.ForSetup[*extensions.Bastion](ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	if err := gardener.Begin(ctx, b); err != nil {
		return microerror.Mask(err)
	}
	if name := record.Name(ctx); name != "" && name != key.BastionName(b) {
		// The runner misses a copy whose status version 0.1.0 wrote last, if the original's Inventory is not here.
		if err := chain.Disown(ctx); err != nil {
			return microerror.Mask(err)
		}
	}
	// One that was held for another owner's sake looks again, so that the runner records whom it spared.
	if deleting && record.NothingBuilt(ctx, b) && !gardener.IsNotOwner(chain.PreviousHold(ctx)) {
		chain.GoWithoutSetup(ctx)
		return nil
	}

	secret, err := credential.Read(ctx, r.client, key.BastionChain, b, key.BastionSecret(b))
	if err != nil {
		return microerror.Mask(err)
	}
	identity, err := azure.ReadIdentity(secret)
	if err != nil {
		return microerror.Mask(err)
	}

	part := &controllercontext.Bastion{Object: b}
	part.Cluster = sync.OnceValues(func() (*gardener.Cluster, error) { return gardener.ReadCluster(ctx, r.client, b.Namespace) })
	part.Network = sync.OnceValues(func() (*gardener.Network, error) {
		cluster, _ := part.Cluster() // it only helps to choose among several
		return gardener.ReadNetwork(ctx, r.client, b.Namespace, cluster)
	})
	if err := r.open(ctx, part, identity, deleting); err != nil {
		return microerror.Mask(err)
	}
	if err := own(ctx, part); err != nil {
		return microerror.Mask(err)
	}
	cc.Bastion = part
	return nil
}
