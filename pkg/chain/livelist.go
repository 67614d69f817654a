package chain

import (
	"context"
	"slices"
	"sync"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// liveLists lets passes share live reads of dependents. A label selector does
// not spare the API server from walking the whole namespace, so a list for each
// object would cost the square of their number.
//
// A pass only ever joins a list that has not been sent yet. Its answer is
// therefore as fresh as that of a list of its own.
type liveLists struct {
	mu sync.Mutex
	// next has an entry while a list of that scope is in flight. It is nil until someone waits.
	next map[listScope]*sharedList
}

type listScope struct {
	dependent *Dependent
	namespace string
}

type sharedList struct {
	asked []*client.ListOptions
	byKey map[string][]client.Object
	err   error
	done  chan struct{}
}

func (l *loop) listLive(ctx context.Context, d *Dependent, key string, options *client.ListOptions) ([]client.Object, error) {
	scope := listScope{d, options.Namespace}
	l.lists.mu.Lock()
	list, inFlight := l.lists.next[scope]
	if list == nil {
		list = &sharedList{byKey: map[string][]client.Object{}, done: make(chan struct{})}
		l.lists.next[scope] = list
	}
	list.asked, list.byKey[key] = append(list.asked, options), nil
	l.lists.mu.Unlock()
	if !inFlight {
		go l.sendLists(scope)
	}

	select {
	case <-ctx.Done():
		return nil, microerror.Mask(ctx.Err())
	case <-list.done:
	}
	var found []client.Object
	for _, obj := range list.byKey[key] {
		found = append(found, obj.DeepCopyObject().(client.Object))
	}
	return found, microerror.Mask(list.err)
}

func (l *loop) sendLists(scope listScope) {
	for list := l.lists.take(scope); list != nil; list = l.lists.take(scope) {
		ctx, cancel := context.WithTimeout(l.lifetime, l.config.PassTimeout)
		d := scope.dependent
		list.err = recovering(func() error {
			return l.eachLive(ctx, newObject(d.Object, l.kinds.dependents[d]), widen(list.asked), func(obj client.Object) {
				for _, key := range slices.Compact(slices.Sorted(slices.Values(d.Keys(obj)))) {
					if found, asked := list.byKey[key]; asked {
						list.byKey[key] = append(found, obj)
					}
				}
			})
		})
		cancel()
		close(list.done)
	}
}

func (s *liveLists) take(scope listScope) *sharedList {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := s.next[scope]
	if s.next[scope] = nil; list == nil {
		delete(s.next, scope)
	}
	return list
}

// widen returns options that match all that the given ones do. Values of one
// label are merged; for anything else the whole namespace is listed.
func widen(asked []*client.ListOptions) *client.ListOptions {
	if len(asked) == 1 {
		return asked[0]
	}
	everything := &client.ListOptions{Namespace: asked[0].Namespace}
	var label string
	var values []string
	for _, options := range asked {
		if options.LabelSelector == nil {
			return everything
		}
		terms, _ := options.LabelSelector.Requirements()
		if len(terms) != 1 || label != "" && terms[0].Key() != label {
			return everything
		}
		label = terms[0].Key()
		value, exact := options.LabelSelector.RequiresExactMatch(label)
		if !exact {
			return everything
		}
		values = append(values, value)
	}
	if anyOf, err := labels.NewRequirement(label, selection.In, values); err == nil {
		everything.LabelSelector = labels.NewSelector().Add(*anyOf)
	}
	return everything
}
