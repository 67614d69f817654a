package chain

import (
	"context"
	"net/http"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var (
	// fencedError ends a pass that has lost its right to write.
	fencedError = &microerror.Error{Kind: "fencedError"}
	// staleError ends a pass whose object has changed under it.
	staleError = &microerror.Error{Kind: "staleError"}
)

// MayWrite returns an error once the current pass must change nothing more: the
// Lease has lapsed, the object was relabelled, paused or replaced, the chain is
// stopping, or this is only a plan. The runner asks before each step. Clients
// should ask just before sending each write, retries included.
func MayWrite(ctx context.Context) error {
	if p := passFrom(ctx); p != nil {
		return p.mayWrite()
	}
	return nil
}

// Fence wraps an HTTP transport so that every method but GET and HEAD asks
// MayWrite with the request's context. It fits rest.Config.Wrap.
func Fence(next http.RoundTripper) http.RoundTripper { return fence{next} }

type fence struct{ next http.RoundTripper }

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && request.Method != http.MethodHead {
		if err := MayWrite(request.Context()); err != nil {
			if request.Body != nil {
				request.Body.Close()
			}
			return nil, microerror.Mask(err)
		}
	}
	return f.next.RoundTrip(request)
}

// The Lease is what keeps writers apart. The cache only lets a pass stop
// sooner: if it lags, the claim still keeps the next deployment waiting.
func (p *pass) mayWrite() error {
	if p.planning {
		return microerror.Maskf(fencedError, "a plan changes nothing")
	}
	if err := p.checkLease(); err != nil {
		return microerror.Mask(err)
	}
	if p.lifetime.Err() != nil {
		return microerror.Maskf(fencedError, "the chain is stopping")
	}
	if cached := p.cached(p.key); cached == nil || cached.GetUID() != p.uid || p.chain.IsPaused(cached) {
		return microerror.Maskf(fencedError, "the object was relabelled, paused or removed")
	}
	return nil
}

func (p *pass) checkLease() error {
	if p.config.Lease == nil {
		return nil
	}
	if term, valid := p.config.Lease.Term(); !valid || term != p.term {
		return microerror.Maskf(fencedError, "the Lease was not renewed in time")
	}
	return nil
}

func (p *pass) confirmIdentity(ctx context.Context) error {
	live := newMetadata(p.gvk)
	err := p.client.Get(ctx, p.key, live)
	if apierrors.IsNotFound(err) || err == nil && live.GetUID() != p.uid {
		return microerror.Maskf(staleError, "the object was removed or replaced")
	}
	return microerror.Mask(err)
}
