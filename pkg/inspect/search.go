package inspect

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

const (
	maxPerKind = 10 * kube.PageSize
	// maxPerChain is higher, since those objects are what a person came for.
	maxPerChain = 200 * kube.PageSize
	parallelism = 8
)

// search lists every kind in a namespace, or with "" in the whole cluster. What
// it misses goes into the limits, and the error is set only if that is everything.
func (w *walk) search(ctx context.Context, namespace string, keep func(*kube.Object) bool) ([]*kube.Object, error) {
	kinds := slices.DeleteFunc(slices.Clone(w.Kinds()), func(k kube.Kind) bool {
		return !k.Stored || k.Kind == "Event" || namespace != "" && !k.Namespaced
	})
	results := make([]struct {
		objects   []*kube.Object
		remaining int
		err       error
	}, len(kinds))
	var done atomic.Int64
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, kind := range kinds {
		result := &results[i]
		result.remaining = w.searchLimit(kind)
		group.Go(func() error {
			result.err = w.Each(ctx, kind.GroupVersionKind, client.ListOptions{Namespace: namespace}, func(obj *kube.Object) bool {
				if result.remaining--; result.remaining >= 0 && keep(obj) {
					result.objects = append(result.objects, obj)
				}
				return result.remaining >= 0
			})
			if w.progress != nil {
				w.progress(fmt.Sprintf("Searched %d of %d kinds", done.Add(1), len(kinds)))
			}
			return result.err
		})
	}
	err := group.Wait()

	var objects []*kube.Object
	var unlisted []string
	for i, result := range results {
		objects = append(objects, result.objects...)
		name := w.KindName(kinds[i].GroupKind())
		w.searchWasPartial = w.searchWasPartial || result.err != nil || result.remaining < 0
		if result.err != nil {
			unlisted = append(unlisted, fmt.Sprintf("%s (%s)", name, kube.ShortError(result.err)))
		} else if result.remaining < 0 {
			w.limit("Only the first %d objects of kind %s were searched.", w.searchLimit(kinds[i]), name)
		}
	}
	if len(unlisted) > 0 {
		w.limit("Could not search %s.", prose.Some(unlisted))
	}
	if len(w.Undiscovered) > 0 {
		w.limit("Could not search the unavailable APIs %s.", prose.Some(w.Undiscovered))
	}
	if len(unlisted) < len(kinds) {
		err = nil
	}
	return objects, err
}

func (w *walk) searchLimit(kind kube.Kind) int {
	if slices.ContainsFunc(w.Catalog, func(c fleet.Chain) bool { return c.Kind.GroupKind() == kind.GroupKind() }) {
		return maxPerChain
	}
	return maxPerKind
}
