package inspect

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// maxSearches bounds the namespaces that one report lists kind by kind.
const maxSearches = 3

// owned searches a namespace, or with "" the whole cluster, for an object's dependents.
func (w *walk) owned(ctx context.Context, owner *kube.Object, namespace string, matters func(*kube.Object, metav1.OwnerReference) bool) []*kube.Object {
	return slices.DeleteFunc(slices.Clone(w.contentOf(ctx, namespace)), func(obj *kube.Object) bool {
		return !slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID && matters(obj, ref) })
	})
}

func (w *walk) contentOf(ctx context.Context, namespace string) []*kube.Object {
	if objects, searched := w.contents[namespace]; searched {
		return objects
	}
	if len(w.contents) >= maxSearches {
		w.limit("No more than %d namespaces were searched for dependents.", maxSearches)
		return nil
	}
	objects, _ := w.search(ctx, namespace, func(obj *kube.Object) bool { return namespace != "" || len(obj.OwnerReferences) > 0 })
	w.contents[namespace] = w.heldFirst(ctx, objects)
	return objects
}

// heldFirst sorts first what a guard holds up, then what is terminating, and among that what has a finalizer.
func (w *walk) heldFirst(ctx context.Context, objects []*kube.Object) []*kube.Object {
	weight := func(obj *kube.Object) int {
		if len(w.guards(ctx).waits[obj.UID]) > 0 {
			return 3
		}
		if obj.DeletionTimestamp == nil {
			return 0
		}
		return 1 + min(len(obj.Finalizers), 1)
	}
	slices.SortStableFunc(objects, func(a, b *kube.Object) int { return cmp.Compare(weight(b), weight(a)) })
	return objects
}
