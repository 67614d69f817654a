package admission

import (
	"cmp"
	"context"
	"errors"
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
	// Unreachable is set if By gave no answer. It then refuses every request that it sees.
	Unreachable bool
}

var errChanged = errors.New("the object has changed or gone")

// The API server names a webhook or a policy nowhere but in its message.
var namedHook = regexp.MustCompile(`admission webhook "([^"]+)" denied the request` +
	`|failed calling webhook "([^"]+)"` +
	`|ValidatingAdmissionPolicy '([^']+)' (?:with binding '[^']+' )?denied request`)

// Refusals finds the refusals that a message of the API server reports, such as one that a controller
// has copied into a condition. Their Message is only the part that names the hook.
func (c *Checker) Refusals(ctx context.Context, message string) []Result {
	var results []Result
	for _, found := range namedHook.FindAllStringSubmatch(message, -1) {
		by := Hook{Name: cmp.Or(found[1], found[2], found[3]), IsPolicy: found[3] != ""}
		by, _ = by.among(c.read(ctx).hooks)
		results = append(results, Result{Outcome: Refused, Message: found[0], By: &by, Unreachable: found[2] != ""})
	}
	return results
}

// among returns the hook of that name with its configuration, or else h.
func (h Hook) among(hooks []Hook) (Hook, bool) {
	if i := slices.IndexFunc(hooks, func(other Hook) bool { return other.Name == h.Name && other.IsPolicy == h.IsPolicy }); i >= 0 {
		return hooks[i], true
	}
	return h, false
}

func (c *Checker) classify(ctx context.Context, op Operation, obj *kube.Object, err error) Result {
	if err == nil {
		return Result{Outcome: Allowed}
	}
	message := err.Error()
	if refusals := c.Refusals(ctx, message); len(refusals) > 0 {
		result := refusals[0]
		// Two configurations can have webhooks of one name.
		if by, applies := result.By.among(c.Applying(ctx, op, obj)); applies {
			by.Maybe, result.By = false, &by
		}
		// A hook's own words may quote the object's data. A guard's never do.
		if result.Unreachable || result.By != nil && result.By.IsGuard() || !kube.IsConfidential(obj.GroupVersionKind().GroupKind()) {
			result.Message = message
		}
		return result
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err), errors.Is(err, errChanged):
		return Result{Outcome: NotTried, Message: errChanged.Error()}
	case apierrors.IsForbidden(err) && !strings.Contains(message, " is forbidden: User "), apierrors.IsInvalid(err):
		return Result{Outcome: Refused, Message: message}
	}
	return Result{Outcome: NotTried, Message: "the dry run failed: " + message}
}
