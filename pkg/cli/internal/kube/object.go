package kube

import (
	"context"
	"encoding/json"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// PageSize is how many objects one request lists.
const PageSize = 500

// Conflicts paces the retries of an Edit that loses to a busy operator.
var Conflicts = wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// Object is an object's metadata, with its kind set. Reading no more than that
// keeps the data of Secrets on the server.
type Object = metav1.PartialObjectMetadata

// Ref refers to an object.
func Ref(obj *Object) hold.Ref { return hold.Object(obj.GroupVersionKind(), obj) }

// GroupKind is the kind that a reference names.
func GroupKind(ref hold.Ref) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// Get reads an object.
func (s *Session) Get(ctx context.Context, gvk schema.GroupVersionKind, namespace, name string) (*Object, error) {
	obj := &Object{}
	obj.SetGroupVersionKind(gvk)
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj); err != nil {
		return nil, microerror.Mask(err)
	}
	return obj, nil
}

// Reread returns the object as it is now, or nil if it is gone or another has its name.
func (s *Session) Reread(ctx context.Context, obj *Object) (*Object, error) {
	now, err := s.Get(ctx, obj.GroupVersionKind(), obj.Namespace, obj.Name)
	if err != nil || now.UID != obj.UID {
		return nil, microerror.Mask(client.IgnoreNotFound(err))
	}
	return now, nil
}

// Edit patches the object's metadata, unless it has changed since it was read.
func (s *Session) Edit(ctx context.Context, obj *Object, change func(*metav1.ObjectMeta)) error {
	changed := obj.DeepCopy()
	change(&changed.ObjectMeta)
	return microerror.Mask(s.Client.Patch(ctx, changed, client.MergeFromWithOptions(obj, client.MergeFromWithOptimisticLock{})))
}

// Each visits the objects of a kind, page by page, until visit returns false.
func (s *Session) Each(ctx context.Context, gvk schema.GroupVersionKind, options client.ListOptions, visit func(*Object) bool) error {
	for options.Limit = PageSize; ; {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		if err := s.Client.List(ctx, list, &options); err != nil {
			return microerror.Mask(err)
		}
		for _, obj := range list.Items {
			obj.SetGroupVersionKind(gvk)
			if !visit(&obj) {
				return nil
			}
		}
		if options.Continue = list.Continue; options.Continue == "" {
			return nil
		}
	}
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

// Pause waits, and reports false if the context ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
