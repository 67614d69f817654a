// Package pods waits for the gardenlet's rollout, and stops the
// gardenlet in a way that can be undone until its Seed is known to stay gone.
package pods

import (
	"context"
	"fmt"
	"strconv"

	"github.com/giantswarm/microerror"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// stoppedAnnotation holds the replicas that a stopped Deployment had.
const stoppedAnnotation = "holdfast.dev/stopped-replicas"

// Resource is the pods step.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "pods" }

// Resume starts a gardenlet that this step has stopped. The steps ahead of it
// call this when they wait for something that only a gardenlet can do. It returns
// the Deployment if someone else has stopped or removed it. In a plan it only looks.
func Resume(ctx context.Context) (down []hold.Ref, err error) {
	cluster, err := controllercontext.SeedClusterFrom(ctx)
	if err != nil || !cluster.OwnsGardenlet {
		return nil, nil // there is no gardenlet of ours within reach
	}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: key.GardenNamespace, Name: key.GardenletName}}
	switch found, err := cluster.Find(ctx, key.GardenletDeployment, deployment); {
	case err != nil:
		return nil, microerror.Mask(err)
	case !found:
		return []hold.Ref{cluster.Ref(deployment, "does not exist")}, nil
	}
	if _, ourStop := deployment.Annotations[stoppedAnnotation]; ourStop && chain.Planning(ctx) {
		return nil, nil
	}
	if err := resume(ctx, cluster, deployment); err != nil || *deployment.Spec.Replicas > 0 {
		return nil, microerror.Mask(err)
	}
	return []hold.Ref{cluster.Ref(deployment, "is scaled to zero")}, nil
}

func resume(ctx context.Context, cluster client.Client, deployment *appsv1.Deployment) error {
	before, stopped := deployment.Annotations[stoppedAnnotation]
	if !stopped {
		return nil
	}
	replicas, _ := strconv.ParseInt(before, 10, 32) // one will do if it is unreadable
	return patch(ctx, cluster, deployment, func() {
		deployment.Spec.Replicas = new(max(int32(replicas), 1))
		delete(deployment.Annotations, stoppedAnnotation)
	})
}

func stop(ctx context.Context, cluster client.Client, deployment *appsv1.Deployment) error {
	if *deployment.Spec.Replicas == 0 {
		return nil
	}
	return patch(ctx, cluster, deployment, func() {
		metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, stoppedAnnotation, fmt.Sprint(*deployment.Spec.Replicas))
		deployment.Spec.Replicas = new(int32(0))
	})
}

func patch(ctx context.Context, cluster client.Client, deployment *appsv1.Deployment, change func()) error {
	before := deployment.DeepCopy()
	change()
	return microerror.Mask(cluster.Patch(ctx, deployment, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
