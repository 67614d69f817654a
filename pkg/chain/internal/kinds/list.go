package kinds

import (
	"context"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Lister lists from the API server.
type Lister struct {
	Reader client.Reader
	Scheme *runtime.Scheme
	// Scope limits EachPaged. Unless it is nil, Mapper must be set.
	Scope  Scope
	Mapper meta.RESTMapper
}

// ErrNotTheAPI means that something else than the API server has answered, so the answer proves nothing.
var ErrNotTheAPI = &microerror.Error{Kind: "unexpectedReplyError"}

// Get reads one object. Only the API server's own word counts as absence, not a proxy's 404 or an empty reply.
func Get(ctx context.Context, reader client.Reader, key client.ObjectKey, into client.Object) (found bool, err error) {
	switch err := reader.Get(ctx, key, into); {
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return false, nil
	case err != nil:
		return false, microerror.Mask(err)
	case into.GetName() != key.Name:
		return false, microerror.Maskf(ErrNotTheAPI, "the reply to a read of %q is not that object", key.Name)
	}
	return true, nil
}

// EachPaged visits what the API server holds within the Scope, a page at a time.
func (l Lister) EachPaged(ctx context.Context, prototype client.Object, narrowed *client.ListOptions, visit func(client.Object)) error {
	if !l.Scope.Has(narrowed.Namespace) {
		return microerror.Maskf(ErrOutOfScope, "this deployment does not watch namespace %s", narrowed.Namespace)
	}
	namespaces := []string{narrowed.Namespace}
	if l.Scope != nil && narrowed.Namespace == "" {
		namespaced, err := apiutil.IsObjectNamespaced(prototype, l.Scheme, l.Mapper)
		if err != nil {
			return microerror.Mask(err)
		}
		if namespaced {
			namespaces = l.Scope
		}
	}
	for _, namespace := range namespaces {
		within := *narrowed
		within.Namespace = namespace
		if err := l.eachPage(ctx, prototype, &within, visit); err != nil {
			return microerror.Mask(err)
		}
	}
	return nil
}

func (l Lister) eachPage(ctx context.Context, prototype client.Object, narrowed *client.ListOptions, visit func(client.Object)) error {
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list, err := l.List(ctx, prototype, narrowed, client.Limit(page.Limit), client.Continue(page.Continue))
		if err == nil && list.GetResourceVersion() == "" {
			return nil, microerror.Maskf(ErrNotTheAPI, "a list came without a resource version")
		}
		return list, microerror.Mask(err)
	})
	pages.PageBufferSize = 0 // or ten pages would wait in memory for a slow visit
	return microerror.Mask(pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(client.Object))
		return nil
	}))
}

// List makes one request.
func (l Lister) List(ctx context.Context, prototype client.Object, options ...client.ListOption) (client.ObjectList, error) {
	list, err := NewList(l.Scheme, prototype)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return list, microerror.Mask(l.Reader.List(ctx, list, options...))
}
