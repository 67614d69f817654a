package admission

import (
	"context"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Outcome is how a dry run ended.
type Outcome string

// The outcomes.
const (
	Allowed Outcome = "Allowed"
	Refused Outcome = "Refused"
	// NotTried also stands for a dry run that was sent and got no verdict.
	NotTried Outcome = "NotTried"
)

// Result is the verdict on the caller's own request. Admission may treat another user differently.
type Result struct {
	Outcome Outcome
	// Message is the server's if it refused, and otherwise a clause on why nothing was tried.
	Message string
	// By is the webhook or policy that refused, or nil if the API server did so itself.
	By *Hook
	// Unreachable is set if By gave no answer. It then refuses every user alike.
	Unreachable bool
}

const changed = "the object has changed or gone"

// The API server names a webhook or a policy nowhere but in its message.
var (
	webhookDenied = regexp.MustCompile(`^admission webhook "([^"]+)" denied the request`)
	webhookFailed = regexp.MustCompile(`^Internal error occurred: failed calling webhook "([^"]+)"`)
	policyDenied  = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)' (?:with binding '[^']+' )?denied request`)
)

func (c *Checker) classify(ctx context.Context, op Operation, obj *kube.Object, err error) Result {
	if err == nil {
		return Result{Outcome: Allowed}
	}
	message := err.Error()
	for _, pattern := range []*regexp.Regexp{webhookDenied, webhookFailed, policyDenied} {
		if found := pattern.FindStringSubmatch(message); found != nil {
			by := Hook{Name: found[1], IsPolicy: pattern == policyDenied}
			hooks := c.Applying(ctx, op, obj)
			if i := slices.IndexFunc(hooks, func(h Hook) bool { return h.Name == by.Name && h.IsPolicy == by.IsPolicy }); i >= 0 {
				by = hooks[i]
				by.Maybe = false
			}
			return Result{Outcome: Refused, Message: message, By: &by, Unreachable: pattern == webhookFailed}
		}
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return Result{Outcome: NotTried, Message: changed}
	case apierrors.IsForbidden(err) && !strings.Contains(message, " is forbidden: User "), apierrors.IsInvalid(err):
		return Result{Outcome: Refused, Message: message}
	}
	return Result{Outcome: NotTried, Message: "the dry run failed: " + message}
}
