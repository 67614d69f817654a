// Package selfupgrade removes the Gardenlet object, from which a gardenlet upgrades itself.
package selfupgrade

import (
	"context"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/upgrader"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// CodeGardenletManaged is given while a Gardenlet object exists that is not the installation's.
const CodeGardenletManaged = "GardenletManaged"

// Resource is the selfupgrade step.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "selfupgrade" }

// EnsureCreated records the object, which the gardenlet creates.
func (*Resource) EnsureCreated(ctx context.Context, obj any) error {
	i, err := scope.ForInstall(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	found, err := upgrader.Find(ctx, i.Garden, i.SeedCluster, true)
	if found != nil && err == nil {
		_, err = upgrader.IsOurs(ctx, i.SeedCluster, found)
	}
	if apierrors.IsForbidden(err) && found == nil {
		return nil // it matters only to an upgrade or a teardown, which ask again
	}
	return microerror.Mask(err)
}

// EnsureDeleted deletes the object if it is ours, and holds until it has gone.
func (*Resource) EnsureDeleted(ctx context.Context, _ any) error {
	g, found, ours, err := find(ctx)
	if err != nil || found == nil {
		return microerror.Mask(err)
	}
	if !ours {
		g.WatchGardenlet(ctx, g.SeedName)
		hold.Until(ctx, hold.Reason{
			Code:        CodeGardenletManaged,
			Message:     "Someone else's Gardenlet object would bring the gardenlet back; delete it",
			Blockers:    g.Refs(found),
			NeedsPerson: true,
		})
		return nil
	}

	if found.GetDeletionTimestamp() == nil {
		if err := g.WillRemove(ctx, found); err != nil {
			return microerror.Mask(err)
		}
		if err := g.DeleteGardenlet(ctx, found); err != nil {
			return microerror.Mask(err)
		}
	}
	if found, err = g.Gardenlet(ctx, g.SeedName); found != nil {
		hold.Until(ctx, hold.Reason{Code: remote.CodeObjectsRemain, Message: "Waiting for the deleted Gardenlet object to go", Blockers: g.Refs(found)})
	}
	return microerror.Mask(err)
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	g, found, ours, err := find(ctx)
	switch {
	case err != nil || found == nil:
		return chain.Plan{}, microerror.Mask(err)
	case ours:
		return chain.Plan{Deletes: g.Refs(found)}, nil
	}
	return chain.Plan{Blockers: g.Refs(found)}, nil
}

func find(ctx context.Context) (g *controllercontext.Garden, found *unstructured.Unstructured, ours bool, err error) {
	if g, err = controllercontext.GardenFrom(ctx); err != nil || !g.OwnsSeed {
		return g, nil, false, microerror.Mask(err)
	}
	cluster, _ := scope.OwnGardenlet(ctx) // nil if it was abandoned
	if found, err = upgrader.Find(ctx, g, cluster, false); found != nil && err == nil {
		ours, err = upgrader.IsOurs(ctx, cluster, found)
	}
	return g, found, ours, microerror.Mask(err)
}
