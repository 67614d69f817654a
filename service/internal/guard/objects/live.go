package objects

import (
	"context"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
)

// Read returns an object from the API server, or nil if there is none.
func (c Clients) Read(ctx context.Context, kind Kind, key types.NamespacedName, whole bool) (_ *Object, err error) {
	if !kind.Namespaced {
		key.Namespace = ""
	}
	var read runtime.Object
	if resource := kind.GroupVersionResource(); whole {
		read, err = c.Dynamic.Resource(resource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	} else {
		read, err = c.Metadata.Resource(resource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return shrink(kind.GroupVersionKind, read)
}

// Each visits the metadata of a kind's objects, as the API server has them now.
func (c Clients) Each(ctx context.Context, kind Kind, visit func(*Object) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Metadata.Resource(kind.GroupVersionResource()).List(ctx, options)
	})
	return microerror.Mask(pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		obj, err := shrink(kind.GroupVersionKind, item)
		if err != nil {
			return err
		}
		return visit(obj)
	}))
}

// Refresh reads one object again, ahead of the watch, and reports whether the source was out of date.
func (s *Source) Refresh(ctx context.Context, key types.NamespacedName) (changed bool, err error) {
	kind, found := s.Kind()
	if !found {
		return false, nil
	}
	cached := s.Get(key)
	live, err := s.cache.clients.Read(ctx, kind, key, s.Spec.Whole)
	if err != nil || cached == live || cached != nil && live != nil && cached.ResourceVersion == live.ResourceVersion {
		return false, microerror.Mask(err)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	// If the watch has brought something meanwhile, that may be the newer of the two.
	if s.Get(key) == cached {
		s.store(key, live)
	}
	return true, nil
}

// Unseen returns the objects that the API server has now, and the source does not, or not in that version.
func (s *Source) Unseen(ctx context.Context) (unseen []*Object, err error) {
	kind, found := s.Kind()
	if !found {
		if kind, err = Discover(s.cache.clients.Discovery, s.Spec.Kind); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	err = s.cache.clients.Each(ctx, kind, func(listed *Object) error {
		if cached := s.Get(listed.Key()); cached != nil && cached.ResourceVersion == listed.ResourceVersion {
			return nil
		}
		live, err := s.cache.clients.Read(ctx, kind, listed.Key(), s.Spec.Whole)
		if live != nil {
			unseen = append(unseen, live)
		}
		return err
	})
	return unseen, microerror.Mask(err)
}
