package controllercontext

import (
	"context"

	"github.com/Masterminds/semver/v3"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/garden"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// Gardenlet has a part for each cluster, as either may be given up on.
type Gardenlet struct {
	Garden      *Garden
	SeedCluster *SeedCluster
}

// Garden is the gardenlet chain's view of the garden.
type Garden struct {
	garden.Garden
	// ClaimsSeed is set in a teardown if this installation has reserved the Seed's name.
	ClaimsSeed bool
	// OwnsSeed is set in a teardown if the Seed is this installation's to remove.
	OwnsSeed bool
	// SeedSeenGone is set once this pass has found the Seed absent.
	SeedSeenGone bool
	// BootstrapToken is set while the gardenlet has no certificate.
	BootstrapToken string
}

// SeedCluster is the gardenlet chain's view of the cluster that runs the gardenlet.
type SeedCluster struct {
	*remote.Cluster
	Kubeconfig []byte
	// GardenletVersion is what the finished rollout runs, if its image tells.
	GardenletVersion *semver.Version
	// GardenletPods are the names of that rollout's pods.
	GardenletPods []string
	// OwnsGardenlet is set in a teardown if this installation has installed it or taken it over.
	OwnsGardenlet bool
}

// Release is the gardenlet's Helm release.
func (s *SeedCluster) Release() helm.Release {
	return helm.Release{Cluster: s.Cluster, Namespace: key.GardenNamespace, Name: key.GardenletName}
}

// GardenFrom returns the garden.
func GardenFrom(ctx context.Context) (*Garden, error) {
	return part(ctx, func(cc *Context) *Garden { return cc.Gardenlet.Garden })
}

// SeedClusterFrom returns the seed cluster.
func SeedClusterFrom(ctx context.Context) (*SeedCluster, error) {
	return part(ctx, func(cc *Context) *SeedCluster { return cc.Gardenlet.SeedCluster })
}

// InGarden returns what a step that works in the garden starts from.
func InGarden(ctx context.Context, obj any) (*v1alpha1.GardenletInstallation, *Garden, error) {
	return withInstallation(ctx, obj, GardenFrom)
}

// InSeedCluster returns what a step that works in the seed cluster starts from.
func InSeedCluster(ctx context.Context, obj any) (*v1alpha1.GardenletInstallation, *SeedCluster, error) {
	return withInstallation(ctx, obj, SeedClusterFrom)
}

func withInstallation[T any](ctx context.Context, obj any, from func(context.Context) (*T, error)) (*v1alpha1.GardenletInstallation, *T, error) {
	in, err := key.ToInstallation(obj)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	cluster, err := from(ctx)
	return in, cluster, microerror.Mask(err)
}

// Installing is all that a step has on the way up, when both clusters are there.
type Installing struct {
	Installation *v1alpha1.GardenletInstallation
	Config       key.GardenletConfig
	Garden       *Garden
	SeedCluster  *SeedCluster
}

// ForInstalling fails if the installation's configuration is invalid.
func ForInstalling(ctx context.Context, obj any) (i Installing, err error) {
	if i.Installation, i.Garden, err = InGarden(ctx, obj); err != nil {
		return i, microerror.Mask(err)
	}
	if i.SeedCluster, err = SeedClusterFrom(ctx); err != nil {
		return i, microerror.Mask(err)
	}
	i.Config, err = key.ParseGardenletConfig(i.Installation)
	return i, microerror.Mask(err)
}
