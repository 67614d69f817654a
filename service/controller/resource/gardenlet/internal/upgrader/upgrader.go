// Package upgrader finds out whether the gardenlet upgrades itself.
//
// With the value selfUpgrade, the chart renders a ConfigMap from which a starting
// gardenlet creates a Gardenlet object in the garden. For as long as that exists,
// the gardenlet applies the chart that it names, without Helm.
package upgrader

import (
	"context"

	"github.com/giantswarm/microerror"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
)

const requestConfigMap = "gardenlet-selfupgrade-config"

// chartLabels are on the chart's objects, whoever applies it.
var chartLabels = labels.Set{"app": "gardener", "role": "gardenlet", "release": key.GardenletName, "heritage": "Helm"}

// Find returns the Seed's Gardenlet object, or nil, and notes that the chart may have been applied from it.
// The cluster is nil if it was abandoned, or if its gardenlet is not ours.
//
// Version 0.1.0 asked for no permission on the kind. So a refusal is an error only if there
// are signs of a self-upgrade. That the Helm release asks for one is a sign unless retrying is set.
func Find(ctx context.Context, g *controllercontext.Garden, cluster *controllercontext.SeedCluster, retrying bool) (*unstructured.Unstructured, error) {
	found, err := g.Gardenlet(ctx, g.SeedName)
	if found != nil {
		return found, microerror.Mask(note(ctx, cluster))
	}
	if !apierrors.IsForbidden(err) {
		return nil, microerror.Mask(err)
	}
	suspected, other := NoteReapplied(ctx, cluster)
	if other == nil && !suspected && !retrying {
		suspected, other = isRequested(ctx, cluster)
	}
	if other != nil || !suspected {
		return nil, microerror.Mask(other)
	}
	return nil, microerror.Mask(err)
}

// IsOurs reports whether a Gardenlet object came from the installation's values, and records it if so.
// It has no mark. But no revision is made while one exists, so one that the current revision asks for is younger.
func IsOurs(ctx context.Context, cluster *controllercontext.SeedCluster, obj *unstructured.Unstructured) (bool, error) {
	if recorded := chain.Recorded(ctx, key.RecordSelfUpgrade); recorded != "" {
		return recorded == string(obj.GetUID()), nil
	}
	if requested, err := isRequested(ctx, cluster); !requested {
		return false, microerror.Mask(err)
	}
	return true, microerror.Mask(chain.Record(ctx, map[string]string{key.RecordSelfUpgrade: string(obj.GetUID())}))
}

// NoteReapplied reports whether the gardenlet may have applied its chart, and tells the Helm release.
func NoteReapplied(ctx context.Context, cluster *controllercontext.SeedCluster) (bool, error) {
	reapplied := chain.Recorded(ctx, key.RecordReapplied) != ""
	if cluster == nil {
		return reapplied, nil
	}
	if !reapplied && len(cluster.HelmRelease.Reapplied) == 0 {
		if overwritten, err := isOverwritten(ctx, cluster); !overwritten {
			return false, microerror.Mask(err)
		}
	}
	return true, microerror.Mask(note(ctx, cluster))
}

// note also records it, because a teardown deletes the evidence first.
func note(ctx context.Context, cluster *controllercontext.SeedCluster) error {
	if cluster != nil {
		cluster.HelmRelease.Reapplied = chartLabels
	}
	return microerror.Mask(chain.Record(ctx, map[string]string{key.RecordReapplied: "true"}))
}

func isOverwritten(ctx context.Context, cluster *controllercontext.SeedCluster) (bool, error) {
	deployment := &appsv1.Deployment{}
	if _, err := cluster.Find(ctx, key.GardenletDeployment, deployment); err != nil || !chartLabels.AsSelector().Matches(labels.Set(deployment.Labels)) {
		return false, microerror.Mask(err)
	}
	history, err := cluster.HelmRelease.History(ctx)
	return helm.WasOverwritten(history, deployment), microerror.Mask(err)
}

func isRequested(ctx context.Context, cluster *controllercontext.SeedCluster) (bool, error) {
	if cluster == nil {
		return false, nil
	}
	history, err := cluster.HelmRelease.History(ctx)
	if err != nil {
		return false, microerror.Mask(err)
	}
	return cluster.HelmRelease.Renders(ctx, history, "ConfigMap", requestConfigMap)
}
