package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/internal/guard"
	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// maxSkew is how far an approval's time may be from ours. A delay can be cut short by no more.
const maxSkew = 10 * time.Second

var (
	requestAnnotation = regexp.MustCompile(guard.RequestAnnotations)
	actions           = map[string]v1alpha1.RecordAction{"adopt": v1alpha1.ActionAdopt, "approve": v1alpha1.ActionApprove, "detach": v1alpha1.ActionDetach}
)

// checkRequesters refuses a request to holdfast that names another requester than the user who writes it.
// One that is damaged or is for another UID, as on a copy, counts for nothing and may pass.
func (h *Handler) checkRequesters(_ context.Context, r request) error {
	if r.old == nil || r.updated == nil {
		return nil
	}
	for key, text := range r.updated.Annotations {
		parts := requestAnnotation.FindStringSubmatch(key)
		if parts == nil || text == r.old.Annotations[key] {
			continue
		}
		chainName, verb := parts[1], parts[2]
		before := requestsOn(r.old, chainName, verb)
		for _, asked := range requestsOn(r.updated, chainName, verb) {
			switch {
			case slices.ContainsFunc(before, func(earlier chain.Request) bool { return equality.Semantic.DeepEqual(earlier, asked) }):
			case asked.Requester != r.UserInfo.Username:
				return errors.New(printable(fmt.Sprintf("%s names %q as its requester, but comes from %q. To write it in your own name: %s",
					key, asked.Requester, r.UserInfo.Username, command(verb, r.old, sayWhy))))
			case chainName == v1alpha1.GuardChain && verb == "approve" && h.Engine.Clock.Since(asked.Time.Time).Abs() > maxSkew:
				return fmt.Errorf("%s must have the present time, which is %s. To write it so: %s",
					key, h.Engine.Clock.Now().UTC().Format(time.RFC3339), printable(command(verb, r.old, sayWhy)))
			}
		}
	}
	return nil
}

// requestsOn leaves out whether the operator has accepted a request, since it notes that in the requester's name.
func requestsOn(obj *objects.Object, chainName, verb string) (requests []chain.Request) {
	if action, found := actions[verb]; found {
		if asked, _ := chain.ReadRequest(obj, chainName, action); asked != nil {
			asked.Accepted = false
			requests = append(requests, *asked)
		}
		return requests
	}
	abandoned, _ := chain.ReadAbandonments(obj, chainName)
	for _, a := range abandoned {
		requests = append(requests, chain.Request{Subject: a.Step, Reason: a.Reason, Requester: a.Requester, Time: a.Time})
	}
	return requests
}

// isAbandoned reports whether the user has put on record that they give up a locked finalizer.
func (h *Handler) isAbandoned(ctx context.Context, r request, o guard.Objection) bool {
	if o.Locked == "" {
		return false
	}
	var record v1alpha1.TeardownRecord
	err := h.Reader.Get(ctx, client.ObjectKey{Name: chain.FinalizerRecordName(o.Target, o.Locked, r.UserInfo.Username)}, &record)
	return err == nil && record.Spec.ObjectUID == o.Target.UID && record.Spec.Requester == r.UserInfo.Username
}

// checkAuthor keeps a guard from lending holdfast's rights to someone who lacks them: it blocks and
// deletes its targets in every namespace, and its status and refusals name their users.
func (h *Handler) checkAuthor(ctx context.Context, r request) error {
	if r.updated == nil || r.updated.GroupKind() != guard.OwnKind.GroupKind() || r.old != nil && r.old.Generation == r.updated.Generation {
		return nil
	}
	var written v1alpha1.DeletionGuard
	if err := r.updated.Into(&written); err != nil {
		return err
	}
	problems := []error{h.mayDo(ctx, r, "delete", written.Spec.Targets.GuardKind), h.mayDo(ctx, r, "list", written.Spec.Targets.GuardKind)}
	for _, user := range written.Spec.UsedBy {
		problems = append(problems, h.mayDo(ctx, r, "list", user.GuardKind))
	}
	return cmp.Or(problems...)
}

func (h *Handler) mayDo(ctx context.Context, r request, verb string, named v1alpha1.GuardKind) error {
	resource, _ := meta.UnsafeGuessKindToResource(named.GroupKind().WithVersion(""))
	if kind, err := objects.Discover(h.Engine.Discovery, named.GroupKind().WithVersion("")); err == nil {
		resource = kind.GroupVersionResource()
	}
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range r.UserInfo.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	review, err := h.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: r.UserInfo.Username, UID: r.UserInfo.UID, Groups: r.UserInfo.Groups, Extra: extra,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: resource.Group, Resource: resource.Resource},
	}}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("holdfast cannot check the rights of the guard's author: %w", err)
	}
	if !review.Status.Allowed {
		return fmt.Errorf("whoever writes this guard must be allowed to %s %s in all namespaces, and %q is not", verb, resource.GroupResource(), r.UserInfo.Username)
	}
	return nil
}
