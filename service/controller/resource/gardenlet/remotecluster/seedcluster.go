package remotecluster

import (
	"context"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/owner"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// SeedCluster is the second Setup step.
type SeedCluster struct{ connector }

// NewSeedCluster returns the step.
func NewSeedCluster(c client.Client, clusters *remote.Pool) *SeedCluster {
	return &SeedCluster{connector{client: c, clusters: clusters, cluster: key.SeedCluster}}
}

// Name implements resource.Interface.
func (*SeedCluster) Name() string { return "seedcluster" }

// EnsureCreated connects, and marks the seed cluster's reservation if it is ours.
func (r *SeedCluster) EnsureCreated(ctx context.Context, obj any) error {
	return microerror.Mask(r.setUp(ctx, obj, false))
}

// EnsureDeleted also tells the teardown what is this installation's to remove.
func (r *SeedCluster) EnsureDeleted(ctx context.Context, obj any) error {
	if chain.Pristine(ctx) {
		chain.GoWithoutSetup(ctx)
		return nil
	}
	return microerror.Mask(r.setUp(ctx, obj, true))
}

func (r *SeedCluster) setUp(ctx context.Context, obj any, deleting bool) error {
	in, all, err := controllercontext.ForSetup[*v1alpha1.GardenletInstallation](ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	cc := &all.Gardenlet
	cc.SeedClusterTried = true
	found, err := r.connect(ctx, in, key.SeedClusterReservation, deleting)
	if err != nil {
		return microerror.Mask(err)
	}
	reserved, err := r.isOurs(ctx, in, cc.Garden, found)
	if reserved {
		err = owner.Take(ctx, found.cluster, in, found.reservation, found.identifiers)
	}
	if err != nil {
		return microerror.Mask(err)
	}

	cc.SeedCluster = &controllercontext.SeedCluster{
		Cluster: found.cluster, Kubeconfig: found.kubeconfig, Identifiers: found.identifiers,
		HelmRelease: helm.Release{Cluster: found.cluster, Namespace: key.GardenNamespace, Name: key.GardenletName},
	}
	if !deleting {
		return nil
	}
	// A reservation that has gone missing still counts, but not without the garden: a copy has the same record.
	wasReserved := found.reservation == nil && cc.Garden != nil && chain.Recorded(ctx, key.RecordReserved) != ""
	return microerror.Mask(findGardenletOwnership(ctx, cc, reserved || wasReserved))
}

// isOurs reports whether the seed cluster has a reservation, and it is this installation's.
// It follows the garden's reservation. If that is missing, or the garden was abandoned, its own mark decides.
func (r *SeedCluster) isOurs(ctx context.Context, in *v1alpha1.GardenletInstallation, g *controllercontext.Garden, found connection) (bool, error) {
	identifiers := map[string]string{key.RecordGardenID: chain.Recorded(ctx, key.RecordGardenID), key.RecordSeed: chain.Recorded(ctx, key.RecordSeed)}
	if g != nil {
		identifiers = g.Identifiers
	}
	reservation := found.reservation
	if g != nil && g.HasReservation || key.GardenletIdentity(identifiers) == "" {
		return reservation != nil && owner.Made(ctx, in, reservation), nil
	}
	if reservation != nil && !owner.Reserves(reservation, identifiers) {
		reservation = nil // another Seed's, which no adoption takes
	}
	err := r.own(ctx, in, identifiers, reservation)
	return err == nil && reservation != nil, microerror.Mask(err)
}

// A reservation is not enough: a gardenlet that was there before, and its Seed, become
// ours only when Helm stores the first revision, and only until someone else's
// Helm release takes its place.
func findGardenletOwnership(ctx context.Context, cc *controllercontext.Gardenlet, reserved bool) error {
	owns := false
	if reserved {
		history, err := cc.SeedCluster.HelmRelease.History(ctx)
		if err != nil {
			return microerror.Mask(err)
		}
		owns = !helm.IsForeign(history) && (len(history) > 0 || chain.Recorded(ctx, key.RecordHelmRelease) != "")
	}
	cc.SeedCluster.OwnsGardenlet = owns
	if g := cc.Garden; g != nil {
		g.OwnsSeed = owns && (g.HasReservation || chain.Recorded(ctx, key.RecordReserved) != "")
	}
	if !owns {
		return nil
	}
	// The teardown goes on after the Helm release is gone.
	return microerror.Mask(chain.Record(ctx, map[string]string{key.RecordHelmRelease: key.GardenletDeployment.String()}))
}
