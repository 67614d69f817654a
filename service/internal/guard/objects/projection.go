package objects

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Result is what a projection says of one object. An object with a zero Result is not kept.
type Result struct {
	Matches bool
	// Names are those by which Naming finds the object.
	Names []types.NamespacedName
	Err   error
}

// Evaluate gets an object's content as a function, so that it is decoded once for all projections, or not at all.
type Evaluate func(obj *Object, content func() (map[string]any, error)) Result

// Entry is an object with its Result.
type Entry struct {
	*Object
	Result
}

// Projection is a function's results for all objects of a Source. It is evaluated when an
// object changes, so that a question about one object costs the same however many there are.
type Projection struct {
	Source   *Source
	evaluate Evaluate

	// The source's lock guards these.
	filled  bool
	entries map[types.NamespacedName]Entry
	// naming has the namespaces under which each name is given, and byName the objects that give it.
	naming index[string, string, struct{}]
	byName index[types.NamespacedName, types.NamespacedName, *Object]
	failed index[string, string, Entry]
}

func (p *Projection) set(key types.NamespacedName, obj *Object, result Result) {
	for _, name := range p.entries[key].Names {
		if p.byName.remove(name, key); p.byName[name] == nil {
			p.naming.remove(name.Name, name.Namespace)
		}
	}
	delete(p.entries, key)
	p.failed.remove(key.Namespace, key.Name)

	if result.Matches || len(result.Names) > 0 || result.Err != nil {
		p.entries[key] = Entry{obj, result}
	}
	for _, name := range result.Names {
		p.byName.put(name, key, obj)
		p.naming.put(name.Name, name.Namespace, struct{}{})
	}
	if result.Err != nil {
		p.failed.put(key.Namespace, key.Name, Entry{obj, result})
	}
}

// fill evaluates the objects that the source had before the projection. Changes get their turn in between.
func (p *Projection) fill(ctx context.Context) {
	s := p.Source
	s.writing.Lock()
	earlier := s.All()
	s.writing.Unlock()
	for _, obj := range earlier {
		if ctx.Err() != nil {
			return
		}
		s.writing.Lock()
		if s.Get(obj.Key()) == obj {
			result := p.evaluate(obj, obj.Content)
			s.update(func() { p.set(obj.Key(), obj, result) })
		}
		s.writing.Unlock()
	}
	s.update(func() { p.filled = true })
}

func (p *Projection) read() (done func()) {
	p.Source.mu.RLock()
	return p.Source.mu.RUnlock
}

// Err says why the results are not known to be complete.
func (p *Projection) Err() error {
	defer p.read()()
	if err := p.Source.problem(); err != nil || p.filled {
		return err
	}
	return ErrSyncing
}

// Get returns an object's entry, which is zero if it has none.
func (p *Projection) Get(key types.NamespacedName) Entry {
	defer p.read()()
	return p.entries[key]
}

// All returns every entry.
func (p *Projection) All() []Entry {
	defer p.read()()
	return slices.AppendSeq(make([]Entry, 0, len(p.entries)), maps.Values(p.entries))
}

// Naming returns the objects whose Names have the key. An empty namespace, on either side, stands for any.
func (p *Projection) Naming(key types.NamespacedName) (found []*Object) {
	defer p.read()()
	namespaces := []string{key.Namespace, ""}
	if key.Namespace == "" {
		namespaces = slices.Collect(maps.Keys(p.naming[key.Name]))
	}
	for _, namespace := range namespaces {
		found = slices.AppendSeq(found, maps.Values(p.byName[types.NamespacedName{Namespace: namespace, Name: key.Name}]))
	}
	return found
}

// Failed returns the entries with an error in a namespace, cluster-scoped ones included. "" stands for all namespaces.
func (p *Projection) Failed(namespace string) (found []Entry) {
	defer p.read()()
	namespaces := []string{namespace, ""}
	if namespace == "" {
		namespaces = slices.Collect(maps.Keys(p.failed))
	}
	for _, in := range namespaces {
		found = slices.AppendSeq(found, maps.Values(p.failed[in]))
	}
	return found
}

// HasFailed reports whether Failed would return anything.
func (p *Projection) HasFailed(namespace string) bool {
	defer p.read()()
	return namespace == "" && len(p.failed) > 0 || p.failed[namespace] != nil || p.failed[""] != nil
}
