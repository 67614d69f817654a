// Package access asks the API server which permissions the operator lacks. Waiting for a request to be refused
// would not do: a standby replica sends none, and an open watch outlives the permission for it.
package access

import (
	"context"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
)

// Need is some verbs on one resource.
type Need struct {
	Resource schema.GroupResource
	// Name is set if one object is enough.
	Name  string
	Verbs []string
}

// Describe gives "list, watch on pods; get on namespaces/kube-system".
func Describe(needs []Need) string {
	var parts []string
	for _, n := range needs {
		parts = append(parts, strings.Join(n.Verbs, ", ")+" on "+strings.TrimSuffix(n.Resource.String()+"/"+n.Name, "/"))
	}
	return strings.Join(parts, "; ")
}

// Lacking returns the needs that are not met in a namespace, or for "" across the cluster, each with only the verbs that are missing.
func Lacking(ctx context.Context, server authorizationclient.AuthorizationV1Interface, namespace string, needs []Need) ([]Need, error) {
	// One request usually settles a whole namespace. Not every authorizer can list its rules, so they only ever say yes.
	var rules []authorizationv1.ResourceRule
	if namespace != "" && len(needs) > 0 {
		review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
		if answer, err := server.SelfSubjectRulesReviews().Create(ctx, review, metav1.CreateOptions{}); err == nil {
			rules = answer.Status.ResourceRules
		}
	}

	var lacking []Need
	for _, n := range needs {
		missing := Need{Resource: n.Resource, Name: n.Name}
		for _, verb := range n.Verbs {
			if slices.ContainsFunc(rules, func(r authorizationv1.ResourceRule) bool { return grants(r, verb, n.Resource) }) {
				continue
			}
			answer, err := server.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: n.Resource.Group, Resource: n.Resource.Resource, Name: n.Name},
			}}, metav1.CreateOptions{})
			if err != nil {
				return nil, microerror.Mask(err)
			}
			if !answer.Status.Allowed {
				missing.Verbs = append(missing.Verbs, verb)
			}
		}
		if len(missing.Verbs) > 0 {
			lacking = append(lacking, missing)
		}
	}
	return lacking, nil
}

func grants(r authorizationv1.ResourceRule, verb string, resource schema.GroupResource) bool {
	has := func(list []string, want string) bool {
		return slices.Contains(list, want) || slices.Contains(list, rbacv1.ResourceAll)
	}
	return len(r.ResourceNames) == 0 && has(r.Verbs, verb) && has(r.APIGroups, resource.Group) && has(r.Resources, resource.Resource)
}
