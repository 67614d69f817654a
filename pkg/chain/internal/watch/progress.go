package watch

import (
	"context"

	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// HasReached reports that the cache has every event in a namespace up to a resource version of its kind.
// "" stands for all namespaces. It is false where versions cannot be compared, as in some aggregated APIs.
func (w *Watch) HasReached(namespace, version string) bool {
	informers := w.covering(namespace)
	for _, informer := range informers {
		if order, err := resourceversion.CompareResourceVersion(informer.GetStore().LastStoreSyncResourceVersion(), version); err != nil || order < 0 {
			return false
		}
	}
	return len(informers) > 0
}

// Latest is the furthest version that the cache has come to in any namespace, or "".
func (w *Watch) Latest() (latest string) {
	for _, informer := range w.informers {
		version := informer.GetStore().LastStoreSyncResourceVersion()
		if order, _ := resourceversion.CompareResourceVersion(version, latest); order > 0 || latest == "" {
			latest = version
		}
	}
	return latest
}

// Await waits until HasReached is true, or ctx ends. It does not wait for several namespaces, since an idle one gets no event.
func (w *Watch) Await(ctx context.Context, namespace, version string) bool {
	if len(w.covering(namespace)) != 1 {
		return w.HasReached(namespace, version)
	}
	for !w.HasReached(namespace, version) {
		w.advanced.CompareAndSwap(nil, new(make(chan struct{})))
		next := w.advanced.Load()
		if next == nil || w.HasReached(namespace, version) {
			continue
		}
		select {
		case <-*next:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
