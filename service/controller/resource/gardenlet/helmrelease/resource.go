// Package helmrelease installs, upgrades and uninstalls the gardenlet's chart.
package helmrelease

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/gardenletchart"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scale"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/upgrader"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeSelfUpgrading is given when the chart needs to be applied while a Gardenlet object exists.
const CodeSelfUpgrading = "SelfUpgrading"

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
	spec := i.Installation.Spec
	fingerprint, load, err := gardenletchart.Open(ctx, r.charts, i)
	if err != nil {
		return microerror.Mask(err)
	}
	deployed, err := i.SeedCluster.Find(ctx, key.GardenletDeployment, &appsv1.Deployment{})
	if err != nil {
		return microerror.Mask(err)
	}
	if _, err := upgrader.NoteReapplied(ctx, i.SeedCluster); err != nil {
		return microerror.Mask(err)
	}

	err = i.SeedCluster.HelmRelease.Apply(ctx, helm.Desired{
		Inputs:     []any{fingerprint, spec.SeedName, spec.Values, spec.Config},
		Deployment: key.GardenletName,
		Repair:     !deployed,
		May:        func(sameInputs bool) (bool, error) { return mayApply(ctx, i, sameInputs, deployed) },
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

// mayApply leaves a gardenlet that upgrades itself alone.
func mayApply(ctx context.Context, i scope.Install, sameInputs, deployed bool) (bool, error) {
	found, err := upgrader.Find(ctx, i.Garden, i.SeedCluster, sameInputs)
	switch {
	case err != nil:
		return false, microerror.Mask(err)
	case found == nil:
		// The new revision may lead to a new object.
		err := chain.Record(ctx, map[string]string{key.RecordSelfUpgrade: ""})
		return err == nil, microerror.Mask(err)
	case sameInputs && deployed:
		return false, nil // the last attempt got far enough for the gardenlet to take over
	}
	i.Garden.WatchGardenlet(ctx, i.Garden.SeedName)
	return false, person.Needed(CodeSelfUpgrading, "The gardenlet upgrades itself, so holdfast does not apply the chart; make changes in the Gardenlet object, or delete it", i.Garden.Refs(found)...)
}

// EnsureDeleted removes the Helm release's objects between its delete hooks, and then its revisions.
func (*Resource) EnsureDeleted(ctx context.Context, _ any) error {
	cluster, remains, err := find(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	if len(remains.Objects)+len(remains.Revisions) == 0 {
		return nil
	}
	if err := announce(ctx, cluster, remains); err != nil {
		return microerror.Mask(err)
	}
	ran, err := cluster.HelmRelease.RunHooks(ctx, helm.PreDelete)
	if ran && err == nil {
		remains, err = cluster.HelmRelease.Remains(ctx)
	}
	if err != nil {
		return microerror.Mask(err)
	}
	if gone, err := cluster.RemoveOrHold(ctx, remains.Objects...); !gone {
		return microerror.Mask(err)
	}
	if ran, err = cluster.HelmRelease.RunHooks(ctx, helm.PostDelete); ran && err == nil {
		remains, err = cluster.HelmRelease.Remains(ctx)
	}
	if err != nil {
		return microerror.Mask(err)
	}
	// Oldest first, and one by one: the last says that the hooks have run.
	for _, revision := range remains.Revisions {
		if gone, err := cluster.RemoveOrHold(ctx, revision); !gone {
			return microerror.Mask(err)
		}
	}
	return nil
}

// announce covers the whole release in one write. Only the receipt needs the hooks' objects and the CRDs, so it does without if it may not read them.
func announce(ctx context.Context, cluster *controllercontext.SeedCluster, remains helm.Remains) error {
	ofHooks, keeps, err := cluster.HelmRelease.Unmanaged(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return microerror.Mask(err)
	}
	chain.NoteKept(ctx, slices.Concat(remains.Keeps, keeps)...)
	return microerror.Mask(chain.WillDelete(ctx, slices.Concat(cluster.Refs(remains.Objects...), ofHooks, cluster.Refs(remains.Revisions...))...))
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	cluster, remains, err := find(ctx)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	if !cluster.OwnsGardenlet {
		return chain.Plan{}, nil
	}
	deletes, keeps, err := cluster.HelmRelease.Unmanaged(ctx)
	if err != nil {
		return chain.Plan{}, microerror.Mask(err)
	}
	plan := chain.Plan{Deletes: slices.Concat(cluster.Refs(remains.Objects...), deletes, cluster.Refs(remains.Revisions...)), Keeps: slices.Concat(remains.Keeps, keeps)}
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
	if _, err := upgrader.NoteReapplied(ctx, cluster); err != nil {
		return cluster, helm.Remains{}, microerror.Mask(err)
	}
	remains, err := cluster.HelmRelease.Remains(ctx)
	return cluster, remains, microerror.Mask(err)
}
