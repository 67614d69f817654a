package dependents

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/recovery"
)

// liveLists lets passes share live reads of dependents. A label selector does
// not spare the API server from walking the whole namespace, so a list for each
// object would cost the square of their number.
//
// A pass only ever joins a list that has not been sent yet. Its answer is
// therefore as fresh as that of a list of its own.
type liveLists struct {
	lifetime context.Context
	lister   kinds.Lister
	timeout  time.Duration
	// crowd is how many waiting passes end the rest between two lists.
	crowd int

	mu sync.Mutex
	// senders has an entry for each scope that is being listed.
	senders map[listScope]*listSender
}

func newLiveLists(lifetime context.Context, config Config) *liveLists {
	return &liveLists{lifetime: lifetime, lister: config.Live, timeout: config.ListTimeout, crowd: max(1, config.Workers*3/4), senders: map[listScope]*listSender{}}
}

type listSender struct {
	// next is nil until someone waits.
	next *sharedList
	// crowded ends the rest between two lists.
	crowded chan struct{}
}

const (
	// burstSize is how many passes must share a list to show that more are coming.
	burstSize   = 4
	longestRest = 500 * time.Millisecond
)

type listScope struct {
	kind      *Kind
	gvk       schema.GroupVersionKind
	namespace string
}

type sharedList struct {
	asked []*client.ListOptions
	byKey map[string][]client.Object
	err   error
	done  chan struct{}
}

func (l *liveLists) list(ctx context.Context, k *Kind, gvk schema.GroupVersionKind, key string, options *client.ListOptions) ([]client.Object, error) {
	scope := listScope{k, gvk, options.Namespace}
	l.mu.Lock()
	sender, running := l.senders[scope]
	if !running {
		sender = &listSender{crowded: make(chan struct{}, 1)}
		l.senders[scope] = sender
		go l.sendLists(scope, sender)
	}
	if sender.next == nil {
		sender.next = &sharedList{byKey: map[string][]client.Object{}, done: make(chan struct{})}
	}
	list := sender.next
	list.asked, list.byKey[key] = append(list.asked, options), nil
	if len(list.asked) == l.crowd {
		sender.crowded <- struct{}{} // once for each list, and take empties it
	}
	l.mu.Unlock()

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

// In a burst, sendLists rests for twice as long as a list took, unless most workers
// are waiting. Sent back to back, lists would take the API server from the other requests.
func (l *liveLists) sendLists(scope listScope, sender *listSender) {
	for list := l.take(scope); list != nil; list = l.take(scope) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(l.lifetime, l.timeout)
		list.err = recovery.Run(func() error {
			return l.lister.EachPaged(ctx, kinds.New(scope.kind.Object, scope.gvk), widen(list.asked), func(obj client.Object) {
				for _, key := range slices.Compact(slices.Sorted(slices.Values(scope.kind.Keys(obj)))) {
					if found, asked := list.byKey[key]; asked {
						list.byKey[key] = append(found, obj)
					}
				}
			})
		})
		cancel()
		close(list.done)

		if len(list.asked) >= burstSize {
			select {
			case <-sender.crowded:
			case <-time.After(min(2*time.Since(start), longestRest)):
			}
		}
	}
}

func (l *liveLists) take(scope listScope) *sharedList {
	l.mu.Lock()
	defer l.mu.Unlock()
	sender := l.senders[scope]
	select {
	case <-sender.crowded:
	default:
	}
	list := sender.next
	if sender.next = nil; list == nil {
		delete(l.senders, scope)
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
