package chaintest

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
)

// listedDependents answers from the client, so its cache never lags.
type listedDependents struct {
	lister  kinds.Lister
	listed  sets.Set[*dependents.Kind]
	watched sets.Set[*dependents.Kind]
}

func newListedDependents(c client.Client, listed []*chain.Dependent) *listedDependents {
	l := &listedDependents{lister: kinds.Lister{Reader: c, Scheme: c.Scheme()}, listed: sets.New[*dependents.Kind](), watched: sets.New[*dependents.Kind]()}
	for _, d := range listed {
		l.listed.Insert((*dependents.Kind)(d))
	}
	return l
}

// ServedAs gives a kind without a version the first that the scheme has for it, or v1. A fake client has no discovery.
func (l *listedDependents) ServedAs(k *dependents.Kind) (schema.GroupVersionKind, bool) {
	gvk, err := kinds.Of(k.Object, l.lister.Scheme)
	if gvk.Version == "" {
		gvk.Version = "v1"
		if known := l.lister.Scheme.VersionsForGroupKind(gvk.GroupKind()); len(known) > 0 {
			gvk.Version = known[0].Version
		}
	}
	return gvk, err == nil && (l.listed.Has(k) || l.watched.Has(k))
}

func (l *listedDependents) Cached(ctx context.Context, k *dependents.Kind, owner metav1.Object, limit int64) ([]client.Object, error) {
	found, err := l.list(ctx, k, owner, &client.ListOptions{LabelSelector: k.Selector})
	if limit > 0 && int64(len(found)) > limit {
		found = found[:limit]
	}
	return found, err
}

func (l *listedDependents) Live(ctx context.Context, k *dependents.Kind, owner metav1.Object) ([]client.Object, error) {
	return l.list(ctx, k, owner, k.ListOptions(owner))
}

func (l *listedDependents) list(ctx context.Context, k *dependents.Kind, owner metav1.Object, options *client.ListOptions) ([]client.Object, error) {
	gvk, served := l.ServedAs(k)
	if !served {
		return nil, dependents.NotWatched(k)
	}
	return l.search(ctx, k, gvk, k.KeyOf(owner), options)
}

func (l *listedDependents) Search(ctx context.Context, k *dependents.Kind, gvk schema.GroupVersionKind, key string) ([]client.Object, error) {
	return l.search(ctx, k, gvk, key, &client.ListOptions{})
}

func (l *listedDependents) search(ctx context.Context, k *dependents.Kind, gvk schema.GroupVersionKind, key string, options *client.ListOptions) (found []client.Object, err error) {
	if key == "" {
		return nil, nil
	}
	// In one request, since a fake client has no pages.
	list, err := l.lister.List(ctx, kinds.New(k.Object, gvk), options)
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		if obj := item.(client.Object); slices.Contains(k.Keys(obj), key) && kinds.ScopeOf(ctx).Has(obj.GetNamespace()) {
			obj.GetObjectKind().SetGroupVersionKind(gvk)
			found = append(found, obj)
		}
		return nil
	})
	return found, err
}

func (l *listedDependents) Watch(_, _ context.Context, k *dependents.Kind, _ metav1.Object, _ string) error {
	l.watched.Insert(k)
	return nil
}

func (l *listedDependents) Unwatch(k *dependents.Kind, _ metav1.Object) { l.watched.Delete(k) }
