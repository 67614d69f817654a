package loop

import (
	"context"
	"maps"
	"slices"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/watch"
)

// fillCaches starts with the owners, which decide what is kept of the dependents.
func (l *Loop) fillCaches(ctx context.Context, served Served, onError toolscache.WatchErrorHandlerWithContext) (filled bool, err error) {
	keys := dependents.OwnerKeys(slices.Collect(maps.Keys(served)))
	l.owners, err = watch.Start(ctx, l.shared.Client, watch.Options{
		Object: l.proven.watched(), ListsMetadata: true, Selector: l.Chain.Selector, Scope: l.shared.Scope, OnError: onError,
		Keep: func(obj client.Object) (client.Object, []string) {
			l.proven.remember(obj)
			metadata := watch.WithoutBulk(kinds.MetadataOf(obj))
			return metadata, keys(metadata)
		},
	}, l.proven.saw)
	if err != nil || !l.owners.WaitForCacheSync(ctx) {
		return false, microerror.Mask(err)
	}
	if err := l.watchOtherReleases(ctx); err != nil {
		return false, microerror.Mask(err)
	}

	var caches []*watch.Watch
	for k, gvk := range served {
		cache, err := l.dependents.Keep(k, gvk, func(c watch.Change) { l.onDependentChange(k, c) }, onError)
		if err != nil {
			return false, microerror.Mask(err)
		}
		caches = append(caches, cache)
	}
	return !slices.ContainsFunc(caches, func(cache *watch.Watch) bool { return !cache.WaitForCacheSync(ctx) }), nil
}

// onOwnerChange queues the object, unless the change is no news.
func (l *Loop) onOwnerChange(c watch.Change) {
	key, obj, priority := c.Latest().Name, c.Latest().Object(), 0
	switch {
	case c.After == nil:
		if l.env.Tracker.ForgetIfFinalized(obj) {
			return
		}
		l.noteMoved(obj)
	case c.Before == nil:
		// After a restart, a teardown must not queue behind the whole fleet.
		if c.InFirstList && obj.GetDeletionTimestamp() == nil {
			priority = handler.LowPriority
		}
	case l.env.Tracker.IsEcho(c.Before.Object(), obj), l.isPeersReason(c.Before.Object(), obj):
		return
	case c.Before.Version == c.After.Version:
		priority = handler.LowPriority
	}
	l.enqueue(key, priority)
}

func (l *Loop) onDependentChange(k *dependents.Kind, c watch.Change) {
	if l.queue.Load() == nil || l.Chain.Inventories != nil && k == l.Chain.Inventories.Dependent && inventory.IsOwnWrite(c) {
		return
	}
	// The owners' cache gets this very event too, and then has all that came before it.
	dependent := c.Latest().Object()
	isAnOwnerToo := c.Version != "" && dependent != nil && l.proven.isOwnKind(k) && l.Chain.Selector.Matches(labels.Set(dependent.GetLabels()))

	for _, key := range k.Concerned(c) {
		l.wakeMissing(k, key)
		for _, owner := range l.owners.ByKey(key) {
			switch {
			case k.KeyOf(owner.Object()) != key:
			case isAnOwnerToo && (l.shared.Scope == nil || dependent.GetNamespace() == owner.Name.Namespace):
				l.proven.proofs.Saw(dependent.GetUID(), c.Version)
				l.proven.proofs.Require(owner.Name, c.Version)
				l.enqueue(owner.Name, 0)
			default:
				l.wake(owner.Name)
			}
		}
	}
}
