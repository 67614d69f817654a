// Package controllercontext carries the clients of one pass, and the facts that
// one resource hands to the next.
package controllercontext

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// Context is empty at the start of each pass. A chain's Setup fills its part.
type Context struct {
	TCCP      *TCCP
	Bastion   *Bastion
	Migration *Migration
	Gardenlet Gardenlet
	Guard     *Guard
	Orphans   *Orphans
}

type contextKey struct{}

// NewContext adds an empty Context. It fits chain.Chain.NewContext.
func NewContext(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, &Context{})
}

// ForSetup returns what a Setup step starts from: its object, and the Context to fill.
func ForSetup[T any](ctx context.Context, obj any) (T, *Context, error) {
	typed, err := key.As[T](obj)
	if err != nil {
		return typed, nil, microerror.Mask(err)
	}
	cc, err := FromContext(ctx)
	return typed, cc, microerror.Mask(err)
}

// FromContext returns the pass's Context.
func FromContext(ctx context.Context) (*Context, error) {
	cc, ok := ctx.Value(contextKey{}).(*Context)
	if !ok {
		return nil, microerror.Mask(chain.ErrNeedsSetup)
	}
	return cc, nil
}

// part returns one chain's part of the Context, or chain.ErrNeedsSetup if Setup has not filled it.
func part[T any](ctx context.Context, pick func(*Context) *T) (*T, error) {
	cc, err := FromContext(ctx)
	if err != nil || pick(cc) == nil {
		return nil, microerror.Mask(chain.ErrNeedsSetup)
	}
	return pick(cc), nil
}
