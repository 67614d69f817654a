// Package fence keeps two deployments from writing for one object. A claim says
// which of them may start; the fence stops that one as soon as it may not go on.
package fence

import (
	"context"
	"net/http"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// ErrFenced ends a pass that has lost its right to write.
var ErrFenced = &microerror.Error{Kind: "fencedError"}

// Check returns an ErrFenced once nothing more may be written.
type Check func() error

// Term allows writes for as long as the Lease is held without a gap. Take it
// before reading, so that what was read holds for that term. A nil Lease allows all.
func Term(held *lease.Lease) Check {
	if held == nil {
		return func() error { return nil }
	}
	began, _ := held.Term()
	return func() error {
		if term, valid := held.Term(); !valid || term != began {
			return microerror.Maskf(ErrFenced, "the Lease was not renewed in time")
		}
		return nil
	}
}

// Unless also refuses, with the given reason, whenever stop returns true.
func (c Check) Unless(why string, stop func() bool) Check {
	return func() error {
		if err := c(); err != nil || !stop() {
			return err
		}
		return microerror.Maskf(ErrFenced, "%s", why)
	}
}

// ReadOnly refuses every write.
func ReadOnly() error { return microerror.Maskf(ErrFenced, "a plan changes nothing") }

type contextKey struct{}

// NewContext makes check decide about the writes that are sent with the context.
func NewContext(ctx context.Context, check Check) context.Context {
	return context.WithValue(ctx, contextKey{}, check)
}

// MayWrite asks the context's Check. Without one, it allows the write.
func MayWrite(ctx context.Context) error {
	if check, ok := ctx.Value(contextKey{}).(Check); ok {
		return check()
	}
	return nil
}

// Required is MayWrite for the runner's own client, none of whose writes may go unchecked.
func Required(ctx context.Context) error {
	if ctx.Value(contextKey{}) == nil {
		return microerror.Maskf(ErrFenced, "the write belongs to no pass")
	}
	return MayWrite(ctx)
}

// Transport asks before it sends any method but GET and HEAD.
type Transport struct {
	Next http.RoundTripper
	Ask  func(context.Context) error
}

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && request.Method != http.MethodHead {
		if err := t.Ask(request.Context()); err != nil {
			if request.Body != nil {
				request.Body.Close()
			}
			return nil, microerror.Mask(err)
		}
	}
	return t.Next.RoundTrip(request)
}

// Client returns a copy of an HTTP client that asks before each write.
func Client(base *http.Client, ask func(context.Context) error) *http.Client {
	fenced := *base
	if fenced.Transport == nil {
		fenced.Transport = http.DefaultTransport
	}
	fenced.Transport = Transport{Next: fenced.Transport, Ask: ask}
	return &fenced
}
