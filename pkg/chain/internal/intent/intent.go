// Package intent tells a deletion that somebody meant from the side effect of a move or an upgrade.
package intent

import (
	"context"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// MoveAnnotation marks an object that clusterctl is moving.
const MoveAnnotation = request.MoveAnnotation

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// IsMoving reports that the object now lives in another management cluster.
func IsMoving(obj metav1.Object) bool {
	_, moving := obj.GetAnnotations()[MoveAnnotation]
	return moving
}

// CRDs looks at the CRDs behind the objects of one kind.
type CRDs struct {
	Client    client.Client
	Discovery discovery.DiscoveryInterface
	Kind      schema.GroupVersionKind
	// Latest returns a resource version of the kind that has already been stored, or "".
	Latest func() string
	// Standing has, by kind, what Latest said just before a read found its CRD in place. That read came
	// after every deletion up to that version, and so answers for all of them. It counts for Life.
	Standing *cache.Expiring
	Life     time.Duration
}

// Removed returns the kind whose removal may be why an object is terminating, or "". That is
// its own kind, or an owner's: the garbage collector deletes whatever a vanished object owned.
func (c CRDs) Removed(ctx context.Context, obj client.Object) (string, error) {
	suspects := []schema.GroupKind{c.Kind.GroupKind()}
	for _, owner := range obj.GetOwnerReferences() {
		suspects = append(suspects, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
	}
	for _, kind := range suspects {
		if removed, err := c.isRemoved(ctx, kind, obj); removed || err != nil {
			return kind.String(), microerror.Mask(err)
		}
	}
	return "", nil
}

func (c CRDs) isRemoved(ctx context.Context, kind schema.GroupKind, obj client.Object) (bool, error) {
	if !strings.Contains(kind.Group, ".") {
		return false, nil // a CRD's group has a dot
	}
	if covered, ok := c.Standing.Get(kind); ok {
		if order, err := resourceversion.CompareResourceVersion(obj.GetResourceVersion(), covered.(string)); err == nil && order <= 0 {
			return false, nil
		}
	}
	mapping, err := c.Client.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return true, nil
	} else if err != nil {
		return false, microerror.Mask(err)
	}

	crd, latest := kinds.Metadata(crdKind), c.Latest()
	found, err := kinds.Get(ctx, c.Client, client.ObjectKey{Name: mapping.Resource.GroupResource().String()}, crd)
	if err != nil {
		return false, microerror.Mask(err)
	}
	if found && crd.GetDeletionTimestamp() == nil {
		c.Standing.Set(kind, latest, c.Life)
		return false, nil
	} else if found {
		// Timestamps have whole seconds, so a tie counts as the CRD's doing.
		return !obj.GetDeletionTimestamp().Before(crd.GetDeletionTimestamp()), nil
	}
	// Without a CRD, the kind is either built in or already gone.
	served, err := kinds.Find(c.Discovery, kind.WithVersion(""))
	return err == nil && served.Empty(), microerror.Mask(err)
}
