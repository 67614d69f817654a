package inspect

import (
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// checkAPIs reports whether an API is unavailable. Any one keeps every terminating
// namespace, since the controller cannot know that it has no objects there.
func (w *walk) checkAPIs(ctx context.Context, n *Node, namespace *corev1.Namespace) (unavailable bool) {
	for _, name := range first(w, w.Undiscovered, "unavailable APIs") {
		version, _ := schema.ParseGroupVersion(name)
		ref := w.RefTo(kube.APIServiceKind, "", kube.APIServiceName(version))
		c := newCause(cause.APIUnavailable, surely, administrator, "%s cannot finish while %s does not answer.", w.Name(n.Ref), w.Name(ref))
		c.Frees = "Get its server running again. If that was uninstalled for good, delete the APIService."
		c.Forcing = "Without the APIService, its objects are not deleted with the namespace, and stay wherever its server stores them."

		// Our own discovery can be out of date, so it takes a second witness.
		confirmed := slices.ContainsFunc(namespace.Status.Conditions, func(c corev1.NamespaceCondition) bool {
			return c.Type == corev1.NamespaceDeletionDiscoveryFailure && c.Status == corev1.ConditionTrue && strings.Contains(c.Message, name)
		})
		registration, err := w.APIService(ctx, version)
		if err == nil {
			if available := meta.FindStatusCondition(registration.Status.Conditions, "Available"); available != nil && available.Status == metav1.ConditionFalse {
				confirmed, c.Message = true, c.Message+" It says: "+prose.Sentence(prose.Clip(available.Message, maxMessage))
			}
		}
		if confirmed && !isGone(err) {
			w.found(n, c.concerning(ref).about(name))
			unavailable = true
		}
	}
	return unavailable
}

var conversionFailed = regexp.MustCompile(`conversion webhook for ([^/\s]+)/\S+, Kind=(\w+) (?:failed|returned)`)

// checkConversion reports whether a message of the API server blames a conversion webhook that is still configured.
func (w *walk) checkConversion(ctx context.Context, n *Node, message string, u urgency) (failing bool) {
	for _, found := range conversionFailed.FindAllStringSubmatch(message, maxBreadth) {
		kind, served := w.Kind(schema.GroupKind{Group: found[1], Kind: found[2]})
		if !served {
			continue
		}
		ref := w.RefTo(crdKind, "", kind.Resource+"."+kind.Group)
		c := newCause(cause.ConversionFailing, u, administrator, "Objects of kind %s cannot be read, because the conversion webhook of %s fails.", kind.Kind, w.Name(ref))
		c.Frees = "Get the conversion webhook running again, which may mean reinstalling its operator."
		c.Forcing = "With the CRD's conversion strategy set to None, objects are relabelled instead of converted, and can lose fields for good."
		if crd, err := kube.Read[apiextensionsv1.CustomResourceDefinition](ctx, w.Cluster, crdKind, "", ref.Name); err == nil {
			conversion := crd.Spec.Conversion
			if conversion == nil || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil {
				continue
			}
			if service := conversion.Webhook.ClientConfig.Service; service != nil {
				if why := w.hooks.ServiceDown(ctx, service.Namespace, service.Name); why != "" {
					c.Message += " " + prose.Sentence(why)
				}
			}
		}
		w.found(n, c.concerning(ref).about(ref.Name))
		failing = true
	}
	return failing
}
