// Package helmrelease installs, upgrades and uninstalls the gardenlet's chart.
package helmrelease

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scale"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
)

// Resource is the step. Its name is "release".
type Resource struct{ charts helm.Charts }

// New returns the step.
func New(charts helm.Charts) *Resource { return &Resource{charts: charts} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "release" }

// EnsureCreated makes a revision if the chart, the values or the configuration
// have changed, or if the Deployment has gone missing.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	i, err := scope.ForInstall(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	spec, release := i.Installation.Spec, i.SeedCluster.HelmRelease
	fingerprint, load, err := r.charts.Open(ctx, spec.Chart)
	if err != nil {
		return microerror.Mask(err)
	}
	deployed, err := i.SeedCluster.Find(ctx, key.GardenletDeployment, &appsv1.Deployment{})
	if err != nil {
		return microerror.Mask(err)
	}

	err = release.Apply(ctx, helm.Desired{
		Inputs:     []any{fingerprint, spec.SeedName, spec.Values, spec.Config},
		Deployment: key.GardenletName,
		Repair:     !deployed,
		Load: func() (*chart.Chart, map[string]any, error) {
			loaded, err := load()
			if err != nil {
				return nil, nil, microerror.Mask(err)
			}
			values, err := key.GardenletValues(i.Installation, i.Config, loaded.Values)
			return loaded, values, microerror.Mask(err)
		},
	})
	if err != nil {
		return microerror.Mask(err)
	}
	// Helm stores a revision before it creates an object, so until now that was the record.
	return microerror.Mask(chain.Record(ctx, map[string]string{key.RecordHelmRelease: key.GardenletDeployment.String()}))
}

// EnsureDeleted removes the Helm release's objects, and its revisions once they have gone.
func (*Resource) EnsureDeleted(ctx context.Context, _ any) error {
	cluster, remains, err := find(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if gone, err := cluster.RemoveOrHold(ctx, remains.Objects...); !gone {
		return microerror.Mask(err)
	}
	_, err = cluster.RemoveOrHold(ctx, remains.Revisions...)
	return microerror.Mask(err)
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	cluster, remains, err := find(ctx)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	plan := chain.Plan{Deletes: cluster.Refs(slices.Concat(remains.Objects, remains.Revisions)...), Keeps: remains.Keeps}
	if cluster.PodsPlanned || !slices.ContainsFunc(plan.Deletes, isGardenlet) {
		return plan, nil
	}
	// Abandoning their step does not save the pods.
	pods, err := scale.RunningPods(ctx, cluster)
	for _, pod := range pods {
		plan.Deletes = append(plan.Deletes, cluster.Ref(pod, "goes with its Deployment"))
	}
	return plan, microerror.Mask(err)
}

func isGardenlet(ref hold.Ref) bool {
	return ref.Kind == "Deployment" && ref.Namespace == key.GardenNamespace && ref.Name == key.GardenletName
}

func find(ctx context.Context) (*controllercontext.SeedCluster, helm.Remains, error) {
	cluster, err := controllercontext.SeedClusterFrom(ctx)
	if err != nil || !cluster.OwnsGardenlet {
		return cluster, helm.Remains{}, microerror.Mask(err)
	}
	remains, err := cluster.HelmRelease.Remains(ctx)
	return cluster, remains, microerror.Mask(err)
}
