package harness

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// This file is what people and their tools do to objects.

// Backup returns an object as a backup tool restores it: with its annotations, labels and
// finalizers, but without what only an API server may set, and without its owners' UIDs.
func Backup[T client.Object](obj T) T {
	restored := obj.DeepCopyObject().(T)
	restored.SetUID("")
	restored.SetResourceVersion("")
	restored.SetManagedFields(nil)
	restored.SetOwnerReferences(nil)
	restored.SetDeletionTimestamp(nil)
	restored.SetDeletionGracePeriodSeconds(nil)
	return restored
}

// Replace does what kubectl replace does with a manifest that has neither annotations nor finalizers.
func (c *Cluster) Replace(ctx context.Context, obj client.Object, change func()) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := c.Refresh(ctx, obj); err != nil {
			return err
		}
		obj.SetAnnotations(nil)
		obj.SetFinalizers(nil)
		change()
		return c.Client.Update(ctx, obj)
	})
}

// DeleteForMove does what clusterctl move does to an object in the old management cluster.
func (c *Cluster) DeleteForMove(ctx context.Context, obj client.Object) error {
	if err := c.Merge(ctx, obj, `{"metadata":{"annotations":{"clusterctl.cluster.x-k8s.io/delete-for-move":""}}}`); err != nil {
		return err
	}
	if err := c.Client.Delete(ctx, obj); err != nil {
		return err
	}
	return client.IgnoreNotFound(c.Merge(ctx, obj, `{"metadata":{"finalizers":[]}}`))
}

// Request writes the annotation of holdfast adopt, approve or detach.
func (c *Cluster) Request(ctx context.Context, obj client.Object, chainName string, action v1alpha1.RecordAction) error {
	value := fmt.Sprintf(`{"uid":%q,"reason":"testing","time":%q}`, obj.GetUID(), time.Now().UTC().Format(time.RFC3339))
	return c.Merge(ctx, obj, fmt.Sprintf(`{"metadata":{"annotations":{"holdfast.dev/%s.%s":%q}}}`, chainName, strings.ToLower(string(action)), value))
}
