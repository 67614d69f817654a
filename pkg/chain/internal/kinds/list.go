package kinds

import (
	"context"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Lister lists from a cache or from the API server.
type Lister struct {
	Reader client.Reader
	Scheme *runtime.Scheme
}

// Each visits what one list returns. It suits a cache, which has no pages.
func (l Lister) Each(ctx context.Context, prototype client.Object, visit func(client.Object), options ...client.ListOption) error {
	list, err := l.list(ctx, prototype, options...)
	if err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(meta.EachListItem(list, asItemFunc(visit)))
}

// EachPaged visits what the API server holds, a page at a time.
func (l Lister) EachPaged(ctx context.Context, prototype client.Object, narrowed *client.ListOptions, visit func(client.Object)) error {
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		return l.list(ctx, prototype, narrowed, client.Limit(page.Limit), client.Continue(page.Continue))
	})
	return microerror.Mask(pages.EachListItem(ctx, metav1.ListOptions{}, asItemFunc(visit)))
}

func (l Lister) list(ctx context.Context, prototype client.Object, options ...client.ListOption) (client.ObjectList, error) {
	list, err := newList(l.Scheme, prototype)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return list, microerror.Mask(l.Reader.List(ctx, list, options...))
}

func asItemFunc(visit func(client.Object)) func(runtime.Object) error {
	return func(item runtime.Object) error {
		visit(item.(client.Object))
		return nil
	}
}
