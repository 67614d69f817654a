package guard

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/project"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// Finalized lists, from the API server, the objects that have a guard's finalizer.
func Finalized(ctx context.Context, clients objects.Clients, g *v1alpha1.DeletionGuard) (kind objects.Kind, held []*objects.Object, err error) {
	if kind, err = objects.Discover(clients.Discovery, g.Spec.Targets.GroupKind().WithVersion("")); err != nil {
		return kind, nil, microerror.Mask(unknown(err))
	}
	err = clients.Each(ctx, kind, func(obj *objects.Object) error {
		if slices.Contains(obj.Finalizers, g.Finalizer()) {
			held = append(held, obj)
		}
		return nil
	})
	return kind, held, microerror.Mask(err)
}

// SetFinalizer adds or removes one finalizer, unless the object has changed since it was read.
func SetFinalizer(ctx context.Context, clients objects.Clients, kind objects.Kind, obj metav1.Object, finalizer string, present bool) error {
	finalizers := slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool { return name == finalizer })
	if present {
		finalizers = append(finalizers, finalizer)
	}
	patch, err := json.Marshal(map[string]map[string]any{"metadata": {"resourceVersion": obj.GetResourceVersion(), "finalizers": finalizers}})
	if err == nil {
		_, err = clients.Metadata.Resource(kind.GroupVersionResource()).Namespace(obj.GetNamespace()).
			Patch(ctx, obj.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: project.Name})
	}
	return microerror.Mask(err)
}
