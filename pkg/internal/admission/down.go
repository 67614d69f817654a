package admission

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Down says why a webhook refuses every request that it sees: it fails closed, and nothing can answer for it.
// It is "" unless that is evident, so also for a webhook with a URL, or a Service that may not be read.
func (c *Checker) Down(ctx context.Context, h Hook) string {
	if !h.FailsClosed || h.Service == nil {
		return ""
	}
	return c.ServiceDown(ctx, h.Service.Namespace, h.Service.Name)
}

// ServiceDown says, as a clause, why the API server evidently cannot reach anything behind a Service, or is "".
func (c *Checker) ServiceDown(ctx context.Context, namespace, name string) string {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	if key.String() == "default/kubernetes" {
		return "" // the API server calls itself, without endpoints
	}
	return c.outages.get(key, func() string {
		service, err := kube.Read[corev1.Service](ctx, c.cluster, schema.GroupKind{Kind: "Service"}, namespace, name)
		if apierrors.IsNotFound(err) {
			return "Service " + key.String() + " does not exist"
		} else if err != nil || service.Spec.Type == corev1.ServiceTypeExternalName {
			return ""
		}
		serving, err := kube.ReadAll(ctx, c.cluster, schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}, hasServingEndpoint,
			client.InNamespace(namespace), client.MatchingLabels{discoveryv1.LabelServiceName: name})
		if err != nil || len(serving) > 0 {
			return ""
		}
		return "Service " + key.String() + " has no ready endpoint"
	})
}

// hasServingEndpoint also counts a Pod that is shutting down, to which kube-proxy falls back.
func hasServingEndpoint(slice *discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
		return ptr.Deref(e.Conditions.Ready, true) || ptr.Deref(e.Conditions.Serving, false)
	})
}
