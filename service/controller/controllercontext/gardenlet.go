package controllercontext

import (
	"context"

	"github.com/Masterminds/semver/v3"

	"github.com/holdfast-operator/holdfast/service/internal/garden"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// Gardenlet has a part for each cluster, as either may be abandoned.
type Gardenlet struct {
	Garden      *Garden
	SeedCluster *SeedCluster
}

// Garden is the gardenlet chain's view of the garden.
type Garden struct {
	garden.Garden
	// ReservedSeedName is set in a teardown if this installation has reserved the Seed's name.
	ReservedSeedName bool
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
	// HelmRelease is the gardenlet's. It need not exist.
	HelmRelease helm.Release
	// GardenletVersion is what the finished rollout runs, if its image tells.
	GardenletVersion *semver.Version
	// GardenletPods are the names of that rollout's pods.
	GardenletPods []string
	// OwnsGardenlet is set in a teardown if this installation has installed it or taken it over.
	OwnsGardenlet bool
}

// GardenFrom returns the garden.
func GardenFrom(ctx context.Context) (*Garden, error) {
	return part(ctx, func(cc *Context) *Garden { return cc.Gardenlet.Garden })
}

// SeedClusterFrom returns the seed cluster.
func SeedClusterFrom(ctx context.Context) (*SeedCluster, error) {
	return part(ctx, func(cc *Context) *SeedCluster { return cc.Gardenlet.SeedCluster })
}
