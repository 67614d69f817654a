package chaintest

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// NewClient returns controller-runtime's fake client, holding the given objects. Unlike the plain
// fake it is fenced, gives each object a UID, and checks a delete's UID precondition. The kinds
// of the given objects have a status subresource. To store TeardownRecords, the scheme needs holdfast's types.
func NewClient(scheme *runtime.Scheme, objects ...client.Object) client.WithWatch {
	for _, obj := range objects {
		giveUID(obj)
	}
	return fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).WithStatusSubresource(objects...).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, options ...client.CreateOption) error {
			giveUID(obj)
			return fenced(ctx, func() error { return c.Create(ctx, obj, options...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, options ...client.UpdateOption) error {
			return fenced(ctx, func() error { return c.Update(ctx, obj, options...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, options ...client.PatchOption) error {
			return fenced(ctx, func() error { return c.Patch(ctx, obj, patch, options...) })
		},
		Apply: func(ctx context.Context, c client.WithWatch, obj runtime.ApplyConfiguration, options ...client.ApplyOption) error {
			return fenced(ctx, func() error { return c.Apply(ctx, obj, options...) })
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, name string, obj client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
			return fenced(ctx, func() error { return c.SubResource(name).Patch(ctx, obj, patch, options...) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, name string, obj client.Object, options ...client.SubResourceUpdateOption) error {
			return fenced(ctx, func() error { return c.SubResource(name).Update(ctx, obj, options...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, options ...client.DeleteOption) error {
			return fenced(ctx, func() error { return deleteIfSameUID(ctx, c, obj, options) })
		},
		DeleteAllOf: func(ctx context.Context, c client.WithWatch, obj client.Object, options ...client.DeleteAllOfOption) error {
			return fenced(ctx, func() error { return c.DeleteAllOf(ctx, obj, options...) })
		},
	}).Build()
}

func giveUID(obj client.Object) {
	if obj.GetUID() == "" {
		obj.SetUID(uuid.NewUUID())
	}
}

func fenced(ctx context.Context, write func() error) error {
	if err := chain.MayWrite(ctx); err != nil {
		return err
	}
	return write()
}

func deleteIfSameUID(ctx context.Context, c client.Client, obj client.Object, options []client.DeleteOption) error {
	if wanted := (&client.DeleteOptions{}).ApplyOptions(options).Preconditions; wanted != nil && wanted.UID != nil {
		stored := obj.DeepCopyObject().(client.Object)
		if err := c.Get(ctx, client.ObjectKeyFromObject(obj), stored); err != nil {
			return err
		}
		if stored.GetUID() != *wanted.UID {
			return apierrors.NewConflict(schema.GroupResource{}, obj.GetName(), errors.New("the UID in the precondition does not match"))
		}
	}
	return c.Delete(ctx, obj, options...)
}
