// Package key holds pure functions from an object to names and ids.
package key

import "github.com/giantswarm/microerror"

var wrongTypeError = &microerror.Error{Kind: "wrongTypeError"}

// As gives a resource the concrete type behind operatorkit's untyped argument.
func As[T any](obj any) (T, error) {
	typed, ok := obj.(T)
	if !ok {
		return typed, microerror.Maskf(wrongTypeError, "expected %T, got %T", typed, obj)
	}
	return typed, nil
}
