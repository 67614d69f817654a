package aws

import (
	"context"
	"errors"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// maxListingWait is how long a pass waits for a listing, as it would for a call.
const maxListingWait = time.Second

var errListing = &hold.Error{Reason: hold.Reason{
	Code:    CodeListing,
	Message: "Waiting for a listing of the AWS region that its clusters share",
	// Only a fallback: the object is woken when the listing is there.
	RetryAfter: 5 * time.Minute,
}}

func (c *Client) query(l *listing, since time.Time, walk func(context.Context) (index, error)) query {
	return query{listing: l, role: c.role, since: since, grace: c.config.PollInterval, walk: walk}
}

// read returns a snapshot that answers the query, or errListing if that takes long.
func (q query) read(ctx context.Context) (*snapshot, error) {
	for {
		s, wait := q.pick()
		var timeout <-chan time.Time
		if !chain.Planning(ctx) {
			if wait > maxListingWait {
				return nil, microerror.Mask(errListing)
			}
			timeout = time.After(maxListingWait)
		}
		select {
		case <-s.done.Done():
		case <-timeout:
			return nil, microerror.Mask(errListing)
		case <-ctx.Done():
			return nil, microerror.Mask(ctx.Err())
		}
		if s.answers(q.role, q.since) {
			return s, microerror.Mask(s.err)
		}
	}
}

// readOrAwait is read, and if that holds the pass, wakes the object once the
// query is answered. following names the queries that the next pass would then
// hold on. They are awaited too, so that the object comes back only once.
func (c *Client) readOrAwait(ctx context.Context, q query, following func(*snapshot) []query) (*snapshot, error) {
	s, err := q.read(ctx)
	if errors.Is(err, errListing) && c.awaiting.CompareAndSwap(false, true) {
		wake, lifetime := chain.Waker(ctx)
		q.whenAnswered(lifetime, func(s *snapshot) {
			awaitAll(lifetime, following(s), func() {
				c.awaiting.Store(false)
				wake()
			})
		})
	}
	return s, microerror.Mask(err)
}

func awaitAll(lifetime context.Context, queries []query, then func()) {
	if len(queries) == 0 {
		then()
		return
	}
	for _, later := range queries[1:] {
		later.pick() // side by side
	}
	queries[0].whenAnswered(lifetime, func(*snapshot) { awaitAll(lifetime, queries[1:], then) })
}
