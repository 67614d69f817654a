package coverage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

var apiServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}

// need is one verb on one kind. Without a verb, it is that kube-apiserver itself serves the kind.
type need struct {
	kind objects.Kind
	verb string
}

// checkAccess asks rather than waits to be refused: an open watch outlives the permission for it,
// and the right to delete would be missed only in the middle of a teardown.
func (r *Resource) checkAccess(ctx context.Context, cc *controllercontext.Guard) (*guard.Problem, error) {
	target, _ := cc.TargetKind()
	needs := []need{{kind: target}}
	for _, kind := range slices.Concat([]objects.Kind{target}, cc.UserKinds(), cc.Survey.Owners) {
		needs = append(needs, need{kind, "get"}, need{kind, "list"}, need{kind, "watch"})
	}
	if cc.Enforces() && len(cc.Spec.UsedBy) > 0 {
		needs = append(needs, need{target, "delete"})
	}
	if cc.Holds() {
		needs = append(needs, need{target, "patch"})
	}

	for _, n := range needs {
		if _, known := r.passed.Get(n); known {
			continue
		}
		if problem, err := r.check(ctx, n); problem != nil || err != nil {
			return problem, microerror.Mask(err)
		}
		r.passed.Set(n, true, recheckPolls*r.engine.PollInterval/2)
	}
	return nil, nil
}

func (r *Resource) check(ctx context.Context, n need) (*guard.Problem, error) {
	if n.verb == "" {
		return r.checkServer(ctx, n.kind)
	}
	review, err := r.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: n.verb, Group: n.kind.Group, Resource: n.kind.Resource},
	}}, metav1.CreateOptions{})
	if err != nil || review.Status.Allowed {
		return nil, microerror.Mask(err)
	}
	message := fmt.Sprintf("holdfast may not %s %s; %s", n.verb, n.kind.CRD(), guard.GrantAdvice)
	if n.verb == "delete" || n.verb == "patch" {
		message += ", without readOnly"
	}
	return &guard.Problem{Code: guard.CodePermissionMissing, Message: message}, nil
}

func (r *Resource) checkServer(ctx context.Context, kind objects.Kind) (*guard.Problem, error) {
	if !strings.Contains(kind.Group, ".") {
		return nil, nil
	}
	service, err := r.engine.Dynamic.Resource(apiServices).Get(ctx, kind.Version+"."+kind.Group, metav1.GetOptions{})
	if err != nil {
		return nil, microerror.Mask(client.IgnoreNotFound(err))
	}
	if name, _, _ := unstructured.NestedString(service.Object, "spec", "service", "name"); name == "" {
		return nil, nil
	}
	return &guard.Problem{Code: guard.CodeKindNotGuardable, Message: fmt.Sprintf(
		"Kind %s belongs to an aggregated API server, which need not call webhooks; the rules are registered, but may have no effect", kind.GroupKind())}, nil
}
