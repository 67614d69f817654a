package admission

import (
	"context"
	"errors"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

const (
	mutatingKind   = "MutatingWebhookConfiguration"
	validatingKind = "ValidatingWebhookConfiguration"
	policyKind     = "ValidatingAdmissionPolicy"
	bindingKind    = "ValidatingAdmissionPolicyBinding"
)

// Hook is one webhook, or one ValidatingAdmissionPolicy with a binding that denies.
type Hook struct {
	// Name is the webhook's or the policy's, as the API server's messages give it.
	Name     string
	IsPolicy bool
	// Configuration is the webhook configuration or the policy. It is empty if a dry run named
	// a hook whose configuration could not be read.
	Configuration hold.Ref
	// FailsClosed is set if a request is refused when the hook cannot be asked.
	FailsClosed bool
	// Service is where a webhook is called, and nil for one that has a URL.
	Service *hold.Ref
	// HasConditions is set if matchConditions narrow the requests that it sees, perhaps by their user.
	HasConditions bool
	// Maybe is set if it could not be settled whether the hook sees the request, as when it HasConditions.
	Maybe bool

	// filters must all match. A webhook has one, and a policy has its own and its binding's.
	filters []registrationv1.MatchResources
}

// IsGuard reports whether the hook is one of those by which holdfast enforces DeletionGuards.
func (h Hook) IsGuard() bool { return !h.IsPolicy && strings.HasSuffix(h.Name, ".guard.holdfast.dev") }

// String names the hook within a sentence.
func (h Hook) String() string {
	switch {
	case h.IsPolicy:
		return policyKind + " " + h.Name
	case h.Configuration.Name == "":
		return "webhook " + h.Name
	}
	return "webhook " + h.Name + " of " + h.Configuration.String()
}

type configurations struct {
	hooks      []Hook
	unreadable []string
}

// Unreadable names the kinds of configuration that could not be listed. Applying misses the hooks in those.
func (c *Checker) Unreadable(ctx context.Context) []string { return c.read(ctx).unreadable }

func (c *Checker) read(ctx context.Context) configurations {
	return c.configurations.get(struct{}{}, func() (all configurations) {
		// A mutating webhook has every field of a validating one.
		for _, kind := range []string{mutatingKind, validatingKind} {
			for _, configuration := range list[registrationv1.ValidatingWebhookConfiguration](ctx, c, kind, &all) {
				for _, webhook := range configuration.Webhooks {
					all.hooks = append(all.hooks, newWebhook(hold.Object(configuration.GroupVersionKind(), configuration), webhook))
				}
			}
		}
		policies := list[registrationv1.ValidatingAdmissionPolicy](ctx, c, policyKind, &all)
		if len(policies) == 0 {
			return all
		}
		for _, binding := range list[registrationv1.ValidatingAdmissionPolicyBinding](ctx, c, bindingKind, &all) {
			i := slices.IndexFunc(policies, func(p *registrationv1.ValidatingAdmissionPolicy) bool { return p.Name == binding.Spec.PolicyName })
			// The chart's own policy limits only the holders of its roles, and never a controller.
			if i >= 0 && !strings.HasSuffix(policies[i].Name, ".roles.holdfast.dev") && policies[i].Spec.MatchConstraints != nil && slices.Contains(binding.Spec.ValidationActions, registrationv1.Deny) {
				all.hooks = append(all.hooks, newPolicy(policies[i], binding))
			}
		}
		return all
	})
}

func list[T any](ctx context.Context, c *Checker, kind string, all *configurations) []*T {
	objects, err := kube.ReadAll[T](ctx, c.cluster, schema.GroupKind{Group: registrationv1.GroupName, Kind: kind}, nil)
	if err != nil && !errors.Is(err, kube.ErrNotServed) {
		all.unreadable = append(all.unreadable, kind)
	}
	return objects
}

func newWebhook(configuration hold.Ref, w registrationv1.ValidatingWebhook) Hook {
	filter := registrationv1.MatchResources{NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchPolicy: w.MatchPolicy}
	for _, rule := range w.Rules {
		filter.ResourceRules = append(filter.ResourceRules, registrationv1.NamedRuleWithOperations{RuleWithOperations: rule})
	}
	h := Hook{
		Name: w.Name, Configuration: configuration, FailsClosed: failsClosed(w.FailurePolicy),
		HasConditions: len(w.MatchConditions) > 0, filters: []registrationv1.MatchResources{filter},
	}
	if service := w.ClientConfig.Service; service != nil {
		h.Service = &hold.Ref{APIVersion: "v1", Kind: "Service", Namespace: service.Namespace, Name: service.Name}
	}
	return h
}

func newPolicy(p *registrationv1.ValidatingAdmissionPolicy, binding *registrationv1.ValidatingAdmissionPolicyBinding) Hook {
	h := Hook{
		Name: p.Name, IsPolicy: true, Configuration: hold.Object(p.GroupVersionKind(), p), FailsClosed: failsClosed(p.Spec.FailurePolicy),
		HasConditions: len(p.Spec.MatchConditions) > 0, filters: []registrationv1.MatchResources{*p.Spec.MatchConstraints},
	}
	if narrower := binding.Spec.MatchResources; narrower != nil {
		if len(narrower.ResourceRules) == 0 { // unlike a webhook without rules, such a binding matches everything
			narrower.ResourceRules = p.Spec.MatchConstraints.ResourceRules
		}
		h.filters = append(h.filters, *narrower)
	}
	return h
}

func failsClosed(policy *registrationv1.FailurePolicyType) bool {
	return ptr.Deref(policy, registrationv1.Fail) == registrationv1.Fail
}
