package dependents

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/watch"
)

// Config is what a Set needs.
type Config struct {
	Client    client.WithWatch
	Discovery discovery.DiscoveryInterface
	Live      kinds.Lister
	// Workers is how many passes can ask at once.
	Workers     int
	ListTimeout time.Duration
	// HasOwner reports whether one of the chain's objects has a key.
	HasOwner func(key string) bool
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

// Keep watches a kind for as long as the chain runs. Of a dependent that belongs to none of the chain's
// objects, such as another shard's, it caches only the name and the keys. No selector could leave those out.
func (s *Set) Keep(k *Kind, gvk schema.GroupVersionKind, onChange func(watch.Change), onError toolscache.WatchErrorHandlerWithContext) (*watch.Watch, error) {
	isWanted := func(keys []string) bool { return k.OwnerMissing != nil || slices.ContainsFunc(keys, s.config.HasOwner) }
	cache, err := watch.Start(s.lifetime, s.config.Client, s.options(k, gvk, isWanted, onError), onChange)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches[k] = &kindWatch{gvk: gvk, cache: cache}
	return cache, nil
}

func (s *Set) options(k *Kind, gvk schema.GroupVersionKind, isWanted func(keys []string) bool, onError toolscache.WatchErrorHandlerWithContext) watch.Options {
	return watch.Options{
		Object: kinds.New(k.Object, gvk), Selector: k.Selector, Scope: s.config.Live.Scope, OnError: onError,
		Keep: func(obj client.Object) (client.Object, []string) {
			keys := k.Keys(obj)
			if !isWanted(keys) {
				return nil, keys
			}
			return k.keep(obj), keys
		},
	}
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

// Cache returns a kind's cache, or nil if it is not watched.
func (s *Set) Cache(k *Kind) *watch.Watch {
	if w := s.watchOf(k); w != nil {
		return w.cache
	}
	return nil
}

// AnyCached reports whether the cache knows of a dependent of an owner. It sends no request.
func (s *Set) AnyCached(k *Kind, owner metav1.Object) bool {
	cache, key := s.Cache(k), k.KeyOf(owner)
	return cache != nil && key != "" && len(cache.ByKey(key)) > 0
}

// Cached returns the dependents that the cache holds for an owner; at most limit, unless that is 0.
func (s *Set) Cached(ctx context.Context, k *Kind, owner metav1.Object, limit int64) ([]client.Object, error) {
	return s.find(k, owner, func(w *kindWatch, key string) (found []client.Object, err error) {
		entries := w.cache.ByKey(key)
		if limit > 0 {
			entries = entries[:min(int64(len(entries)), limit)]
		}
		var listed map[types.NamespacedName]client.Object
		if slices.ContainsFunc(entries, func(e *watch.Entry) bool { return e.Object() == nil }) {
			// They came before their owner did, as in a handover.
			if listed, err = s.listByName(ctx, k, w.gvk, owner); err != nil {
				return nil, microerror.Mask(err)
			}
		}
		for _, e := range entries {
			obj := e.Object()
			if whole := listed[e.Name]; obj == nil && whole != nil {
				isSame := whole.GetResourceVersion() == e.Version
				if obj = k.keep(whole); isSame {
					e.Fill(obj)
				}
			}
			if obj != nil {
				found = append(found, obj.DeepCopyObject().(client.Object))
			}
		}
		return found, nil
	})
}

func (s *Set) listByName(ctx context.Context, k *Kind, gvk schema.GroupVersionKind, owner metav1.Object) (map[types.NamespacedName]client.Object, error) {
	listed, err := s.lists.list(ctx, k, gvk, k.KeyOf(owner), k.ListOptions(owner))
	byName := map[types.NamespacedName]client.Object{}
	for _, obj := range listed {
		byName[client.ObjectKeyFromObject(obj)] = obj
	}
	return byName, microerror.Mask(err)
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
