package admission

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// TryDelete asks what would become of the caller's delete. An empty policy is that of a delete which names none.
func (c *Checker) TryDelete(ctx context.Context, obj *kube.Object, policy metav1.DeletionPropagation) Result {
	if why := c.whyNotTry(ctx, Delete, obj); why != "" {
		return Result{Outcome: NotTried, Message: why}
	}
	options := &client.DeleteOptions{DryRun: []string{metav1.DryRunAll}, Preconditions: metav1.NewUIDPreconditions(string(obj.UID))}
	if policy != "" {
		options.PropagationPolicy = &policy
	}
	return c.classify(ctx, Delete, obj, c.dryRuns.Delete(ctx, obj.DeepCopy(), options))
}

// TryRemoveFinalizer asks what would become of the caller's removal of a finalizer from the object's metadata.
func (c *Checker) TryRemoveFinalizer(ctx context.Context, obj *kube.Object, name string) Result {
	result, after := c.tryEdit(ctx, obj, func(m *metav1.ObjectMeta) {
		m.Finalizers = slices.DeleteFunc(m.Finalizers, func(f string) bool { return f == name })
	})
	if result.Outcome == Allowed && slices.Contains(after.Finalizers, name) {
		return Result{Outcome: Refused, Message: "a mutating webhook or policy puts the finalizer back"}
	}
	return result
}

// TryFinalize is the same for a finalizer in a Namespace's spec.
func (c *Checker) TryFinalize(ctx context.Context, obj *kube.Object, name string) Result {
	if why := c.whyNotTry(ctx, Finalize, obj); why != "" {
		return Result{Outcome: NotTried, Message: why}
	}
	namespace := &corev1.Namespace{}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := c.cluster.Reader.Get(ctx, client.ObjectKeyFromObject(obj), namespace); err != nil {
			return err
		}
		namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(f corev1.FinalizerName) bool { return string(f) == name })
		return c.dryRuns.SubResource(Finalize.subresource).Update(ctx, namespace, client.DryRunAll)
	})
	return c.classify(ctx, Finalize, obj, err)
}

// TryRemoveOwner is the same for an owner reference, which the garbage collector removes from an object that stays.
func (c *Checker) TryRemoveOwner(ctx context.Context, obj *kube.Object, owner types.UID) Result {
	result, _ := c.tryEdit(ctx, obj, func(m *metav1.ObjectMeta) {
		m.OwnerReferences = slices.DeleteFunc(m.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == owner })
	})
	return result
}

// tryEdit also returns the object as an allowed edit would leave it.
func (c *Checker) tryEdit(ctx context.Context, obj *kube.Object, edit func(*metav1.ObjectMeta)) (Result, *kube.Object) {
	if why := c.whyNotTry(ctx, Update, obj); why != "" {
		return Result{Outcome: NotTried, Message: why}, nil
	}
	var after *kube.Object
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		now, err := c.cluster.Reread(ctx, obj)
		if err != nil || now == nil {
			return cmp.Or(err, errChanged)
		}
		after = now.DeepCopy()
		edit(&after.ObjectMeta)
		return c.dryRuns.Patch(ctx, after, client.MergeFromWithOptions(now, client.MergeFromWithOptimisticLock{}), client.DryRunAll)
	})
	return c.classify(ctx, Update, obj, err), after
}

// whyNotTry is "" only if a dry run is harmless, and RBAC lets it through to admission.
func (c *Checker) whyNotTry(ctx context.Context, op Operation, obj *kube.Object) string {
	gvk := obj.GroupVersionKind()
	if c.dryRuns == nil {
		return "dry runs are turned off"
	}
	if why := c.unsafeAPIs.get(gvk.String(), func() string { return c.whyUnsafe(ctx, gvk) }); why != "" {
		return why
	}
	denial, err := c.Denial(ctx, op, obj)
	if err != nil {
		return "your permissions could not be checked: " + err.Error()
	}
	return denial
}

// whyUnsafe keeps dry runs from any server but kube-apiserver, since another may ignore the flag and really delete.
func (c *Checker) whyUnsafe(ctx context.Context, gvk schema.GroupVersionKind) string {
	registration, err := c.cluster.APIService(ctx, gvk.GroupVersion())
	switch {
	case err == nil && registration.Spec.Service != nil:
		return gvk.GroupVersion().String() + " is an aggregated API, whose server might ignore the dry run and make the change"
	case err != nil && !isBuiltIn(gvk):
		return "APIService " + kube.APIServiceName(gvk.GroupVersion()) + " cannot be read, so it is unknown whether its server honours dry runs"
	}
	return ""
}

// isBuiltIn goes by the Go package of the type, since a program may add its own kinds to client-go's scheme.
func isBuiltIn(gvk schema.GroupVersionKind) bool {
	if gvk.Group == "apiextensions.k8s.io" || gvk.Group == kube.APIServiceKind.Group {
		return true
	}
	goType, known := clientgoscheme.Scheme.AllKnownTypes()[gvk]
	return known && strings.HasPrefix(goType.PkgPath(), "k8s.io/api/")
}
