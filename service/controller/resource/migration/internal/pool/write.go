package pool

import (
	"context"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Patch stores what change does to obj, if anything, and fails with a conflict if obj
// changed after it was read. The old MachinePool is the pass's own object: use chain.Patch for it.
func Patch(ctx context.Context, c client.Client, obj client.Object, change func()) error {
	before := obj.DeepCopyObject().(client.Object)
	change()
	if diff, err := client.MergeFrom(before).Data(obj); err != nil || string(diff) == "{}" {
		return microerror.Mask(err)
	}
	return microerror.Mask(c.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

// Delete deletes exactly the version that was read. An object that has already gone is no failure.
func Delete(ctx context.Context, c client.Client, obj *unstructured.Unstructured, policy metav1.DeletionPropagation) error {
	exactly := client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())}
	return microerror.Mask(client.IgnoreNotFound(c.Delete(ctx, obj.DeepCopy(), exactly, client.PropagationPolicy(policy))))
}
