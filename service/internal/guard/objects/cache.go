package objects

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
)

// Clients reach the API server.
type Clients struct {
	Discovery discovery.DiscoveryInterface
	Dynamic   dynamic.Interface
	Metadata  metadata.Interface
	// PollInterval paces the tries of a watch that fails.
	PollInterval time.Duration
}

// Cache shares sources and projections between guards, and runs each for as long as a View has it.
type Cache struct {
	clients Clients
	changed chan struct{}

	mu      sync.RWMutex
	sources map[Spec]*Source
	shares  map[shareKey]*share
}

// shareKey names a source, or one of its projections.
type shareKey struct {
	source     Spec
	projection string
}

type share struct {
	views int
	stop  func()
}

// NewCache returns a cache that watches nothing yet.
func NewCache(clients Clients) *Cache {
	return &Cache{clients: clients, changed: make(chan struct{}, 1), sources: map[Spec]*Source{}, shares: map[shareKey]*share{}}
}

// Changed has a value whenever something has changed since it was last read.
func (c *Cache) Changed() <-chan struct{} { return c.changed }

func (c *Cache) signal() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Sources returns all that are running.
func (c *Cache) Sources() []*Source {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.sources))
}

// View is what one user of the cache has asked for.
type View struct {
	cache  *Cache
	held   []shareKey
	closed bool
}

// NewView returns an empty view. It must be closed.
func (c *Cache) NewView() *View { return &View{cache: c} }

// hold calls start unless another view has done so. The caller holds the cache's lock.
func (v *View) hold(key shareKey, start func(context.Context) (remove func())) {
	if slices.Contains(v.held, key) {
		return
	}
	if v.cache.shares[key] == nil {
		ctx, cancel := context.WithCancel(context.Background())
		remove := start(ctx)
		v.cache.shares[key] = &share{stop: func() { cancel(); remove() }}
	}
	v.cache.shares[key].views++
	v.held = append(v.held, key)
}

// Source starts to watch, and does not wait for the first list. A closed view gets one that never fills.
func (v *View) Source(spec Spec) *Source {
	c := v.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if v.closed {
		return &Source{Spec: spec}
	}
	v.hold(shareKey{source: spec}, func(ctx context.Context) func() {
		c.sources[spec] = &Source{
			Spec: spec, cache: c, projections: map[string]*Projection{},
			byNamespace: index[string, string, *Object]{}, byOwner: index[types.UID, types.NamespacedName, *Object]{},
		}
		go c.sources[spec].run(ctx)
		return func() { delete(c.sources, spec) }
	})
	return c.sources[spec]
}

// Project returns a projection of a source. All who give the same name must mean the same function.
func (v *View) Project(spec Spec, name string, evaluate Evaluate) *Projection {
	s := v.Source(spec)
	v.cache.mu.Lock()
	defer v.cache.mu.Unlock()
	v.hold(shareKey{spec, name}, func(ctx context.Context) func() {
		p := &Projection{
			Source: s, evaluate: evaluate, entries: map[types.NamespacedName]Entry{}, naming: index[string, string, struct{}]{},
			byName: index[types.NamespacedName, types.NamespacedName, *Object]{}, failed: index[string, string, Entry]{},
		}
		s.editProjections(func(all map[string]*Projection) { all[name] = p })
		go p.fill(ctx)
		return func() { s.editProjections(func(all map[string]*Projection) { delete(all, name) }) }
	})
	return s.currentProjections()[name]
}

// Close stops whatever no other view has.
func (v *View) Close() {
	v.cache.mu.Lock()
	defer v.cache.mu.Unlock()
	for _, key := range v.held {
		shared := v.cache.shares[key]
		if shared.views--; shared.views == 0 {
			shared.stop()
			delete(v.cache.shares, key)
		}
	}
	v.held, v.closed = nil, true
}
