// Package scale stops the gardenlet in a way that can be undone. A teardown has
// to undo it if the Seed, or a user of the Seed, turns up again afterwards.
package scale

import (
	"context"
	"fmt"
	"strconv"

	"github.com/giantswarm/microerror"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
)

// stoppedAnnotation holds the replicas that a Deployment had before Stop.
const stoppedAnnotation = "holdfast.dev/stopped-replicas"

// Stop scales a Deployment to zero, and notes on it how many replicas it had.
func Stop(ctx context.Context, cluster client.Client, deployment *appsv1.Deployment) error {
	if *deployment.Spec.Replicas == 0 {
		return nil
	}
	return patch(ctx, cluster, deployment, func() {
		metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, stoppedAnnotation, fmt.Sprint(*deployment.Spec.Replicas))
		deployment.Spec.Replicas = new(int32(0))
	})
}

// Resume undoes Stop. It leaves a Deployment that someone else has scaled down as it is.
func Resume(ctx context.Context, cluster client.Client, deployment *appsv1.Deployment) error {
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

// EnsureRunning is Resume for a teardown step that waits for something that only
// the gardenlet can do. It returns the Deployment if someone else has stopped or
// removed it. In a plan it only looks.
func EnsureRunning(ctx context.Context) (down []hold.Ref, err error) {
	cluster, ours := scope.OwnGardenlet(ctx)
	if !ours {
		return nil, nil
	}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: key.GardenNamespace, Name: key.GardenletName}}
	switch found, err := cluster.Find(ctx, key.GardenletDeployment, deployment); {
	case err != nil:
		return nil, microerror.Mask(err)
	case !found:
		return []hold.Ref{cluster.Ref(deployment, "does not exist")}, nil
	}
	if _, stoppedByUs := deployment.Annotations[stoppedAnnotation]; stoppedByUs && chain.Planning(ctx) {
		return nil, nil
	}
	if err := Resume(ctx, cluster, deployment); err != nil || *deployment.Spec.Replicas > 0 {
		return nil, microerror.Mask(err)
	}
	return []hold.Ref{cluster.Ref(deployment, "is scaled to zero")}, nil
}

// RunningPods returns the gardenlet's pods that have not ended.
func RunningPods(ctx context.Context, cluster client.Reader) ([]client.Object, error) {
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

func patch(ctx context.Context, cluster client.Client, deployment *appsv1.Deployment, change func()) error {
	before := deployment.DeepCopy()
	change()
	return microerror.Mask(cluster.Patch(ctx, deployment, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
