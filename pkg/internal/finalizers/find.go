package finalizers

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// matching refers to the objects of a kind that pass a test. The namespace "" is all of them.
func matching[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c *kube.Cluster, kind schema.GroupKind, namespace string, test func(P) bool) ([]hold.Ref, error) {
	objects, err := kube.ReadAll(ctx, c, kind, func(obj *T) bool { return test(obj) }, client.InNamespace(namespace))
	var refs []hold.Ref
	for _, obj := range objects {
		refs = append(refs, c.RefTo(kind, P(obj).GetNamespace(), P(obj).GetName()))
	}
	return refs, err
}

// ifItExists drops a reference to an object that has gone, or whose name another now has. One that may not be read stays.
func ifItExists(ctx context.Context, c *kube.Cluster, ref hold.Ref, uid types.UID) []hold.Ref {
	obj, err := c.Get(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), ref.Namespace, ref.Name)
	if apierrors.IsNotFound(err) || err == nil && uid != "" && obj.UID != uid {
		return nil
	}
	return []hold.Ref{ref}
}
