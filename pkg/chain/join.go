package chain

import (
	"context"
	"maps"
	"slices"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// keyIndex is on both sides of the join between owners and dependents, so that
// neither a wake-up nor a look at the cache scans the fleet.
const keyIndex = "holdfast.key"

// ownerKeys puts all kinds' keys in one index. They are mostly the same, and
// each entry costs a quarter of what the cached object does.
func (l *loop) ownerKeys(owner client.Object) (keys []string) {
	for d := range l.kinds.dependents {
		if key := d.ownerKey(owner); key != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (l *loop) watchDependent(d *Dependent) (source.Source, error) {
	prototype := newObject(d.Object, l.kinds.dependents[d])
	dependents, err := l.newCache(prototype, d.Selector)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	l.dependents[d] = dependents
	if err := dependents.IndexField(l.lifetime, prototype, keyIndex, d.Keys); err != nil {
		return nil, microerror.Mask(err)
	}

	ownersOf := func(ctx context.Context, dependent client.Object) (requests []reconcile.Request) {
		for _, key := range d.Keys(dependent) {
			options := []client.ListOption{client.MatchingFields{keyIndex: key}, client.UnsafeDisableDeepCopy}
			// A synced cache fails only once the chain is stopping.
			_, _ = l.eachOfPage(ctx, l.owners, newMetadata(l.gvk), options, func(owner client.Object) {
				if d.ownerKey(owner) == key {
					requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(owner)})
				}
			})
		}
		return requests
	}
	return source.Kind(dependents, prototype, handler.EnqueueRequestsFromMapFunc(ownersOf), predicate.Funcs{
		// Every owner gets a first pass anyway.
		CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList },
		UpdateFunc: d.matters,
	}), nil
}

func (d *Dependent) matters(e event.UpdateEvent) bool {
	before, after := e.ObjectOld, e.ObjectNew
	// Kinds without a generation give no cheaper sign that their content changed.
	return d.EveryChange || after.GetGeneration() == 0 ||
		before.GetGeneration() != after.GetGeneration() ||
		before.GetUID() != after.GetUID() ||
		!maps.Equal(before.GetLabels(), after.GetLabels()) ||
		!slices.Equal(before.GetFinalizers(), after.GetFinalizers()) ||
		!slices.Equal(d.Keys(before), d.Keys(after))
}
