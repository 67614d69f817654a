// Package reservation reserves a Seed's name and a seed cluster for one
// installation. A claim is a ConfigMap, which only one creator can win, from
// whichever management cluster.
package reservation

import (
	"cmp"
	"context"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

// Resource is the claim step.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "claim" }

// EnsureDeleted gives up the claims.
func (*Resource) EnsureDeleted(ctx context.Context, obj any) error {
	return eachClaim(ctx, obj, func(cluster *remote.Cluster, claim *corev1.ConfigMap) error {
		_, err := cluster.RemoveOrHold(ctx, claim)
		return microerror.Mask(err)
	})
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, obj any) (plan chain.Plan, err error) {
	err = eachClaim(ctx, obj, func(cluster *remote.Cluster, claim *corev1.ConfigMap) error {
		plan.Deletes = append(plan.Deletes, cluster.Ref(claim, ""))
		return nil
	})
	return plan, microerror.Mask(err)
}

// eachClaim visits the claim in one cluster even if the other was given up on.
func eachClaim(ctx context.Context, obj any, visit func(*remote.Cluster, *corev1.ConfigMap) error) error {
	in, err := key.ToInstallation(obj)
	if err != nil {
		return microerror.Mask(err)
	}
	var places []place
	seedCluster, noSeedCluster := controllercontext.SeedClusterFrom(ctx)
	if noSeedCluster == nil {
		places = append(places, place{seedCluster.Cluster, key.SeedClusterClaim})
	}
	g, noGarden := controllercontext.GardenFrom(ctx)
	if noGarden == nil {
		places = append(places, place{g.Cluster, key.SeedNameClaim(in)})
	}
	for _, p := range places {
		claim := &corev1.ConfigMap{}
		found, err := p.cluster.Find(ctx, p.name, claim)
		if found && key.IsMadeFor(in, claim) {
			err = visit(p.cluster, claim)
		}
		if _, held := hold.FromContext(ctx); held || err != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(cmp.Or(noSeedCluster, noGarden))
}

type place struct {
	cluster *remote.Cluster
	name    types.NamespacedName
}
