package pods

import (
	"context"

	"github.com/giantswarm/microerror"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scale"
)

const (
	// CodeGardenletStopping is given until no gardenlet pod is left.
	CodeGardenletStopping = "GardenletStopping"
	// CodeSeedReturned is given when the gardenlet registered its Seed again before it stopped.
	CodeSeedReturned = "SeedReturned"
)

// EnsureDeleted stops the gardenlet, and then looks for the Seed once more.
func (*Resource) EnsureDeleted(ctx context.Context, _ any) error {
	cluster, err := controllercontext.SeedClusterFrom(ctx)
	if err != nil || !cluster.OwnsGardenlet {
		return microerror.Mask(err)
	}
	deployment := &appsv1.Deployment{}
	found, err := cluster.Find(ctx, key.GardenletDeployment, deployment)
	if found && *deployment.Spec.Replicas > 0 {
		err = stop(ctx, cluster, deployment)
	}
	if err != nil {
		return microerror.Mask(err)
	}

	running, err := scale.RunningPods(ctx, cluster)
	if err != nil {
		return microerror.Mask(err)
	}
	// Until its controller has caught up, it may yet start a pod.
	if len(running) == 0 && (deployment.Status.ObservedGeneration < deployment.Generation || deployment.Status.Replicas > 0) {
		running = []client.Object{deployment}
	}
	if len(running) > 0 {
		hold.Until(ctx, hold.Reason{Code: CodeGardenletStopping, Message: "Waiting for the gardenlet to stop", Blockers: cluster.Refs(running...)})
		return nil
	}
	return microerror.Mask(holdIfSeedReturned(ctx))
}

func stop(ctx context.Context, cluster *controllercontext.SeedCluster, deployment *appsv1.Deployment) error {
	running, err := scale.RunningPods(ctx, cluster)
	if err == nil {
		err = cluster.WillRemove(ctx, running...)
	}
	if err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(scale.Stop(ctx, cluster, deployment))
}

// holdIfSeedReturned ends the pass, so that the next one starts the gardenlet and deletes the Seed again.
func holdIfSeedReturned(ctx context.Context) error {
	g, err := controllercontext.GardenFrom(ctx)
	if err != nil || !g.SeedSeenGone {
		return nil // a person has abandoned the garden or the Seed
	}
	returned, err := g.Seed(ctx, g.SeedName)
	if returned != nil {
		hold.Until(ctx, hold.Reason{Code: CodeSeedReturned, Message: "The gardenlet registered its Seed again, which must go first", Blockers: g.Refs(returned)})
	}
	return microerror.Mask(err)
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	cluster, err := controllercontext.SeedClusterFrom(ctx)
	if err != nil || !cluster.OwnsGardenlet {
		return chain.Plan{}, microerror.Mask(err)
	}
	running, err := scale.RunningPods(ctx, cluster)
	cluster.PodsPlanned = true
	return chain.Plan{Deletes: cluster.Refs(running...)}, microerror.Mask(err)
}
