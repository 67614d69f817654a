package supervisor

import (
	"context"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
)

// sweepReceipts closes and prunes the receipts of a chain without an Identity. Such a chain works without them, so a failure can wait.
func (s *Supervisor) sweepReceipts(ctx context.Context) {
	if s.chain.Receipts == nil || s.chain.Inventories != nil {
		return
	}
	select {
	case <-ctx.Done():
	case <-s.shared.Manager.Elected():
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			err := s.chain.Receipts.SweepLone(fence.NewContext(ctx, fence.Term(s.shared.Lease)), s.shared.Live(), s.shared.ReceiptRetention)
			if err != nil && ctx.Err() == nil {
				s.shared.Logger.Log("level", "warning", "controller", s.chain.Name, "message", "looking over the receipts failed: "+err.Error())
			}
		}, min(s.shared.Timing.Resync, s.shared.ReceiptRetention))
	}
}
