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

// findSeedOwnership goes by the record, which is all there is once the seed cluster was given up on.
func findSeedOwnership(ctx context.Context, in *v1alpha1.GardenletInstallation, cc *controllercontext.Gardenlet) (err error) {
	cc.Garden.ClaimsSeed, err = isClaimed(ctx, in, cc.Garden.Cluster, key.SeedNameClaim(in))
	cc.Garden.OwnsSeed = cc.Garden.ClaimsSeed && chain.Recorded(ctx, key.RecordRelease) != ""
	return microerror.Mask(err)
}

// A claim is not enough: a gardenlet that was there before, and its Seed, become
// ours only when Helm stores the first revision, and only until someone else's
// release takes its place.
func findGardenletOwnership(ctx context.Context, in *v1alpha1.GardenletInstallation, cc *controllercontext.Gardenlet) error {
	owns, err := isClaimed(ctx, in, cc.SeedCluster.Cluster, key.SeedClusterClaim)
	if err != nil {
		return microerror.Mask(err)
	}
	if owns {
		history, err := cc.SeedCluster.Release().History(ctx)
		if err != nil {
			return microerror.Mask(err)
		}
		owns = !helm.IsForeign(history) && (len(history) > 0 || chain.Recorded(ctx, key.RecordRelease) != "")
	}
	cc.SeedCluster.OwnsGardenlet = owns
	if cc.Garden != nil {
		cc.Garden.OwnsSeed = cc.Garden.ClaimsSeed && owns
	}
	if !owns {
		return nil
	}
	// The teardown goes on after the release is gone.
	return microerror.Mask(chain.Record(ctx, map[string]string{key.RecordRelease: key.GardenletDeployment.String()}))
}

// A claim that was made and is now missing still counts. Another's never does.
func isClaimed(ctx context.Context, in *v1alpha1.GardenletInstallation, cluster *remote.Cluster, name types.NamespacedName) (bool, error) {
	claim := &corev1.ConfigMap{}
	found, err := cluster.Find(ctx, name, claim)
	if err != nil {
		return false, microerror.Mask(err)
	}
	if found {
		return key.IsMadeFor(in, claim), nil
	}
	return chain.Recorded(ctx, key.RecordClaimed) != "", nil
}
