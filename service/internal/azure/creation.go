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

// unseenPolls is how long a create may take to show, in poll intervals. By
// default that is twice the time after which a request is given up.
const unseenPolls = 120

// sentKey names the record of a create that no look has confirmed yet.
func sentKey(part Part) string { return "sent." + strings.ToLower(part.Name) }

// sendCreate notes on the object that the part may exist, which outlasts a lost reply and a restart.
func sendCreate(ctx context.Context, part Part, call func() error) error {
	key := sentKey(part)
	earlier := chain.Recorded(ctx, key)
	if err := chain.Record(ctx, map[string]string{key: time.Now().UTC().Format(time.RFC3339Nano)}); err != nil {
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

func noteSeen(ctx context.Context, part Part) error {
	if !part.Exists || chain.Recorded(ctx, sentKey(part)) == "" {
		return nil
	}
	return microerror.Mask(chain.Record(ctx, map[string]string{sentKey(part): ""}))
}

// mayYetShow also limits the wait for a time that lies ahead, as after a move to another clock.
func (s *Site) mayYetShow(ctx context.Context, part Part) bool {
	sent, _ := time.Parse(time.RFC3339Nano, chain.Recorded(ctx, sentKey(part))) // long ago if there is none
	return time.Since(sent).Abs() < unseenPolls*s.pool.config.PollInterval
}
