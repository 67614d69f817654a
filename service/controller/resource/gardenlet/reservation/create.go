package reservation

import (
	"context"
	"strings"

	"github.com/giantswarm/microerror"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/gardenletchart"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/owner"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/scope"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
)

// CodeSeedTaken is given when the Seed or the seed cluster is someone else's.
const CodeSeedTaken = "SeedTaken"

// EnsureCreated makes the first write of an installation, after recording where it goes.
func (r *Resource) EnsureCreated(ctx context.Context, obj any) error {
	i, err := scope.ForInstall(ctx, obj)
	if err != nil {
		return microerror.Mask(err)
	}
	in := i.Installation
	locations := []location{{i.Garden.Cluster, key.SeedNameReservation(i.Garden.SeedName)}, {i.SeedCluster.Cluster, key.SeedClusterReservation}}
	var missing []location
	var blockers []hold.Ref
	for _, l := range locations {
		reservation := &corev1.ConfigMap{}
		switch found, err := l.cluster.Find(ctx, l.name, reservation); {
		case err != nil:
			return microerror.Mask(err)
		case !found:
			missing = append(missing, l)
		case !owner.Made(ctx, in, reservation):
			blockers = append(blockers, l.cluster.Ref(reservation, "is the reservation of GardenletInstallation "+owner.Name(reservation)))
		}
	}
	if len(blockers) == 0 {
		if blockers, err = foreignHelmRelease(ctx, i.SeedCluster); err != nil {
			return microerror.Mask(err)
		}
	}
	if len(blockers) == 0 && len(missing) > 0 {
		if blockers, err = otherManagers(ctx, i); err != nil {
			return microerror.Mask(err)
		}
	}
	if len(blockers) > 0 {
		hold.Until(ctx, hold.Reason{Code: CodeSeedTaken, Message: "Something else manages this Seed or this seed cluster", Blockers: blockers, NeedsPerson: true})
		return nil
	}

	if len(missing) == len(locations) && chain.Recorded(ctx, key.RecordReserved) == "" {
		if err := r.checkChart(ctx, i); err != nil {
			return microerror.Mask(err)
		}
	}

	targets := labels.Merge(i.Garden.Identifiers, i.SeedCluster.Identifiers)
	targets[key.RecordUIDs] = strings.Join(owner.UIDs(ctx, in), " ")
	if err := chain.Record(ctx, targets); err != nil {
		return microerror.Mask(err)
	}
	for _, l := range missing {
		if err := l.cluster.Create(ctx, owner.NewReservation(ctx, in, l.name)); err != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(chain.Record(ctx, map[string]string{key.RecordReserved: "true"}))
}

// checkChart keeps an installation whose chart will not do from writing anything.
func (r *Resource) checkChart(ctx context.Context, i scope.Install) error {
	_, load, err := gardenletchart.Open(ctx, r.charts, i)
	if err == nil {
		_, err = load()
	}
	return microerror.Mask(err)
}

// foreignHelmRelease is looked for on every pass, as a reservation does not stop `helm install`.
func foreignHelmRelease(ctx context.Context, cluster *controllercontext.SeedCluster) ([]hold.Ref, error) {
	history, err := cluster.HelmRelease.History(ctx)
	if err != nil || !helm.IsForeign(history) {
		return nil, microerror.Mask(err)
	}
	return []hold.Ref{cluster.Ref(history[len(history)-1].PartialObjectMetadata, "is a Helm release that holdfast did not make")}, nil
}

// otherManagers finds those that make no reservation. A gardenlet that is already
// there can be taken over only together with its own Seed.
func otherManagers(ctx context.Context, i scope.Install) ([]hold.Ref, error) {
	name := i.Installation.Spec.SeedName
	managedSeeds, err := i.Garden.ManagedSeeds(ctx, name)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if len(managedSeeds) > 0 {
		return []hold.Ref{i.Garden.Ref(managedSeeds[0], "manages the Seed")}, nil
	}
	// An installation that has only lost a reservation may have asked for the object itself.
	if chain.Recorded(ctx, key.RecordReserved) == "" {
		upgrader, err := i.Garden.Gardenlet(ctx, name)
		if err != nil && !apierrors.IsForbidden(err) { // version 0.1.0 asked for no such permission
			return nil, microerror.Mask(err)
		}
		if upgrader != nil {
			return []hold.Ref{i.Garden.Ref(upgrader, "manages the gardenlet")}, nil
		}
	}

	deployment := &appsv1.Deployment{}
	running, err := i.SeedCluster.Find(ctx, key.GardenletDeployment, deployment)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if !running {
		registered, err := i.Garden.Seed(ctx, name)
		if err != nil || registered == nil {
			return nil, microerror.Mask(err)
		}
		return []hold.Ref{i.Garden.Ref(registered, "exists, but its gardenlet does not run in this seed cluster")}, nil
	}
	switch served, err := seedServedBy(ctx, i.SeedCluster, deployment); {
	case err != nil:
		return nil, microerror.Mask(err)
	case i.SeedCluster.HelmRelease.IsAnothers(deployment):
		return []hold.Ref{i.SeedCluster.Ref(deployment, "belongs to another Helm release")}, nil
	case served != name:
		return []hold.Ref{i.SeedCluster.Ref(deployment, "is not configured for Seed "+name)}, nil
	}
	return nil, nil
}

func seedServedBy(ctx context.Context, cluster *controllercontext.SeedCluster, deployment *appsv1.Deployment) (string, error) {
	for _, volume := range deployment.Spec.Template.Spec.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		files := &corev1.ConfigMap{}
		if _, err := cluster.Find(ctx, types.NamespacedName{Namespace: deployment.Namespace, Name: volume.ConfigMap.Name}, files); err != nil {
			return "", microerror.Mask(err)
		}
		var config struct {
			SeedConfig struct{ Metadata struct{ Name string } }
		}
		if yaml.Unmarshal([]byte(files.Data["config.yaml"]), &config) == nil && config.SeedConfig.Metadata.Name != "" {
			return config.SeedConfig.Metadata.Name, nil
		}
	}
	return "", nil
}
