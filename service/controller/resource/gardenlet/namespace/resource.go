// Package namespace creates the gardenlet's namespace in the seed cluster.
package namespace

import (
	"context"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// Resource is the namespace step.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "namespace" }

// EnsureCreated creates the namespace unless it exists.
func (*Resource) EnsureCreated(ctx context.Context, _ any) error {
	cluster, namespace, found, err := find(ctx)
	if err != nil || found {
		return microerror.Mask(err)
	}
	namespace.Name = key.GardenNamespace
	return microerror.Mask(client.IgnoreAlreadyExists(cluster.Create(ctx, namespace)))
}

// EnsureDeleted keeps it.
func (r *Resource) EnsureDeleted(ctx context.Context, obj any) error {
	plan, err := r.PlanDeleted(ctx, obj)
	chain.NoteKept(ctx, plan.Keeps...)
	return microerror.Mask(err)
}

// PlanDeleted implements chain.Planner.
func (*Resource) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	cluster, namespace, found, err := find(ctx)
	if !found {
		return chain.Plan{}, microerror.Mask(err)
	}
	return chain.Plan{Keeps: []hold.Ref{cluster.Ref(namespace, "may hold more than the gardenlet")}}, nil
}

func find(ctx context.Context) (*controllercontext.SeedCluster, *corev1.Namespace, bool, error) {
	cluster, err := controllercontext.SeedClusterFrom(ctx)
	if err != nil {
		return nil, nil, false, microerror.Mask(err)
	}
	namespace := &corev1.Namespace{}
	found, err := cluster.Find(ctx, types.NamespacedName{Name: key.GardenNamespace}, namespace)
	return cluster, namespace, found, microerror.Mask(err)
}
