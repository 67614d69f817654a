package remote

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// Topic is a resource to watch. A change wakes only those who subscribed to one of the changed object's keys.
type Topic struct {
	Resource  schema.GroupVersionResource
	Namespace string
	// Keys returns the keys that an object concerns. They contain no space.
	Keys func(*unstructured.Unstructured) []string
}

type watchKey struct {
	cluster clusterKey
	topic   *Topic
}

type watch struct {
	informer    cache.SharedIndexInformer
	stop        context.CancelFunc
	subscribers map[*subscription]bool
}

// subscriptionKey names an object of a chain by its lifetime, which chain.Waker keeps the same on every pass.
type subscriptionKey struct {
	lifetime context.Context
	topic    *Topic
}

type subscription struct {
	watch watchKey
	key   string
	wake  func()
}

// Watch wakes the chain's current object whenever an object with the given key
// changes, until the chain is done with it. Call it before the read that it is
// to keep fresh. It reports whether the watch is already running.
func (c *Cluster) Watch(ctx context.Context, topic *Topic, key string) bool {
	wake, lifetime := chain.Waker(ctx)
	return c.subscribe(lifetime, topic, key, wake)
}

func (c *Cluster) subscribe(lifetime context.Context, topic *Topic, key string, wake func()) bool {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if lifetime.Err() != nil {
		return false
	}
	id, wanted := subscriptionKey{lifetime, topic}, watchKey{c.key, topic}
	switch earlier := p.subscriptions[id]; {
	case earlier == nil:
		context.AfterFunc(lifetime, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.unsubscribe(id)
		})
	case earlier.watch == wanted:
		return p.watches[wanted].informer.HasSynced()
	default:
		p.unsubscribe(id) // the kubeconfig has changed
	}

	if p.watches[wanted] == nil {
		p.watches[wanted] = c.startWatch(topic)
	}
	w, s := p.watches[wanted], &subscription{watch: wanted, key: key, wake: wake}
	p.subscriptions[id], w.subscribers[s] = s, true
	return w.informer.HasSynced()
}

func (p *Pool) unsubscribe(id subscriptionKey) {
	s := p.subscriptions[id]
	w := p.watches[s.watch]
	delete(p.subscriptions, id)
	if delete(w.subscribers, s); len(w.subscribers) == 0 {
		w.stop()
		delete(p.watches, s.watch)
	}
}

const keysAnnotation = "keys"

func (c *Cluster) startWatch(topic *Topic) *watch {
	informer := dynamicinformer.NewFilteredDynamicInformer(c.watching, topic.Resource, topic.Namespace, 0, nil, nil).Informer()
	ctx, stop := context.WithCancel(context.Background())
	w := &watch{informer: informer, stop: stop, subscribers: map[*subscription]bool{}}

	wake := func(concerns func(key string) bool) {
		c.pool.mu.Lock()
		defer c.pool.mu.Unlock()
		for s := range w.subscribers {
			if concerns(s.key) {
				s.wake()
			}
		}
	}
	changed := func(obj any) {
		if unknown, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = unknown.Obj
		}
		slim, known := obj.(*metav1.PartialObjectMetadata)
		wake(func(key string) bool {
			return !known || slices.Contains(strings.Fields(slim.Annotations[keysAnnotation]), key)
		})
	}
	// These fail only on an informer that has started. A garden has thousands
	// of large objects, so only their keys are kept.
	_ = informer.SetTransform(func(in any) (any, error) {
		obj, ok := in.(*unstructured.Unstructured)
		if !ok {
			return in, nil
		}
		return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), ResourceVersion: obj.GetResourceVersion(),
			Annotations: map[string]string{keysAnnotation: strings.Join(topic.Keys(obj), " ")},
		}}, nil
	})
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		UpdateFunc: func(before, after any) { changed(before); changed(after) },
		DeleteFunc: changed,
	})

	go informer.RunWithContext(ctx)
	go func() {
		// What went before the first listing gives no event.
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			wake(func(string) bool { return true })
		}
	}()
	return w
}
