// Package seedusers holds a teardown while anything in the garden uses the Seed.
package seedusers

import (
	"context"

	"github.com/giantswarm/microerror"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scale"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
)

// CodeSeedInUse is given while a Shoot, ManagedSeed, BackupEntry or foreign BackupBucket names the Seed.
const CodeSeedInUse = "SeedInUse"

// Resource is the users step.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "users" }

// EnsureCreated has nothing to create.
func (*Resource) EnsureCreated(context.Context, any) error { return nil }

// EnsureDeleted holds while the Seed has users, even if the Seed itself has gone.
func (*Resource) EnsureDeleted(ctx context.Context, _ any) error {
	users, watched, err := find(ctx)
	if err != nil || len(users) == 0 {
		return microerror.Mask(err)
	}
	if _, err := scale.EnsureRunning(ctx); err != nil {
		return microerror.Mask(err)
	}
	hold.Until(ctx, hold.Reason{Code: CodeSeedInUse, Message: "Waiting for the Seed's users to be deleted or moved", Blockers: users, Watched: watched})
	return nil
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	users, _, err := find(ctx)
	return chain.Plan{Blockers: users}, microerror.Mask(err)
}

func find(ctx context.Context) (users []hold.Ref, watched bool, err error) {
	g, err := controllercontext.GardenFrom(ctx)
	if err != nil {
		return nil, false, microerror.Mask(err)
	}
	if !g.OwnsSeed {
		// The Seed's users need the gardenlet too, even if its name is not reserved.
		if installed, err := isInstalled(ctx); !installed {
			return nil, false, microerror.Mask(err)
		}
	}
	watched = g.WatchUsers(ctx, g.SeedName)
	users, covered, err := g.Users(ctx, g.SeedName)
	return users, watched && covered, microerror.Mask(err)
}

func isInstalled(ctx context.Context) (bool, error) {
	cluster, ours := scope.OwnGardenlet(ctx)
	if !ours {
		return false, nil
	}
	found, err := cluster.Find(ctx, key.GardenletDeployment, &appsv1.Deployment{})
	return found, microerror.Mask(err)
}
