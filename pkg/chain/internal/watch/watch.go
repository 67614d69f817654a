// Package watch caches one kind, and can start and stop at any time.
package watch

import (
	"context"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
)

const keyIndex = "holdfast.key"

// Options say what to watch.
type Options struct {
	// Object is an empty object that knows its kind.
	Object   client.Object
	Selector labels.Selector
	Scope    kinds.Scope
	// Keys are what ByKey finds an object by, so that no look at the cache scans the fleet.
	Keys func(client.Object) []string
	// Handler is optional.
	Handler toolscache.ResourceEventHandler
	OnError toolscache.WatchErrorHandlerWithContext
}

// Watch is a running cache.
type Watch struct {
	cache.Cache
	object client.Object
	lister kinds.Lister
}

// Start watches until ctx ends. It does not wait for the first list.
func Start(ctx context.Context, server cluster.Cluster, options Options) (*Watch, error) {
	var namespaces map[string]cache.Config
	if options.Scope != nil {
		namespaces = map[string]cache.Config{}
		for _, namespace := range options.Scope {
			namespaces[namespace] = cache.Config{}
		}
	}
	c, err := cache.New(server.GetConfig(), cache.Options{
		HTTPClient:               server.GetHTTPClient(),
		Scheme:                   server.GetScheme(),
		Mapper:                   server.GetRESTMapper(),
		SyncPeriod:               new(time.Duration(0)),
		DefaultNamespaces:        namespaces,
		DefaultLabelSelector:     options.Selector,
		DefaultTransform:         dropBulk,
		DefaultWatchErrorHandler: options.OnError,
	})
	if err != nil {
		return nil, microerror.Mask(err)
	}
	informer, err := c.GetInformer(ctx, options.Object)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if err := c.IndexField(ctx, options.Object, keyIndex, options.Keys); err != nil {
		return nil, microerror.Mask(err)
	}
	if options.Handler != nil {
		if _, err := informer.AddEventHandler(options.Handler); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	go func() { _ = c.Start(ctx) }() // fails only if it was started before
	return &Watch{Cache: c, object: options.Object, lister: kinds.Lister{Reader: c, Scheme: server.GetScheme()}}, nil
}

// ByKey returns the cached objects that have a key.
func (w *Watch) ByKey(ctx context.Context, key string, options ...client.ListOption) (found []client.Object, err error) {
	options = append(options, client.MatchingFields{keyIndex: key})
	err = w.lister.Each(ctx, w.object, func(obj client.Object) { found = append(found, obj) }, options...)
	return found, microerror.Mask(err)
}

// Each visits every cached object. It must not change them.
func (w *Watch) Each(ctx context.Context, visit func(client.Object)) error {
	return microerror.Mask(w.lister.Each(ctx, w.object, visit, client.UnsafeDisableDeepCopy))
}

// dropBulk keeps the largest fields out of the caches. On a Secret, kubectl's
// annotation would also hold the data.
func dropBulk(in any) (any, error) {
	if obj, err := meta.Accessor(in); err == nil {
		obj.SetManagedFields(nil)
		annotations := obj.GetAnnotations()
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		obj.SetAnnotations(annotations)
	}
	return in, nil
}
