package migration_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
)

// recorder notes the steps' writes, and runs a test's hook before a call.
type recorder struct {
	client.Client
	t      *testing.T
	mapper meta.RESTMapper
	hooks  map[string]func() error
	writes []string
}

func (r *recorder) RESTMapper() meta.RESTMapper { return r.mapper }

func (r *recorder) call(ctx context.Context, verb string, obj runtime.Object, send func() error) error {
	kind := obj.GetObjectKind().GroupVersionKind()
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	call := verb + " " + nameOf(kind)
	// The fence finds the pass in the context, so a write with any other context would slip past it.
	if _, err := controllercontext.FromContext(ctx); err != nil {
		r.t.Errorf("%s does not carry its pass's context", call)
	}
	if hook := r.hooks[call]; hook != nil {
		if err := hook(); err != nil {
			return err
		}
	}
	err := send()
	if err == nil && verb != "get" && verb != "list" {
		r.writes = append(r.writes, call)
	}
	return err
}

func (r *recorder) Get(ctx context.Context, name client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	return r.call(ctx, "get", obj, func() error { return r.Client.Get(ctx, name, obj, options...) })
}

// List serves one item a page, which an API server is free to do.
func (r *recorder) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	asked, page := (&client.ListOptions{}).ApplyOptions(options), into.(*metav1.PartialObjectMetadataList)
	err := r.call(ctx, "list", into, func() error { return r.Client.List(ctx, page, client.InNamespace(asked.Namespace)) })
	page.Items = slices.DeleteFunc(page.Items, func(item metav1.PartialObjectMetadata) bool { return item.Name <= asked.Continue })
	slices.SortFunc(page.Items, func(a, b metav1.PartialObjectMetadata) int { return cmp.Compare(a.Name, b.Name) })
	if len(page.Items) > 1 {
		page.Items, page.Continue = page.Items[:1], page.Items[0].Name
	}
	return err
}

func (r *recorder) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	return r.call(ctx, "create", obj, func() error { return r.Client.Create(ctx, obj, options...) })
}

func (r *recorder) Update(ctx context.Context, obj client.Object, options ...client.UpdateOption) error {
	// An API server keeps the UID when an update leaves it out, and the fake does not.
	stored := obj.DeepCopyObject().(client.Object)
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(obj), stored); err != nil {
		return err
	}
	obj.SetUID(cmp.Or(obj.GetUID(), stored.GetUID()))
	return r.call(ctx, "update", obj, func() error { return r.Client.Update(ctx, obj, options...) })
}

func (r *recorder) Patch(ctx context.Context, obj client.Object, patch client.Patch, options ...client.PatchOption) error {
	return r.call(ctx, "patch", obj, func() error { return r.Client.Patch(ctx, obj, patch, options...) })
}

func (r *recorder) Delete(ctx context.Context, obj client.Object, options ...client.DeleteOption) error {
	verb := "delete"
	if policy := (&client.DeleteOptions{}).ApplyOptions(options).PropagationPolicy; policy != nil && *policy == metav1.DeletePropagationOrphan {
		verb = "orphan-delete"
	}
	return r.call(ctx, verb, obj, func() error { return r.Client.Delete(ctx, obj, options...) })
}

func (r *recorder) Status() client.SubResourceWriter { return statusRecorder{r.Client.Status(), r} }

type statusRecorder struct {
	client.SubResourceWriter
	recorder *recorder
}

func (s statusRecorder) Update(ctx context.Context, obj client.Object, options ...client.SubResourceUpdateOption) error {
	return s.recorder.call(ctx, "update status of", obj, func() error { return s.SubResourceWriter.Update(ctx, obj, options...) })
}
