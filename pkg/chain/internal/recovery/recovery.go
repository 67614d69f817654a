// Package recovery keeps a panic in a chain's code from stopping other objects.
package recovery

import (
	"fmt"
	"runtime/debug"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Run turns a panic into an error. It keeps the panic's value out of the reason, as it could hold anything.
func Run(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = microerror.Mask(&hold.Error{
				Reason: hold.Reason{Code: status.CodePanic, Message: "The step panicked; the operator's log has the stack", NeedsPerson: true},
				Cause:  fmt.Errorf("%v\n%s", value, debug.Stack()),
			})
		}
	}()
	return f()
}
