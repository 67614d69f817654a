package pods

import (
	"context"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/giantswarm/microerror"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scale"
)

// CodeRolloutPending is given until only updated, available pods run.
const CodeRolloutPending = "RolloutPending"

// EnsureCreated holds until the rollout has finished, and tells the next step what runs.
func (*Resource) EnsureCreated(ctx context.Context, _ any) error {
	cluster, err := controllercontext.SeedClusterFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	deployment := &appsv1.Deployment{}
	if err := cluster.Get(ctx, key.GardenletDeployment, deployment); err != nil {
		return microerror.Mask(err)
	}
	if err := scale.Resume(ctx, cluster, deployment); err != nil {
		return microerror.Mask(err)
	}
	problem, failed, err := rolloutProblem(deployment)
	if err != nil {
		return microerror.Mask(err)
	}
	if problem != "" {
		hold.Until(ctx, hold.Reason{
			Code:        CodeRolloutPending,
			Message:     "Waiting for the gardenlet's rollout",
			Blockers:    []hold.Ref{cluster.Ref(deployment, problem)},
			NeedsPerson: failed,
		})
		return nil
	}
	pods, err := scale.RunningPods(ctx, cluster)
	if err != nil {
		return microerror.Mask(err)
	}
	for _, pod := range pods {
		if pod.GetDeletionTimestamp() == nil {
			cluster.GardenletPods = append(cluster.GardenletPods, pod.GetName())
		}
	}
	cluster.GardenletVersion = imageVersion(deployment)
	return nil
}

// rolloutProblem returns "" for a finished rollout. kstatus decides that, but it
// calls zero replicas ready, and knows no failure but an exceeded deadline.
func rolloutProblem(deployment *appsv1.Deployment) (problem string, failed bool, err error) {
	if deployment.Status.ObservedGeneration < deployment.Generation {
		return "has a change that is not rolled out yet", false, nil
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse || c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return "has failed: " + c.Reason, true, nil
		}
	}
	if *deployment.Spec.Replicas == 0 {
		return "is scaled to zero", true, nil
	}
	result, err := computeStatus(deployment.DeepCopy())
	if err != nil || result.Status == kstatus.CurrentStatus {
		return "", false, microerror.Mask(err)
	}
	return "is not ready (" + result.Message + ")", false, nil
}

func computeStatus(deployment *appsv1.Deployment) (*kstatus.Result, error) {
	deployment.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
	if deployment.Spec.Paused {
		// A paused Deployment reports no progress. Without a deadline, kstatus goes by its pods.
		deployment.Spec.ProgressDeadlineSeconds = nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(deployment)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return kstatus.Compute(&unstructured.Unstructured{Object: content})
}

// imageVersion is nil if the image's tag is no version.
func imageVersion(deployment *appsv1.Deployment) *semver.Version {
	containers := deployment.Spec.Template.Spec.Containers
	position := max(0, slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == key.GardenletName }))
	image, _, _ := strings.Cut(containers[position].Image, "@")
	version, _ := semver.StrictNewVersion(strings.TrimPrefix(image[strings.LastIndex(image, ":")+1:], "v"))
	return version
}
