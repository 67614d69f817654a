package remote

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Identity tells one cluster from another, whatever address it is reached at.
// It is the first request of a pass, and leaves retries to the runner: client-go
// would sleep through ten of them on a connection that keeps breaking.
func (c *Cluster) Identity(ctx context.Context) (types.UID, error) {
	var namespace corev1.Namespace
	err := c.core.RESTClient().Get().Resource("namespaces").Name(metav1.NamespaceSystem).MaxRetries(0).Do(ctx).Into(&namespace)
	return namespace.UID, microerror.Mask(err)
}

// Find reads into obj, and reports whether the object exists.
func (c *Cluster) Find(ctx context.Context, name types.NamespacedName, obj client.Object) (bool, error) {
	err := c.Get(ctx, name, obj)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, microerror.Mask(err)
}

// Remove deletes the very objects that were read, and returns those that are still there afterwards.
func (c *Cluster) Remove(ctx context.Context, objects ...client.Object) (remaining []hold.Ref, err error) {
	for _, obj := range objects {
		if obj.GetDeletionTimestamp() == nil {
			read := client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())}
			err := c.Delete(ctx, obj.DeepCopyObject().(client.Object), read, client.PropagationPolicy(metav1.DeletePropagationBackground))
			// After a conflict the object remains, and the next pass judges it anew.
			if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
				return nil, microerror.Mask(err)
			}
		}
		found, err := c.Find(ctx, client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object))
		if err != nil {
			return nil, microerror.Mask(err)
		}
		if found {
			remaining = append(remaining, c.Ref(obj, ""))
		}
	}
	return remaining, nil
}

// Ref refers to an object of this cluster.
func (c *Cluster) Ref(obj client.Object, detail string) hold.Ref {
	gvk, _ := c.GroupVersionKindFor(obj) // known for whatever this client can read
	ref := hold.Object(gvk, obj)
	ref.Cluster, ref.Detail = c.Name, detail
	return ref
}

// Refs refers to objects of this cluster.
func (c *Cluster) Refs(objects ...client.Object) []hold.Ref {
	var refs []hold.Ref
	for _, obj := range objects {
		refs = append(refs, c.Ref(obj, ""))
	}
	return refs
}

// CodeObjectsRemain holds a teardown whose deletes were accepted but have not finished.
const CodeObjectsRemain = "ObjectsRemain"

// WillRemove announces the deletion of those objects that nobody is deleting yet.
func (c *Cluster) WillRemove(ctx context.Context, objects ...client.Object) error {
	living := slices.DeleteFunc(slices.Clone(objects), func(obj client.Object) bool { return obj.GetDeletionTimestamp() != nil })
	return microerror.Mask(chain.WillDelete(ctx, c.Refs(living...)...))
}

// RemoveOrHold is Remove for a teardown's step that ends with it. It reports whether all are gone.
func (c *Cluster) RemoveOrHold(ctx context.Context, objects ...client.Object) (bool, error) {
	if err := c.WillRemove(ctx, objects...); err != nil {
		return false, microerror.Mask(err)
	}
	remaining, err := c.Remove(ctx, objects...)
	if len(remaining) > 0 {
		hold.Until(ctx, hold.Reason{Code: CodeObjectsRemain, Message: "Waiting for deleted objects to go from the " + c.Name + " cluster", Blockers: remaining})
	}
	return err == nil && len(remaining) == 0, microerror.Mask(err)
}
