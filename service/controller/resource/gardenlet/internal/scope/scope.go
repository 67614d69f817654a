// Package scope gathers what a gardenlet step starts from: its installation and
// the clusters that Setup has connected to.
//
// A teardown step asks only for the cluster that it works in, so that it still
// runs after a person has abandoned the other one.
package scope

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// Install is the scope of a create, which needs both clusters and a valid configuration.
type Install struct {
	Installation *v1alpha1.GardenletInstallation
	Config       key.GardenletConfig
	Garden       *controllercontext.Garden
	SeedCluster  *controllercontext.SeedCluster
}

// ForInstall fails if the installation's configuration is invalid, or names another Seed than the record.
func ForInstall(ctx context.Context, obj any) (i Install, err error) {
	if i.Installation, i.Garden, err = InGarden(ctx, obj); err != nil {
		return i, microerror.Mask(err)
	}
	if i.SeedCluster, err = controllercontext.SeedClusterFrom(ctx); err != nil {
		return i, microerror.Mask(err)
	}
	if built, named := i.Garden.SeedName, i.Installation.Spec.SeedName; built != named {
		return i, person.Neededf(chain.CodeIdentityChanged, "The installation has built Seed %s, and now asks for %s; delete it to remove %[1]s, or detach it and create it again", built, named)
	}
	i.Config, err = key.ParseGardenletConfig(i.Installation)
	return i, microerror.Mask(err)
}

// InGarden is the scope of a step that works in the garden.
func InGarden(ctx context.Context, obj any) (*v1alpha1.GardenletInstallation, *controllercontext.Garden, error) {
	return withInstallation(ctx, obj, controllercontext.GardenFrom)
}

// InSeedCluster is the scope of a step that works in the seed cluster.
func InSeedCluster(ctx context.Context, obj any) (*v1alpha1.GardenletInstallation, *controllercontext.SeedCluster, error) {
	return withInstallation(ctx, obj, controllercontext.SeedClusterFrom)
}

// OwnGardenlet returns the seed cluster to a teardown step that can do without
// it. It reports false if that cluster was abandoned, or its gardenlet is not ours.
func OwnGardenlet(ctx context.Context) (*controllercontext.SeedCluster, bool) {
	cluster, err := controllercontext.SeedClusterFrom(ctx)
	return cluster, err == nil && cluster.OwnsGardenlet
}

func withInstallation[T any](ctx context.Context, obj any, from func(context.Context) (*T, error)) (*v1alpha1.GardenletInstallation, *T, error) {
	in, err := key.ToInstallation(obj)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	cluster, err := from(ctx)
	return in, cluster, microerror.Mask(err)
}
