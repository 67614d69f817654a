package admission

import (
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// TryDelete asks what would become of the caller's delete. An empty policy is that of a delete which names none.
func (c *Checker) TryDelete(ctx context.Context, obj *kube.Object, policy metav1.DeletionPropagation) Result {
	if why := c.whyNotTry(ctx, "delete", obj); why != "" {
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
	return c.tryEdit(ctx, obj, func(m *metav1.ObjectMeta) {
		m.Finalizers = slices.DeleteFunc(m.Finalizers, func(f string) bool { return f == name })
	})
}

// TryRemoveOwner is the same for an owner reference, which the garbage collector removes from an object that stays.
func (c *Checker) TryRemoveOwner(ctx context.Context, obj *kube.Object, owner types.UID) Result {
	return c.tryEdit(ctx, obj, func(m *metav1.ObjectMeta) {
		m.OwnerReferences = slices.DeleteFunc(m.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == owner })
	})
}

func (c *Checker) tryEdit(ctx context.Context, obj *kube.Object, edit func(*metav1.ObjectMeta)) Result {
	if why := c.whyNotTry(ctx, "patch", obj); why != "" {
		return Result{Outcome: NotTried, Message: why}
	}
	var result Result
	_ = retry.RetryOnConflict(retry.DefaultRetry, func() error { // result has the error
		now, err := c.cluster.Reread(ctx, obj)
		if err != nil || now == nil {
			result = Result{Outcome: NotTried, Message: "the object could not be read again"}
			return nil
		}
		edited := now.DeepCopy()
		edit(&edited.ObjectMeta)
		err = c.dryRuns.Patch(ctx, edited, client.MergeFromWithOptions(now, client.MergeFromWithOptimisticLock{}), client.DryRunAll)
		result = c.classify(ctx, Update, obj, err)
		return err
	})
	return result
}

// whyNotTry is "" only if a dry run is harmless, and RBAC lets it through to admission.
func (c *Checker) whyNotTry(ctx context.Context, verb string, obj *kube.Object) string {
	gvk := obj.GroupVersionKind()
	kind, served := c.cluster.Kind(gvk.GroupKind())
	switch {
	case c.dryRuns == nil:
		return "dry runs are turned off"
	case !served:
		return kube.ErrNotServed.Error()
	}
	if why := c.unsafeAPIs.get(gvk.String(), func() string { return c.whyUnsafe(ctx, gvk) }); why != "" {
		return why
	}
	wanted := permission{verb: verb, group: kind.Group, resource: kind.Resource, namespace: obj.Namespace, name: obj.Name}
	if gvk == namespaceKind {
		wanted.namespace = obj.Name // as the API server authorizes it
	}
	return c.denials.get(wanted, func() string { return c.whyDenied(ctx, wanted) })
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

type permission struct{ verb, group, resource, namespace, name string }

func (c *Checker) whyDenied(ctx context.Context, p permission) string {
	review := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"resourceAttributes": map[string]any{
		"verb": p.verb, "group": p.group, "resource": p.resource, "namespace": p.namespace, "name": p.name,
	}}}}
	review.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"))
	if err := c.dryRuns.Create(ctx, review, client.DryRunAll); err != nil {
		return "your permissions could not be checked: " + err.Error()
	}
	if allowed, _, _ := unstructured.NestedBool(review.Object, "status", "allowed"); !allowed {
		return "you may not " + p.verb + " " + schema.GroupResource{Group: p.group, Resource: p.resource}.String()
	}
	return ""
}
