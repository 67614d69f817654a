// Package objects caches the kinds that guards concern, and keeps up to date what their expressions say of each object.
package objects

import (
	"cmp"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

var approvalKey = chain.RequestAnnotation(v1alpha1.GuardChain, v1alpha1.ActionApprove)

// Object is one version of an object. It never changes.
type Object struct {
	metav1.PartialObjectMetadata
	// content is JSON, which takes a fraction of the memory of its maps. It is nil if only the metadata was read.
	content []byte
}

// Decode reads the object of an admission request.
func Decode(content []byte) (*Object, error) {
	obj := &Object{content: content}
	return obj, microerror.Mask(json.Unmarshal(content, &obj.PartialObjectMetadata))
}

// shrink keeps what guards need of an object that a client has read.
func shrink(kind schema.GroupVersionKind, read runtime.Object) (*Object, error) {
	if obj, done := read.(*Object); done {
		return obj, nil
	}
	m := read.(metav1.Object)
	obj := &Object{}
	obj.SetGroupVersionKind(kind)
	obj.ObjectMeta = metav1.ObjectMeta{
		Namespace: m.GetNamespace(), Name: m.GetName(), UID: m.GetUID(), ResourceVersion: m.GetResourceVersion(), Generation: m.GetGeneration(),
		Labels: m.GetLabels(), OwnerReferences: m.GetOwnerReferences(), Finalizers: m.GetFinalizers(), DeletionTimestamp: m.GetDeletionTimestamp(),
	}
	if approval, given := m.GetAnnotations()[approvalKey]; given {
		obj.Annotations = map[string]string{approvalKey: approval}
	}
	var err error
	if whole, ok := read.(*unstructured.Unstructured); ok {
		obj.content, err = json.Marshal(obj.redact(whole.Object))
	}
	return obj, microerror.Mask(err)
}

// redact keeps a Secret's data from the cache, from expressions, and so from their error messages.
func (o *Object) redact(content map[string]any) map[string]any {
	unstructured.RemoveNestedField(content, "metadata", "managedFields")
	unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if o.GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		delete(content, "data")
	}
	return content
}

// Content is the object as an expression sees it.
func (o *Object) Content() (content map[string]any, err error) {
	if err := o.Into(&content); err != nil {
		return nil, microerror.Mask(err)
	}
	return o.redact(content), nil
}

// Into decodes the whole object.
func (o *Object) Into(typed any) error { return microerror.Mask(json.Unmarshal(o.content, typed)) }

// Key is the object's namespace and name.
func (o *Object) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
}

// GroupKind is the object's kind, whatever its version.
func (o *Object) GroupKind() schema.GroupKind { return o.GroupVersionKind().GroupKind() }

// Ref refers to the object.
func (o *Object) Ref() hold.Ref { return hold.Object(o.GroupVersionKind(), o) }

// IsTerminating reports whether the object's deletion has been accepted.
func (o *Object) IsTerminating() bool { return o.DeletionTimestamp != nil }

// Compare orders objects, so that a message or a status does not change with the order of a map.
func Compare(a, b *Object) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
}
