package azure

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// createGracePolls is how long a create may take to show, in poll intervals. By
// default that is twice the time after which a request is given up.
const createGracePolls = 120

// sentKey names the record of a create that no read has confirmed yet.
func sentKey(part Part) string { return "sent." + strings.ToLower(part.Name) }

// sendCreate notes on the object that the part may exist, which outlasts a lost reply and a restart.
func (s *Session) sendCreate(ctx context.Context, part Part, call func() error) error {
	key := sentKey(part)
	earlier := chain.Recorded(ctx, key)
	if err := chain.Record(ctx, map[string]string{key: s.pool.clock.Now().UTC().Format(time.RFC3339Nano)}); err != nil {
		return microerror.Mask(err)
	}
	err := call()
	if refused, ok := errors.AsType[*hold.Error](err); ok && refused.Reason.Code != CodeUnavailable {
		if err := chain.Record(ctx, map[string]string{key: earlier}); err != nil {
			return microerror.Mask(err)
		}
	}
	return microerror.Mask(err)
}

// clearPendingCreate drops that note once Azure shows the part.
func clearPendingCreate(ctx context.Context, part Part) error {
	if !part.Exists || chain.Recorded(ctx, sentKey(part)) == "" {
		return nil
	}
	return microerror.Mask(chain.Record(ctx, map[string]string{sentKey(part): ""}))
}

// createIsPending reports a create so recent that reads may not show it yet. A recorded
// time far in the future, as from a wrong clock, does not hold the teardown.
func (s *Session) createIsPending(ctx context.Context, part Part) bool {
	sent, _ := time.Parse(time.RFC3339Nano, chain.Recorded(ctx, sentKey(part))) // long ago if there is none
	return s.pool.clock.Since(sent).Abs() < createGracePolls*s.pool.config.PollInterval
}
