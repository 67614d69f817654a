package kinds

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
)

// ErrOutOfScope refuses a list that could only say "none" because it may not look.
var ErrOutOfScope = &microerror.Error{Kind: "namespaceNotWatchedError"}

// Scope is the namespaces that a chain keeps to. Only nil stands for all of them.
type Scope []string

// Has is also true of "", since cluster-scoped objects are in every Scope.
func (s Scope) Has(namespace string) bool {
	return s == nil || namespace == "" || slices.Contains(s, namespace)
}

type scopeKey struct{}

// Into lets steps find the Scope.
func (s Scope) Into(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, s)
}

// ScopeOf returns what Into stored, or nil.
func ScopeOf(ctx context.Context) Scope {
	s, _ := ctx.Value(scopeKey{}).(Scope)
	return s
}
