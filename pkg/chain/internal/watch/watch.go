// Package watch caches one kind, and can start and stop at any time.
package watch

import (
	"context"
	"sync/atomic"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
)

// Options say what to watch.
type Options struct {
	// Object is an empty object that knows its kind.
	Object client.Object
	// ListsMetadata is for a Keep that can do without the rest. A list, unlike a watch, is in memory all at once.
	ListsMetadata bool
	Selector      labels.Selector
	Scope         kinds.Scope
	// Keep returns what to cache of an object, which is nil if its name and keys are enough.
	// ByKey finds it by those, so that no look at the cache scans the fleet.
	Keep    func(client.Object) (kept client.Object, keys []string)
	OnError toolscache.WatchErrorHandlerWithContext
}

// Watch is a running cache.
type Watch struct {
	// informers are by namespace. One for all namespaces is under "".
	informers map[string]toolscache.SharedIndexInformer
	// advanced is closed by the next event. It is nil while nobody waits for that.
	advanced atomic.Pointer[chan struct{}]
}

// Start watches until ctx ends, and tells onChange of each event. It does not wait for the first list.
func Start(ctx context.Context, c client.WithWatch, options Options, onChange func(Change)) (*Watch, error) {
	namespaced, err := c.IsObjectNamespaced(options.Object)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	namespaces := []string{metav1.NamespaceAll}
	if namespaced && options.Scope != nil {
		namespaces = options.Scope
	}
	w := &Watch{informers: map[string]toolscache.SharedIndexInformer{}}
	for _, namespace := range namespaces {
		if w.informers[namespace], err = newInformer(c, options, namespace); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	_, err = w.Subscribe(func(change Change) {
		if waiting := w.advanced.Swap(nil); waiting != nil {
			close(*waiting)
		}
		onChange(change)
	})
	if err != nil {
		return nil, microerror.Mask(err)
	}
	for _, informer := range w.informers {
		go informer.RunWithContext(ctx)
	}
	return w, nil
}

func newInformer(c client.WithWatch, options Options, namespace string) (toolscache.SharedIndexInformer, error) {
	listed := options.Object
	if options.ListsMetadata {
		listed = kinds.Metadata(listed.GetObjectKind().GroupVersionKind())
	}
	narrowed := func(raw metav1.ListOptions) *client.ListOptions {
		return &client.ListOptions{Namespace: namespace, LabelSelector: options.Selector, Limit: raw.Limit, Continue: raw.Continue, Raw: &raw}
	}
	informer := toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			return kinds.Lister{Reader: c, Scheme: c.Scheme()}.List(ctx, listed, narrowed(raw))
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (apiwatch.Interface, error) {
			list, err := kinds.NewList(c.Scheme(), options.Object)
			if err != nil {
				return nil, microerror.Mask(err)
			}
			return c.Watch(ctx, list, narrowed(raw))
		},
	}, options.Object, 0, toolscache.Indexers{keyIndex: bucketsOf})

	if err := informer.SetTransform(options.toEntry); err != nil {
		return nil, microerror.Mask(err)
	}
	return informer, microerror.Mask(informer.SetWatchErrorHandlerWithContext(options.OnError))
}

// Subscribe tells onChange of all that is cached, and then of each event. The returned function waits for the former.
func (w *Watch) Subscribe(onChange func(Change)) (caughtUp func(context.Context) bool, _ error) {
	var registrations []toolscache.DoneChecker
	for _, informer := range w.informers {
		registration, err := informer.AddEventHandler(handler(onChange))
		if err != nil {
			return nil, microerror.Mask(err)
		}
		registrations = append(registrations, registration.HasSyncedChecker())
	}
	return func(ctx context.Context) bool { return toolscache.WaitFor(ctx, "", registrations...) }, nil
}

// WaitForCacheSync returns false if ctx ends before the first list is in the cache.
func (w *Watch) WaitForCacheSync(ctx context.Context) bool {
	for _, informer := range w.informers {
		if !toolscache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
			return false
		}
	}
	return true
}

// Get returns nil if there is no such object.
func (w *Watch) Get(name types.NamespacedName) *Entry {
	for _, informer := range w.covering(name.Namespace) {
		if item, found, _ := informer.GetStore().GetByKey(toolscache.NamespacedNameAsObjectName(name).String()); found {
			return item.(*Entry)
		}
	}
	return nil
}

// covering returns the informers that see a namespace, or all for "".
func (w *Watch) covering(namespace string) (found []toolscache.SharedIndexInformer) {
	for watched, informer := range w.informers {
		if namespace == "" || watched == "" || watched == namespace {
			found = append(found, informer)
		}
	}
	return found
}
