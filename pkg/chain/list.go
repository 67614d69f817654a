package chain

import (
	"context"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pageSize = 500

// eachLive visits what the API server holds, a page at a time.
func (l *loop) eachLive(ctx context.Context, prototype client.Object, narrowed *client.ListOptions, visit func(client.Object)) (err error) {
	for next := ""; ; {
		options := []client.ListOption{narrowed, client.Limit(pageSize), client.Continue(next)}
		if next, err = l.eachOfPage(ctx, l.client, prototype, options, visit); err != nil || next == "" {
			return microerror.Mask(err)
		}
	}
}

// eachOfPage returns the token of the next page, if there is one.
func (l *loop) eachOfPage(ctx context.Context, reader client.Reader, prototype client.Object, options []client.ListOption, visit func(client.Object)) (next string, err error) {
	list, err := newList(l.manager.GetScheme(), prototype)
	if err != nil {
		return "", microerror.Mask(err)
	}
	if err := reader.List(ctx, list, options...); err != nil {
		return "", microerror.Mask(err)
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		visit(item.(client.Object))
		return nil
	})
	return list.GetContinue(), microerror.Mask(err)
}
