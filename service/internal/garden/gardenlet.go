package garden

import (
	"context"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/service/internal/remote"
)

var gardenlets = &remote.Topic{Resource: seedManagement.WithResource("gardenlets"), Namespace: gardenNamespace, Keys: ownName}

// Gardenlet returns the object from which a Seed's gardenlet upgrades itself, or nil.
// A garden that does not serve the kind has none: Gardener got it in v1.97.
func (g Garden) Gardenlet(ctx context.Context, seedName string) (*unstructured.Unstructured, error) {
	found, err := g.list(ctx, gardenlets, named(seedName))
	if err != nil || len(found) == 0 {
		if apierrors.IsNotFound(err) {
			err = nil
		}
		return nil, microerror.Mask(err)
	}
	return found[0], nil
}

// DeleteGardenlet deletes the very object that was read. That it has already gone is no error.
func (g Garden) DeleteGardenlet(ctx context.Context, obj client.Object) error {
	err := g.Dynamic.Resource(gardenlets.Resource).Namespace(gardenNamespace).Delete(ctx, obj.GetName(), *metav1.NewPreconditionDeleteOptions(string(obj.GetUID())))
	return microerror.Mask(client.IgnoreNotFound(err))
}

// WatchGardenlet wakes the chain when a Seed's Gardenlet changes.
func (g Garden) WatchGardenlet(ctx context.Context, seedName string) {
	g.Watch(ctx, gardenlets, seedName)
}
