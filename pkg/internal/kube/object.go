package kube

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// PageSize is how many objects one request lists.
const PageSize = 500

var errStop = errors.New("the visitor has seen enough")

// Object is an object's metadata, with its kind set. Reading no more than that
// keeps the data of Secrets on the server.
type Object = metav1.PartialObjectMetadata

// Ref refers to an object.
func Ref(obj *Object) hold.Ref { return hold.Object(obj.GroupVersionKind(), obj) }

// Identity is a reference without its detail, so that two references to one object are equal.
func Identity(ref hold.Ref) hold.Ref {
	ref.Detail = ""
	return ref
}

// GroupKind is the kind that a reference names.
func GroupKind(ref hold.Ref) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// ShortError leaves out the server's long account of a missing right.
func ShortError(err error) string {
	if apierrors.IsForbidden(err) {
		return "forbidden"
	}
	return err.Error()
}

// Get reads an object.
func (c *Cluster) Get(ctx context.Context, gvk schema.GroupVersionKind, namespace, name string) (*Object, error) {
	obj := &Object{}
	obj.SetGroupVersionKind(gvk)
	if err := c.Reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj); err != nil {
		return nil, microerror.Mask(err)
	}
	return obj, nil
}

// Reread returns the object as it is now, or nil if it is gone or another has its name.
// An object without a UID stands for whichever has that name.
func (c *Cluster) Reread(ctx context.Context, obj *Object) (*Object, error) {
	now, err := c.Get(ctx, obj.GroupVersionKind(), obj.Namespace, obj.Name)
	if err != nil || obj.UID != "" && now.UID != obj.UID {
		return nil, microerror.Mask(client.IgnoreNotFound(err))
	}
	return now, nil
}

// Each visits the objects of a kind, page by page, until visit returns false.
func (c *Cluster) Each(ctx context.Context, gvk schema.GroupVersionKind, options client.ListOptions, visit func(*Object) bool) error {
	pages := pager.ListPager{PageSize: PageSize, PageFn: func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		return list, c.Reader.List(ctx, list, &options, client.Limit(page.Limit), client.Continue(page.Continue))
	}}
	// With Alloc, an object that visit keeps does not keep its whole page in memory.
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		obj := item.(*Object)
		obj.SetGroupVersionKind(gvk)
		if !visit(obj) {
			return errStop
		}
		return nil
	})
	if errors.Is(err, errStop) {
		return nil
	}
	return microerror.Mask(err)
}

// Manager names the client that set a field of the metadata, such as
// ("f:annotations", "f:key"), or is empty if the server has no note of it.
func Manager(obj *Object, field, entry string) string {
	for _, managed := range obj.ManagedFields {
		var fields map[string]any
		if managed.FieldsV1 == nil || json.Unmarshal(managed.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		if _, found, _ := unstructured.NestedFieldNoCopy(fields, "f:metadata", field, entry); found {
			return managed.Manager
		}
	}
	return ""
}
