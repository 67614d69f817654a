package admission

import (
	"context"
	"strings"

	"github.com/giantswarm/microerror"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Denial says, as a clause, that RBAC would stop the caller's request before admission sees it, or is "".
// The Checker must have a client for dry runs.
func (c *Checker) Denial(ctx context.Context, op Operation, obj *kube.Object) (string, error) {
	kind, served := c.cluster.Kind(obj.GroupVersionKind().GroupKind())
	if !served {
		return "", kube.ErrNotServed
	}
	namespace := obj.Namespace
	if kind.GroupVersionKind == namespaceKind {
		namespace = obj.Name // as the API server authorizes it
	}
	review := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"resourceAttributes": map[string]any{
		"verb": op.permission, "group": kind.Group, "resource": kind.Resource, "subresource": op.subresource, "namespace": namespace, "name": obj.Name,
	}}}}
	review.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"))
	if err := c.dryRuns.Create(ctx, review, client.DryRunAll); err != nil {
		return "", microerror.Mask(err)
	}
	if allowed, _, _ := unstructured.NestedBool(review.Object, "status", "allowed"); allowed {
		return "", nil
	}
	resource := schema.GroupResource{Group: kind.Group, Resource: kind.Resource}.String()
	return "you may not " + op.permission + " " + strings.TrimSuffix(resource+"/"+op.subresource, "/"), nil
}
