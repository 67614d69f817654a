package dependents

import (
	"context"
	"sync"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/watch"
)

// Config is what a Set needs.
type Config struct {
	Cluster   cluster.Cluster
	Discovery discovery.DiscoveryInterface
	Live      kinds.Lister
	// Workers is how many passes can ask at once.
	Workers     int
	ListTimeout time.Duration
	// Wake queues a pass over an owner.
	Wake func(types.NamespacedName)
}

// Set is the dependent kinds that one chain is watching.
type Set struct {
	config Config
	// lifetime ends when the chain stops.
	lifetime context.Context
	lists    *liveLists

	mu      sync.RWMutex
	watches map[*Kind]*kindWatch
}

type kindWatch struct {
	gvk   schema.GroupVersionKind
	cache *watch.Watch
	// demand is nil for a kind that is watched for as long as the chain runs.
	demand *demand
}

// NewSet returns an empty Set, whose watches end with lifetime.
func NewSet(lifetime context.Context, config Config) *Set {
	return &Set{config: config, lifetime: lifetime, lists: newLiveLists(lifetime, config), watches: map[*Kind]*kindWatch{}}
}

// Keep watches a kind for as long as the chain runs. The handler wakes the owners.
func (s *Set) Keep(k *Kind, gvk schema.GroupVersionKind, handler toolscache.ResourceEventHandler, onError toolscache.WatchErrorHandlerWithContext) (*watch.Watch, error) {
	cache, err := s.start(s.lifetime, k, gvk, handler, onError)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches[k] = &kindWatch{gvk: gvk, cache: cache}
	return cache, nil
}

func (s *Set) start(ctx context.Context, k *Kind, gvk schema.GroupVersionKind, handler toolscache.ResourceEventHandler, onError toolscache.WatchErrorHandlerWithContext) (*watch.Watch, error) {
	return watch.Start(ctx, s.config.Cluster, watch.Options{
		Object: kinds.New(k.Object, gvk), Selector: k.Selector, Scope: s.config.Live.Scope, Keys: k.Keys, Handler: handler, OnError: onError,
	})
}

func (s *Set) watchOf(k *Kind) *kindWatch {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.watches[k]
}

// ServedAs returns the version at which a kind is being watched, if it is.
func (s *Set) ServedAs(k *Kind) (schema.GroupVersionKind, bool) {
	if w := s.watchOf(k); w != nil {
		return w.gvk, true
	}
	return schema.GroupVersionKind{}, false
}

// Cached returns the dependents that the cache holds for an owner; at most limit, unless that is 0.
func (s *Set) Cached(ctx context.Context, k *Kind, owner metav1.Object, limit int64) ([]client.Object, error) {
	return s.find(k, owner, func(w *kindWatch, key string) ([]client.Object, error) {
		return w.cache.ByKey(ctx, key, client.Limit(limit))
	})
}

// EachKey visits the keys of every cached dependent of a kind, if that is watched.
func (s *Set) EachKey(ctx context.Context, k *Kind, visit func(key string)) {
	if w := s.watchOf(k); w != nil {
		// A synced cache fails only once the chain is stopping.
		_ = w.cache.Each(ctx, func(obj client.Object) {
			for _, key := range k.Keys(obj) {
				visit(key)
			}
		})
	}
}

// Live returns the dependents that the API server holds for an owner.
func (s *Set) Live(ctx context.Context, k *Kind, owner metav1.Object) ([]client.Object, error) {
	return s.find(k, owner, func(w *kindWatch, key string) ([]client.Object, error) {
		return s.lists.list(ctx, k, w.gvk, key, k.ListOptions(owner))
	})
}

// Search returns the objects that the API server holds for a key, in any watched namespace. It needs no watch.
func (s *Set) Search(ctx context.Context, k *Kind, gvk schema.GroupVersionKind, key string) ([]client.Object, error) {
	return s.lists.list(ctx, k, gvk, key, &client.ListOptions{})
}

func (s *Set) find(k *Kind, owner metav1.Object, list func(*kindWatch, string) ([]client.Object, error)) ([]client.Object, error) {
	w := s.watchOf(k)
	if w == nil {
		return nil, NotWatched(k)
	}
	key := k.KeyOf(owner)
	if key == "" {
		return nil, nil
	}
	found, err := list(w, key)
	for _, obj := range found {
		obj.GetObjectKind().SetGroupVersionKind(w.gvk)
	}
	return found, microerror.Mask(err)
}

// NotWatched is the error for asking about a kind that has no watch.
func NotWatched(k *Kind) error {
	return microerror.Maskf(kinds.ErrNotServed, "dependents of type %T %s are not served, or not in the chain's list", k.Object, k.Object.GetObjectKind().GroupVersionKind().Kind)
}
