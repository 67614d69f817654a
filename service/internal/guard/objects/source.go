package objects

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Spec says what a Source caches.
type Spec struct {
	// Kind may leave its version out.
	Kind schema.GroupVersionKind
	// Whole keeps more than the metadata.
	Whole bool
	// Name, if set, keeps to one object.
	Name string
}

// Source is the objects of one kind.
type Source struct {
	Spec  Spec
	cache *Cache

	// writing orders changes. It is held while expressions run, which must not keep readers waiting.
	writing sync.Mutex

	mu          sync.RWMutex
	kind        Kind
	changes     uint64
	listed      bool
	err         error
	byNamespace index[string, string, *Object]
	byOwner     index[types.UID, types.NamespacedName, *Object]
	projections map[string]*Projection
}

// Kind is false until the kind has been found, and once it has been removed.
func (s *Source) Kind() (Kind, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.kind, s.kind.Resource != ""
}

// Err says why the source is not known to be up to date.
func (s *Source) Err() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.problem()
}

func (s *Source) problem() error {
	if s.err == nil && !s.listed {
		return ErrSyncing
	}
	return s.err
}

// Changes counts up whenever the objects or Err may have changed.
func (s *Source) Changes() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.changes
}

// Get returns an object, or nil.
func (s *Source) Get(key types.NamespacedName) *Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byNamespace[key.Namespace][key.Name]
}

// In returns the objects in a namespace.
func (s *Source) In(namespace string) []*Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.byNamespace[namespace]))
}

// OwnedBy returns the objects that have an owner reference to a UID.
func (s *Source) OwnedBy(owner types.UID) []*Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.byOwner[owner]))
}

// All returns every object.
func (s *Source) All() (all []*Object) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, named := range s.byNamespace {
		all = slices.AppendSeq(all, maps.Values(named))
	}
	return all
}

// update changes the source's state, and tells the cache's reader.
func (s *Source) update(change func()) {
	s.mu.Lock()
	defer s.cache.signal()
	defer s.mu.Unlock()
	s.changes++
	change()
}

// store puts an object in place of whichever has its key, or with nil removes that. The caller holds writing.
func (s *Source) store(key types.NamespacedName, obj *Object) {
	projections, results := s.currentProjections(), map[*Projection]Result{}
	if obj != nil {
		content := sync.OnceValues(obj.Content)
		for _, p := range projections {
			results[p] = p.evaluate(obj, content)
		}
	}
	s.update(func() {
		if old := s.byNamespace[key.Namespace][key.Name]; old != nil {
			s.byNamespace.remove(key.Namespace, key.Name)
			for _, ref := range old.OwnerReferences {
				s.byOwner.remove(ref.UID, key)
			}
		}
		if obj != nil {
			s.byNamespace.put(key.Namespace, key.Name, obj)
			for _, ref := range obj.OwnerReferences {
				s.byOwner.put(ref.UID, key, obj)
			}
		}
		for _, p := range projections {
			p.set(key, obj, results[p])
		}
	})
}

// replace stores a complete list.
func (s *Source) replace(list []*Object) {
	s.writing.Lock()
	defer s.writing.Unlock()
	present := make(map[types.NamespacedName]bool, len(list))
	for _, obj := range list {
		present[obj.Key()] = true
		if old := s.Get(obj.Key()); old == nil || old.ResourceVersion != obj.ResourceVersion || old.APIVersion != obj.APIVersion {
			s.store(obj.Key(), obj)
		}
	}
	for _, old := range s.All() {
		if !present[old.Key()] {
			s.store(old.Key(), nil)
		}
	}
}

// editProjections changes a copy, so that it need not wait for a long list to be stored.
// What that list misses is caught up on by the new projection's fill.
func (s *Source) editProjections(edit func(map[string]*Projection)) {
	s.update(func() {
		s.projections = maps.Clone(s.projections)
		edit(s.projections)
	})
}

func (s *Source) currentProjections() map[string]*Projection {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.projections
}
