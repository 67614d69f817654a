// Package person builds the errors that waiting will not end.
package person

import (
	"fmt"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Needed fails a step with a reason that somebody has to act on.
func Needed(code, message string, blockers ...hold.Ref) error {
	return microerror.Mask(&hold.Error{Reason: hold.Reason{Code: code, Message: message, Blockers: blockers, NeedsPerson: true}})
}

// Neededf is Needed with a format, and without blockers.
func Neededf(code, format string, args ...any) error {
	return Needed(code, fmt.Sprintf(format, args...))
}
