package remotecluster

import (
	"cmp"
	"context"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/owner"
	"github.com/holdfast-operator/holdfast/service/internal/garden"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// Garden is the first Setup step. The reservation of the Seed's name decides who
// owns the installation's things. If there is none, the next step decides.
type Garden struct{ connector }

// NewGarden returns the step.
func NewGarden(c client.Client, clusters *remote.Pool) *Garden {
	return &Garden{connector{client: c, clusters: clusters, cluster: key.GardenCluster}}
}

// Name implements resource.Interface.
func (*Garden) Name() string { return "garden" }

// EnsureCreated connects, and holds if the Seed is another installation's.
func (r *Garden) EnsureCreated(ctx context.Context, obj any) error {
	return microerror.Mask(r.setUp(ctx, obj, false))
}

// EnsureDeleted connects, and lets the installation go if the Seed is another's.
func (r *Garden) EnsureDeleted(ctx context.Context, obj any) error {
	return microerror.Mask(r.setUp(ctx, obj, true))
}

func (r *Garden) setUp(ctx context.Context, obj any, deleting bool) error {
	in, cc, err := controllercontext.ForSetup[*v1alpha1.GardenletInstallation](ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	r.protectRecorded(ctx, in)
	seedName := cmp.Or(chain.Recorded(ctx, key.RecordSeed), in.Spec.SeedName)
	found, err := r.connect(ctx, in, key.SeedNameReservation(seedName), deleting)
	if deleting && chain.Pristine(ctx) && found.reservation == nil {
		// It has written nothing, so not even a garden that is down keeps it.
		chain.GoWithoutSetup(ctx)
		return nil
	}
	if err != nil {
		return microerror.Mask(err)
	}

	found.identifiers[key.RecordSeed] = seedName
	g := &controllercontext.Garden{Garden: garden.Garden{Cluster: found.cluster}, SeedName: seedName, Identifiers: found.identifiers}
	if found.reservation != nil {
		if err := r.own(ctx, in, found.identifiers, found.reservation); err != nil {
			return microerror.Mask(err)
		}
		if err := owner.Take(ctx, found.cluster, in, found.reservation, found.identifiers); err != nil {
			return microerror.Mask(err)
		}
		// The record is all there is to go by if the seed cluster is abandoned.
		g.HasReservation, g.OwnsSeed = true, chain.Recorded(ctx, key.RecordHelmRelease) != ""
	}
	cc.Gardenlet.Garden = g
	return nil
}
