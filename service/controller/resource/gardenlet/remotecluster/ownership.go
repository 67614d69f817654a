package remotecluster

import (
	"context"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// findSeedOwnership goes by the record, which is all there is once the seed cluster was abandoned.
func findSeedOwnership(ctx context.Context, in *v1alpha1.GardenletInstallation, cc *controllercontext.Gardenlet) (err error) {
	cc.Garden.ReservedSeedName, err = isReserved(ctx, in, cc.Garden.Cluster, key.SeedNameReservation(in))
	cc.Garden.OwnsSeed = cc.Garden.ReservedSeedName && chain.Recorded(ctx, key.RecordHelmRelease) != ""
	return microerror.Mask(err)
}

// A reservation is not enough: a gardenlet that was there before, and its Seed, become
// ours only when Helm stores the first revision, and only until someone else's
// Helm release takes its place.
func findGardenletOwnership(ctx context.Context, in *v1alpha1.GardenletInstallation, cc *controllercontext.Gardenlet) error {
	owns, err := isReserved(ctx, in, cc.SeedCluster.Cluster, key.SeedClusterReservation)
	if err != nil {
		return microerror.Mask(err)
	}
	if owns {
		history, err := cc.SeedCluster.HelmRelease.History(ctx)
		if err != nil {
			return microerror.Mask(err)
		}
		owns = !helm.IsForeign(history) && (len(history) > 0 || chain.Recorded(ctx, key.RecordHelmRelease) != "")
	}
	cc.SeedCluster.OwnsGardenlet = owns
	if cc.Garden != nil {
		cc.Garden.OwnsSeed = cc.Garden.ReservedSeedName && owns
	}
	if !owns {
		return nil
	}
	// The teardown goes on after the Helm release is gone.
	return microerror.Mask(chain.Record(ctx, map[string]string{key.RecordHelmRelease: key.GardenletDeployment.String()}))
}

// isReserved counts a reservation that was made and is now missing, but never another installation's.
func isReserved(ctx context.Context, in *v1alpha1.GardenletInstallation, cluster *remote.Cluster, name types.NamespacedName) (bool, error) {
	reservation := &corev1.ConfigMap{}
	found, err := cluster.Find(ctx, name, reservation)
	if err != nil {
		return false, microerror.Mask(err)
	}
	if found {
		return key.IsMadeFor(in, reservation), nil
	}
	return chain.Recorded(ctx, key.RecordReserved) != "", nil
}
