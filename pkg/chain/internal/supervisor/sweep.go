package supervisor

import (
	"context"
	"time"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/loop"
)

// sweep looks after the chain's Inventories at the start, at each resync, and after a CRD has come or gone.
// It is no part of the loop, because objects also vanish with their CRD, and then no loop runs.
func (s *Supervisor) sweep(ctx context.Context) {
	if s.chain.Inventories == nil {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-s.shared.Manager.Elected():
	}

	for ctx.Err() == nil {
		orphaned, err := s.chain.Inventories.Sweep(fence.NewContext(ctx, fence.Term(s.shared.Lease)), s.shared.Live(), s.shared.ReceiptRetention)
		for _, inv := range orphaned {
			loop.LogVanished(s.shared.Logger, inv)
		}
		next := min(s.shared.Timing.Resync, s.shared.ReceiptRetention)
		if err != nil && ctx.Err() == nil {
			s.shared.Logger.Errorf(ctx, err, "looking over the inventories of chain %s failed", s.chain.Name)
			next = min(next, 30*s.shared.Timing.PollInterval)
		}
		select {
		case <-ctx.Done():
		case <-s.sweepNow:
		case <-time.After(next):
		}
	}
}
