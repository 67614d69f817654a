package dependents

import (
	"context"
	"sync/atomic"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/watch"
)

// demand is the owners for whose sake a kind is watched. The watch stops with the last of them.
// The Set's lock guards the maps.
type demand struct {
	// running ends with the watch, and its cause says why.
	running context.Context
	stop    context.CancelCauseFunc
	// worked is set once the first list has come.
	worked atomic.Bool
	owners map[types.NamespacedName]*subscription
	byKey  map[string]sets.Set[types.NamespacedName]
}

type subscription struct {
	key      string
	lifetime context.Context
	// forget takes back the clean-up that waits for lifetime to end.
	forget func() bool
}

// Watch keeps a kind watched for an owner until Unwatch, or until lifetime ends. Changes to
// the dependents that have key wake the owner. It returns once the cache is filled.
func (s *Set) Watch(ctx, lifetime context.Context, k *Kind, owner metav1.Object, key string) error {
	name := types.NamespacedName{Namespace: owner.GetNamespace(), Name: owner.GetName()}
	w := s.subscribe(lifetime, k, name, key, nil)
	if w == nil {
		started, err := s.startOnDemand(k)
		if err != nil {
			return microerror.Mask(err)
		}
		if w = s.subscribe(lifetime, k, name, key, started); w != started {
			started.demand.stop(nil) // another pass was faster
		}
	}
	if w.demand == nil {
		return nil
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.demand.running, cancel)()
	if w.cache.WaitForCacheSync(ctx) {
		w.demand.worked.Store(true)
	}
	if w.demand.running.Err() != nil {
		return microerror.Mask(context.Cause(w.demand.running))
	}
	return microerror.Mask(ctx.Err())
}

// Unwatch ends an owner's interest in a kind.
func (s *Set) Unwatch(k *Kind, owner metav1.Object) {
	s.unsubscribe(k, types.NamespacedName{Namespace: owner.GetNamespace(), Name: owner.GetName()}, nil)
}

func (s *Set) startOnDemand(k *Kind) (*kindWatch, error) {
	want, err := kinds.Of(k.Object, s.config.Client.Scheme())
	if err != nil {
		return nil, microerror.Mask(err)
	}
	d := &demand{owners: map[types.NamespacedName]*subscription{}, byKey: map[string]sets.Set[types.NamespacedName]{}}
	w := &kindWatch{demand: d}
	if w.gvk, err = kinds.Find(s.config.Discovery, want); err != nil {
		return nil, microerror.Mask(err)
	} else if w.gvk.Empty() {
		return nil, microerror.Maskf(kinds.ErrNotServed, "the API server does not serve %s", kinds.Name(want))
	}

	wake := func(change watch.Change) {
		s.mu.RLock()
		defer s.mu.RUnlock()
		for _, key := range k.Concerned(change) {
			for name := range d.byKey[key] {
				s.config.Wake(name)
			}
		}
	}
	onError := func(ctx context.Context, r *toolscache.Reflector, err error) {
		if kinds.IsAbsent(err) || apierrors.IsForbidden(err) {
			s.fail(k, w, err)
		} else if ctx.Err() == nil {
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
		}
	}
	d.running, d.stop = context.WithCancelCause(s.lifetime)
	if w.cache, err = watch.Start(d.running, s.config.Client, s.options(k, w.gvk, func([]string) bool { return true }, onError), wake); err != nil {
		d.stop(err)
		return nil, microerror.Mask(err)
	}
	return w, nil
}

// subscribe returns the kind's watch. If there is none, it takes started, which may be nil.
func (s *Set) subscribe(lifetime context.Context, k *Kind, name types.NamespacedName, key string, started *kindWatch) *kindWatch {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.watches[k]
	if w == nil {
		if w = started; w == nil || w.demand.running.Err() != nil {
			return w
		}
		s.watches[k] = w
	}
	if w.demand == nil {
		return w
	}
	if earlier := w.demand.owners[name]; earlier != nil && earlier.key == key && earlier.lifetime == lifetime {
		return w
	}
	w.demand.remove(name)
	sub := &subscription{key: key, lifetime: lifetime}
	sub.forget = context.AfterFunc(lifetime, func() { s.unsubscribe(k, name, sub) })
	w.demand.owners[name] = sub
	if w.demand.byKey[key] == nil {
		w.demand.byKey[key] = sets.New[types.NamespacedName]()
	}
	w.demand.byKey[key].Insert(name)
	return w
}

// unsubscribe spares a later subscription than only, which is that of a new object under the old name.
func (s *Set) unsubscribe(k *Kind, name types.NamespacedName, only *subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.watches[k]
	if w == nil || w.demand == nil || only != nil && w.demand.owners[name] != only {
		return
	}
	if w.demand.remove(name); len(w.demand.owners) == 0 {
		w.demand.stop(nil)
		delete(s.watches, k)
	}
}

// fail drops a watch that can no longer be right. If it had been working, its owners get a pass, in which to hear why.
func (s *Set) fail(k *Kind, w *kindWatch, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.demand.stop(cause)
	if s.watches[k] != w {
		return
	}
	delete(s.watches, k)
	for name := range w.demand.owners {
		if w.demand.remove(name); w.demand.worked.Load() {
			s.config.Wake(name)
		}
	}
}

func (d *demand) remove(name types.NamespacedName) {
	sub := d.owners[name]
	if sub == nil {
		return
	}
	sub.forget()
	delete(d.owners, name)
	if d.byKey[sub.key].Delete(name).Len() == 0 {
		delete(d.byKey, sub.key)
	}
}
