package census

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
)

// newInformer needs no RESTMapper, so it can start without its CRD, and waits for that by itself.
func (c *Census) newInformer(obj client.Object, resource string, keep toolscache.TransformFunc) (toolscache.SharedIndexInformer, error) {
	gvk, err := apiutil.GVKForObject(obj, c.Cluster.GetScheme())
	if err != nil {
		return nil, microerror.Mask(err)
	}
	rest, err := apiutil.RESTClientForGVK(gvk, true, false, c.Cluster.GetConfig(), serializer.NewCodecFactory(c.Cluster.GetScheme()), c.Cluster.GetHTTPClient())
	if err != nil {
		return nil, microerror.Mask(err)
	}
	informer := toolscache.NewSharedIndexInformer(toolscache.NewListWatchFromClient(rest, resource, "", fields.Everything()), obj, 0, nil)

	// An operator from before these metrics may lack the permission for good, so the log says it once.
	var warned sync.Once
	onError := func(ctx context.Context, r *toolscache.Reflector, err error) {
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			warned.Do(func() {
				c.Logger.Log("level", "warning", "message", fmt.Sprintf("orphans are not counted until %s can be listed and watched (%s)", resource, apierrors.ReasonForError(err)))
			})
		} else if ctx.Err() == nil {
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
		}
	}
	return informer, microerror.Mask(cmp.Or(informer.SetTransform(keep), informer.SetWatchErrorHandlerWithContext(onError)))
}

// dropBulk keeps the lists of a month's receipts out of memory.
func dropBulk(in any) (any, error) {
	if obj, ok := in.(client.Object); ok {
		obj.SetManagedFields(nil)
	}
	if inv, ok := in.(*v1alpha1.Inventory); ok && inv.Spec.Receipt != nil {
		inv.Spec.Receipt = &v1alpha1.Receipt{Unfinished: inv.Spec.Receipt.Unfinished}
	}
	return in, nil
}

// briefly keeps little of the Inventories that are in order, which are nearly all, whichever shard they belong to.
func (all *caches) briefly(in any) (any, error) {
	if inv, ok := in.(*v1alpha1.Inventory); ok {
		if brief := orphans.BriefOf(inv, all.home); brief != nil {
			return brief, nil
		}
	}
	return dropBulk(in)
}

// cached returns those that are a T.
func cached[T any](informer toolscache.SharedIndexInformer) (all []T) {
	if informer != nil {
		for _, obj := range informer.GetStore().List() {
			if wanted, ok := obj.(T); ok {
				all = append(all, wanted)
			}
		}
	}
	return all
}
