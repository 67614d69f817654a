package admission

import (
	"context"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Operation is a request that a deletion needs.
type Operation struct {
	verb        registrationv1.OperationType
	subresource string
	// permission is the verb that RBAC asks for when holdfast sends it.
	permission string
}

// The operations.
var (
	Delete = Operation{verb: registrationv1.Delete, permission: "delete"}
	// Update is how a finalizer is removed.
	Update = Operation{verb: registrationv1.Update, permission: "patch"}
	// Finalize is how a finalizer is removed from a Namespace's spec.
	Finalize = Operation{verb: registrationv1.Update, subresource: "finalize", permission: "update"}
)

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

// match is ordered so that min is "and", and max is "or".
type match int

const (
	no match = iota
	maybe
	yes
)

func matchIf(condition bool) match {
	if condition {
		return yes
	}
	return no
}

// Applying returns the hooks that would see an operation on an object, which must have its kind set.
// That a hook sees a request does not mean that it refuses it.
func (c *Checker) Applying(ctx context.Context, op Operation, obj *kube.Object) []Hook {
	kind, served := c.cluster.Kind(obj.GroupVersionKind().GroupKind())
	// The API server never lets admission lock up its own configuration.
	if !served || kind.Group == registrationv1.GroupName {
		return nil
	}
	var hooks []Hook
	for _, h := range c.read(ctx).hooks {
		result := yes
		for _, filter := range h.filters {
			result = min(result, c.matchFilter(ctx, filter, op, kind, obj))
		}
		if result != no {
			h.Maybe = h.HasConditions || result == maybe
			hooks = append(hooks, h)
		}
	}
	return hooks
}

func (c *Checker) matchFilter(ctx context.Context, f registrationv1.MatchResources, op Operation, kind kube.Kind, obj *kube.Object) match {
	anyOf := func(rules []registrationv1.NamedRuleWithOperations) (result match) {
		for _, rule := range rules {
			if matchesRule(rule, op, kind, obj.Name) {
				result = max(result, c.matchVersion(rule.APIVersions, f.MatchPolicy, kind))
			}
		}
		return result
	}
	result := min(anyOf(f.ResourceRules), yes-anyOf(f.ExcludeResourceRules))
	if result == no {
		return no
	}
	return min(result, matchLabels(f.ObjectSelector, obj.Labels), c.matchNamespace(ctx, f.NamespaceSelector, obj))
}

func matchesRule(rule registrationv1.NamedRuleWithOperations, op Operation, kind kube.Kind, name string) bool {
	scope := ptr.Deref(rule.Scope, registrationv1.AllScopes)
	return names(rule.Operations, op.verb) && names(rule.APIGroups, kind.Group) &&
		(scope == registrationv1.AllScopes || (scope == registrationv1.NamespacedScope) == kind.Namespaced) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, name)) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			resource, subresource, _ := strings.Cut(pattern, "/")
			return (resource == "*" || resource == kind.Resource) && (subresource == "*" || subresource == op.subresource)
		})
}

func names[T ~string](list []T, wanted T) bool {
	return slices.Contains(list, "*") || slices.Contains(list, wanted)
}

// matchVersion assumes a request at the preferred version, as Kubernetes' controllers send it.
func (c *Checker) matchVersion(versions []string, policy *registrationv1.MatchPolicyType, kind kube.Kind) match {
	if names(versions, kind.Version) {
		return yes
	}
	if ptr.Deref(policy, registrationv1.Equivalent) == registrationv1.Exact {
		return no
	}
	for _, version := range versions {
		if served, _ := c.cluster.Serves(kind.GroupKind().WithVersion(version)); served {
			return yes
		}
	}
	return maybe // a version that a CRD has but does not serve still counts
}

func (c *Checker) matchNamespace(ctx context.Context, selector *metav1.LabelSelector, obj *kube.Object) match {
	switch {
	case obj.GroupVersionKind() == namespaceKind:
		return matchLabels(selector, obj.Labels)
	case obj.Namespace == "" || selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0:
		return yes
	}
	namespace := c.namespaces.get(obj.Namespace, func() *kube.Object {
		namespace, _ := c.cluster.Get(ctx, namespaceKind, "", obj.Namespace)
		return namespace
	})
	if namespace == nil {
		return maybe
	}
	return matchLabels(selector, namespace.Labels)
}

func matchLabels(selector *metav1.LabelSelector, set labels.Set) match {
	if selector == nil {
		return yes
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return maybe
	}
	return matchIf(parsed.Matches(set))
}
