package controllercontext

import (
	"context"

	"github.com/Masterminds/semver/v3"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/holdfast-operator/holdfast/service/internal/garden"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// Gardenlet has a part for each cluster, as either may be abandoned.
type Gardenlet struct {
	Garden      *Garden
	SeedCluster *SeedCluster
	// SeedClusterTried tells a seed cluster that could not be reached from one that was abandoned.
	SeedClusterTried bool
}

// Garden is the gardenlet chain's view of the garden.
type Garden struct {
	garden.Garden
	// SeedName is the recorded one. The spec of a re-created installation may have another.
	SeedName string
	// Identifiers lead to this garden and that Seed. They may not be on record yet.
	Identifiers map[string]string
	// HasReservation is set if the Seed's name is reserved, and for this installation.
	HasReservation bool
	// OwnsSeed tells a teardown that the Seed is this installation's to remove.
	OwnsSeed bool
	// SeedSeenGone is set once this pass has found the Seed absent, or in a plan, would have.
	SeedSeenGone bool
	// BootstrapToken is set while the gardenlet has no certificate.
	BootstrapToken string
}

// SeedCluster is the gardenlet chain's view of the cluster that runs the gardenlet.
type SeedCluster struct {
	*remote.Cluster
	Kubeconfig []byte
	// Identifiers lead to this cluster. They may not be on record yet.
	Identifiers map[string]string
	// HelmRelease is the gardenlet's. It need not exist.
	HelmRelease helm.Release
	// Chart is set once this pass has loaded it.
	Chart *chart.Chart
	// GardenletVersion is what the finished rollout runs, if its image tells.
	GardenletVersion *semver.Version
	// GardenletPods are the names of that rollout's pods.
	GardenletPods []string
	// OwnsGardenlet is set in a teardown if this installation has installed it or taken it over.
	OwnsGardenlet bool
	// PodsPlanned is set in a plan once a step has listed the gardenlet's pods.
	PodsPlanned bool
}

// GardenFrom returns the garden.
func GardenFrom(ctx context.Context) (*Garden, error) {
	return part(ctx, func(cc *Context) *Garden { return cc.Gardenlet.Garden })
}

// SeedClusterFrom returns the seed cluster.
func SeedClusterFrom(ctx context.Context) (*SeedCluster, error) {
	return part(ctx, func(cc *Context) *SeedCluster { return cc.Gardenlet.SeedCluster })
}
