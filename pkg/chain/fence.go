package chain

import (
	"context"
	"net/http"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
)

// MayWrite returns an error once the current pass must change nothing more: the
// Lease has lapsed, the object was relabelled, paused or replaced, the chain is
// stopping, or this is only a plan. The runner asks before each step. Clients
// should ask just before sending each write, retries included.
func MayWrite(ctx context.Context) error { return fence.MayWrite(ctx) }

// Fence wraps an HTTP transport so that every method but GET and HEAD asks
// MayWrite with the request's context. It fits rest.Config.Wrap.
func Fence(next http.RoundTripper) http.RoundTripper {
	return fence.Transport{Next: next, Ask: fence.MayWrite}
}
