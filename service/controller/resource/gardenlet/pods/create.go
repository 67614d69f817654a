package pods

import (
	"context"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/giantswarm/microerror"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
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
	if err := resume(ctx, cluster, deployment); err != nil {
		return microerror.Mask(err)
	}
	if problem, failed := rolloutProblem(deployment); problem != "" {
		hold.Until(ctx, hold.Reason{
			Code:        CodeRolloutPending,
			Message:     "Waiting for the gardenlet's rollout",
			Blockers:    []hold.Ref{cluster.Ref(deployment, problem)},
			NeedsPerson: failed,
		})
		return nil
	}
	pods, err := runningPods(ctx, cluster)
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

func rolloutProblem(deployment *appsv1.Deployment) (problem string, failed bool) {
	status, wanted := deployment.Status, *deployment.Spec.Replicas
	if status.ObservedGeneration < deployment.Generation {
		return "has a change that is not rolled out yet", false
	}
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse || c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return "has failed: " + c.Reason, true
		}
	}
	switch {
	case wanted == 0:
		return "is scaled to zero", true
	case status.UpdatedReplicas < wanted || status.Replicas > status.UpdatedReplicas:
		return "has pods that are not updated yet", false
	case status.AvailableReplicas < wanted:
		return "has pods that are not available yet", false
	}
	return "", false
}

// imageVersion is nil if the image's tag is no version.
func imageVersion(deployment *appsv1.Deployment) *semver.Version {
	containers := deployment.Spec.Template.Spec.Containers
	position := max(0, slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == key.GardenletName }))
	image, _, _ := strings.Cut(containers[position].Image, "@")
	version, _ := semver.StrictNewVersion(strings.TrimPrefix(image[strings.LastIndex(image, ":")+1:], "v"))
	return version
}
