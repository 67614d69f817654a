package kube

import (
	"context"
	"errors"
	"fmt"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// ErrNotServed is the error for a kind that discovery did not list.
var ErrNotServed = errors.New("the API server does not serve that kind")

// IsConfidential reports whether a kind's objects may only be read as metadata.
func IsConfidential(kind schema.GroupKind) bool {
	return kind.Group == "" && (kind.Kind == "Secret" || kind.Kind == "ConfigMap")
}

// Read decodes a whole object into a T, which needs only the fields that the caller uses, and no scheme.
func Read[T any](ctx context.Context, c *Cluster, kind schema.GroupKind, namespace, name string) (*T, error) {
	gvk, err := c.readable(kind)
	if err != nil {
		return nil, err
	}
	whole := &unstructured.Unstructured{}
	whole.SetGroupVersionKind(gvk)
	if err := c.Reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, whole); err != nil {
		return nil, microerror.Mask(err)
	}
	return decode[T](whole)
}

// ReadAll is Read for the objects of a kind. It keeps those that keep accepts, or all if that is nil.
func ReadAll[T any](ctx context.Context, c *Cluster, kind schema.GroupKind, keep func(*T) bool, options ...client.ListOption) ([]*T, error) {
	gvk, err := c.readable(kind)
	if err != nil {
		return nil, err
	}
	pages := pager.ListPager{PageSize: PageSize, PageFn: func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		return list, c.Reader.List(ctx, list, (&client.ListOptions{Limit: page.Limit, Continue: page.Continue}).ApplyOptions(options))
	}}
	var kept []*T
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		obj, err := decode[T](item.(*unstructured.Unstructured))
		if err == nil && (keep == nil || keep(obj)) {
			kept = append(kept, obj)
		}
		return err
	})
	return kept, microerror.Mask(err)
}

// RefTo refers to an object by its name, at the version that is served.
func (c *Cluster) RefTo(kind schema.GroupKind, namespace, name string) hold.Ref {
	gvk := kind.WithVersion("v1")
	if served, ok := c.Kind(kind); ok {
		gvk = served.GroupVersionKind
	}
	return hold.Ref{APIVersion: gvk.GroupVersion().String(), Kind: kind.Kind, Namespace: namespace, Name: name}
}

func (c *Cluster) readable(kind schema.GroupKind) (schema.GroupVersionKind, error) {
	served, ok := c.Kind(kind)
	switch {
	case IsConfidential(kind):
		return schema.GroupVersionKind{}, fmt.Errorf("the data of a %s is never read", kind.Kind)
	case !ok:
		return schema.GroupVersionKind{}, fmt.Errorf("%s: %w", kind, ErrNotServed)
	}
	return served.GroupVersionKind, nil
}

func decode[T any](whole *unstructured.Unstructured) (*T, error) {
	obj := new(T)
	return obj, microerror.Mask(runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, obj))
}
