package guard

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-operator/holdfast/service/internal/guard/objects"
)

// Why a guard is not in force, or not wholly.
const (
	CodeSyncing           = "Syncing"
	CodeKindNotFound      = "KindNotFound"
	CodeKindNotGuardable  = "KindNotGuardable"
	CodeKindUnreadable    = "KindUnreadable"
	CodePermissionMissing = "PermissionMissing"
	CodeSelectorInvalid   = "SelectorInvalid"
	CodeExpressionInvalid = "ExpressionInvalid"
)

// Why a guard that is in force blocks objects until a person acts.
const (
	CodeExpressionFailed = "ExpressionFailed"
	CodeCycle            = "Cycle"
	CodeTargetUnchanged  = "TargetUnchanged"
)

// GrantAdvice ends the message about a missing permission.
const GrantAdvice = "add it to the chart's guard.kinds"

// Problem is a reason code with its sentence.
type Problem struct{ Code, Message string }

// sourceProblem says why a kind, in the given part of a guard, cannot be relied on.
func sourceProblem(s *objects.Source, part string, err error) Problem {
	kind, _ := s.Kind()
	about := fmt.Sprintf("Kind %s, of %s: ", s.Spec.Kind.GroupKind(), part)
	switch {
	case errors.Is(err, objects.ErrSyncing):
		return Problem{CodeSyncing, about + err.Error()}
	case errors.Is(err, objects.ErrKindMissing):
		return Problem{CodeKindNotFound, about + err.Error()}
	case errors.Is(err, objects.ErrNotStored):
		return Problem{CodeKindNotGuardable, about + err.Error()}
	case apierrors.IsForbidden(err):
		return Problem{CodePermissionMissing, fmt.Sprintf("%sholdfast may not list and watch %s; %s", about, kind.CRD(), GrantAdvice)}
	}
	return Problem{CodeKindUnreadable, about + err.Error()}
}
