package pods

import (
	"context"

	"github.com/giantswarm/microerror"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scale"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
)

const (
	// CodeGardenletStopping is given until no gardenlet pod is left.
	CodeGardenletStopping = "GardenletStopping"
	// CodeSeedReturned is given when the gardenlet registered its Seed again before it stopped.
	CodeSeedReturned = "SeedReturned"
)

// EnsureDeleted stops the gardenlet, and then looks for the Seed once more.
func (*Resource) EnsureDeleted(ctx context.Context, obj any) error {
	in, cluster, err := scope.InSeedCluster(ctx, obj)
	if err != nil || !cluster.OwnsGardenlet {
		return microerror.Mask(err)
	}
	deployment := &appsv1.Deployment{}
	found, err := cluster.Find(ctx, key.GardenletDeployment, deployment)
	if found {
		err = scale.Stop(ctx, cluster, deployment)
	}
	if err != nil {
		return microerror.Mask(err)
	}

	running, err := runningPods(ctx, cluster)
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
	return microerror.Mask(holdIfSeedReturned(ctx, in.Spec.SeedName))
}

// holdIfSeedReturned ends the pass, so that the next one starts the gardenlet and deletes the Seed again.
func holdIfSeedReturned(ctx context.Context, name string) error {
	g, err := controllercontext.GardenFrom(ctx)
	if err != nil || !g.SeedSeenGone {
		return nil // a person has abandoned the garden or the Seed
	}
	returned, err := g.Seed(ctx, name)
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
	running, err := runningPods(ctx, cluster)
	return chain.Plan{Deletes: cluster.Refs(running...)}, microerror.Mask(err)
}

func runningPods(ctx context.Context, cluster *controllercontext.SeedCluster) ([]client.Object, error) {
	var pods corev1.PodList
	if err := cluster.List(ctx, &pods, client.InNamespace(key.GardenNamespace), client.MatchingLabels{"app": "gardener", "role": "gardenlet"}); err != nil {
		return nil, microerror.Mask(err)
	}
	var running []client.Object
	for _, pod := range pods.Items {
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			running = append(running, &pod)
		}
	}
	return running, nil
}
