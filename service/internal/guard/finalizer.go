package guard

import (
	"context"
	"errors"
	"slices"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/project"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// Finalized lists, from the API server, the objects that have a guard's finalizer. Even a guard that has
// never added one looks, since it may replace a namesake that did. But that one may well lack the right to.
func Finalized(ctx context.Context, clients objects.Clients, g *v1alpha1.DeletionGuard, pristine bool) (kind objects.Kind, held []*objects.Object, err error) {
	if kind, err = objects.Discover(clients.Discovery, g.Spec.Targets.GroupKind().WithVersion("")); err == nil {
		err = clients.Each(ctx, kind, func(obj *objects.Object) error {
			if slices.Contains(obj.Finalizers, g.Finalizer()) {
				held = append(held, obj)
			}
			return nil
		})
	}
	if errors.Is(err, objects.ErrNotStored) || pristine && apierrors.IsForbidden(err) {
		return kind, nil, nil
	}
	return kind, held, microerror.Mask(unknown(err))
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
