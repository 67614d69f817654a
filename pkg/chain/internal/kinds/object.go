// Package kinds finds out which kinds are served, and makes and lists their
// objects in any of three forms: typed, unstructured, or metadata only.
package kinds

import (
	"maps"
	"reflect"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Of returns the kind that a prototype stands for. Its version may be empty.
func Of(prototype client.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	if gvk := prototype.GetObjectKind().GroupVersionKind(); gvk.Kind != "" {
		return gvk, nil
	}
	gvk, err := apiutil.GVKForObject(prototype, scheme)
	return gvk, microerror.Mask(err)
}

// New returns an empty object in the same form as prototype.
func New(prototype client.Object, gvk schema.GroupVersionKind) client.Object {
	obj := reflect.New(reflect.TypeOf(prototype).Elem()).Interface().(client.Object)
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	return obj
}

// Metadata returns an empty object of which only the metadata is read.
func Metadata(gvk schema.GroupVersionKind) client.Object {
	return New(&metav1.PartialObjectMetadata{}, gvk)
}

// MetadataOf returns the metadata of an object, without its managed fields unless it is in that form already.
func MetadataOf(obj client.Object) client.Object {
	whole, ok := obj.(*unstructured.Unstructured)
	if !ok {
		return obj
	}
	metadata := Metadata(whole.GroupVersionKind()).(*metav1.PartialObjectMetadata)
	fields, _ := whole.Object["metadata"].(map[string]any)
	fields = maps.Clone(fields)
	delete(fields, "managedFields")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &metadata.ObjectMeta) // the API server has checked their types
	return metadata
}

// NewList returns an empty list of objects in the same form as obj.
func NewList(scheme *runtime.Scheme, obj client.Object) (client.ObjectList, error) {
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
