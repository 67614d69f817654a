// Package reservation reserves a Seed's name and a seed cluster for one
// installation. A reservation is a ConfigMap with a fixed name, so only one
// creator can win it, from whichever management cluster.
package reservation

import (
	"cmp"
	"context"
	"errors"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/owner"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// Resource is the step. Its name is "claim", which annotations and TeardownRecords store.
type Resource struct{ charts helm.Charts }

// New returns the step.
func New(charts helm.Charts) *Resource { return &Resource{charts: charts} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "claim" }

// EnsureDeleted deletes the reservations.
func (*Resource) EnsureDeleted(ctx context.Context, obj any) error {
	return eachReservation(ctx, obj, func(cluster *remote.Cluster, reservation *corev1.ConfigMap) error {
		_, err := cluster.RemoveOrHold(ctx, reservation)
		return microerror.Mask(err)
	})
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, obj any) (plan chain.Plan, err error) {
	err = eachReservation(ctx, obj, func(cluster *remote.Cluster, reservation *corev1.ConfigMap) error {
		plan.Deletes = append(plan.Deletes, cluster.Ref(reservation, ""))
		return nil
	})
	cc, noContext := controllercontext.FromContext(ctx)
	if !errors.Is(err, chain.ErrNeedsSetup) || noContext != nil {
		return plan, microerror.Mask(err)
	}
	// With one cluster abandoned, the step still does its part in the other.
	clusters := cc.Gardenlet
	if clusters.SeedCluster != nil || clusters.Garden != nil && !clusters.SeedClusterTried {
		return plan, nil
	}
	if seedName := chain.Recorded(ctx, key.RecordSeed); seedName != "" {
		plan.Deletes = append(plan.Deletes, unseen(key.SeedCluster, key.SeedClusterReservation))
		if clusters.Garden == nil {
			plan.Deletes = append(plan.Deletes, unseen(key.GardenCluster, key.SeedNameReservation(seedName)))
		}
	}
	return plan, microerror.Mask(err)
}

// unseen refers to a reservation in a cluster that cannot be reached.
func unseen(cluster string, name types.NamespacedName) hold.Ref {
	return hold.Ref{Cluster: cluster, APIVersion: "v1", Kind: "ConfigMap", Namespace: name.Namespace, Name: name.Name}
}

// eachReservation visits our reservation in one cluster even if the other was abandoned.
func eachReservation(ctx context.Context, obj any, visit func(*remote.Cluster, *corev1.ConfigMap) error) error {
	in, err := key.ToInstallation(obj)
	if err != nil {
		return microerror.Mask(err)
	}
	var locations []location
	seedCluster, noSeedCluster := controllercontext.SeedClusterFrom(ctx)
	if noSeedCluster == nil {
		locations = append(locations, location{seedCluster.Cluster, key.SeedClusterReservation})
	}
	g, noGarden := controllercontext.GardenFrom(ctx)
	if noGarden == nil {
		locations = append(locations, location{g.Cluster, key.SeedNameReservation(g.SeedName)})
	}
	for _, l := range locations {
		reservation := &corev1.ConfigMap{}
		found, err := l.cluster.Find(ctx, l.name, reservation)
		if found && owner.Made(ctx, in, reservation) {
			err = visit(l.cluster, reservation)
		}
		if _, held := hold.FromContext(ctx); held || err != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(cmp.Or(noSeedCluster, noGarden))
}

// location is where a reservation is stored.
type location struct {
	cluster *remote.Cluster
	name    types.NamespacedName
}
