package chain

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// servedKinds is which of a chain's kinds the API server has.
type servedKinds struct {
	watched    bool
	dependents map[*Dependent]schema.GroupVersionKind
}

var missingCRDError = &microerror.Error{Kind: "missingCRDError"}

func isMissingKind(err error) bool { return errors.Is(err, missingCRDError) }

// discover fails if a kind that the chain cannot do without is missing.
func (s *supervisor) discover() (servedKinds, error) {
	kinds := servedKinds{dependents: map[*Dependent]schema.GroupVersionKind{}}
	var missing []string
	find := func(want schema.GroupVersionKind, optional bool) (schema.GroupVersionKind, error) {
		found, err := s.findKind(want)
		if found.Empty() && !optional {
			missing = append(missing, strings.TrimSuffix(want.GroupKind().String()+"/"+want.Version, "/"))
		}
		return found, err
	}

	watched, err := find(s.gvk, s.chain.Optional)
	if err != nil {
		return servedKinds{}, microerror.Mask(err)
	}
	kinds.watched = !watched.Empty()

	for _, d := range s.chain.Dependents {
		want := d.Object.GetObjectKind().GroupVersionKind()
		if want.Kind == "" {
			if want, err = apiutil.GVKForObject(d.Object, s.manager.GetScheme()); err != nil {
				return servedKinds{}, microerror.Mask(err)
			}
		}
		found, err := find(want, d.Optional)
		if err != nil {
			return servedKinds{}, microerror.Mask(err)
		}
		if !found.Empty() {
			kinds.dependents[d] = found
		}
	}

	if len(missing) > 0 {
		return servedKinds{}, microerror.Maskf(missingCRDError, "the API server does not serve %s; the chain starts once the CRD is installed", strings.Join(missing, ", "))
	}
	return kinds, nil
}

// findKind asks the API server rather than the RESTMapper, which never forgets
// a kind. Without a version in want, it takes the best that is served.
func (s *supervisor) findKind(want schema.GroupVersionKind) (schema.GroupVersionKind, error) {
	versions := []metav1.GroupVersionForDiscovery{{Version: want.Version}}
	if want.Version == "" {
		groups, err := s.discovery.ServerGroups()
		if err != nil {
			return schema.GroupVersionKind{}, microerror.Mask(err)
		}
		versions = nil
		for _, group := range groups.Groups {
			if group.Name == want.Group {
				versions = group.Versions
			}
		}
	}

	for _, v := range versions {
		gvk := want.GroupKind().WithVersion(v.Version)
		served, err := s.discovery.ServerResourcesForGroupVersion(gvk.GroupVersion().String())
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return schema.GroupVersionKind{}, microerror.Mask(err)
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == want.Kind }) {
			return gvk, nil
		}
	}
	return schema.GroupVersionKind{}, nil
}

// newObject returns an empty object in the same form as prototype.
func newObject(prototype client.Object, gvk schema.GroupVersionKind) client.Object {
	obj := reflect.New(reflect.TypeOf(prototype).Elem()).Interface().(client.Object)
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	return obj
}

func newMetadata(gvk schema.GroupVersionKind) client.Object {
	return newObject(&metav1.PartialObjectMetadata{}, gvk)
}

// newList returns an empty list of objects in the same form as obj.
func newList(scheme *runtime.Scheme, obj client.Object) (client.ObjectList, error) {
	gvk := obj.GetObjectKind().GroupVersionKind()
	gvk.Kind += "List"

	var list client.ObjectList
	switch obj.(type) {
	case *metav1.PartialObjectMetadata:
		list = &metav1.PartialObjectMetadataList{}
	case *unstructured.Unstructured:
		list = &unstructured.UnstructuredList{}
	default:
		typed, err := scheme.New(gvk)
		if err != nil {
			return nil, microerror.Mask(err)
		}
		list = typed.(client.ObjectList)
	}
	list.GetObjectKind().SetGroupVersionKind(gvk)
	return list, nil
}
