package chain

import (
	"context"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// WillDelete announces what the current step is about to delete, named as its PlanDeleted names it.
// Call it before each delete is sent, with a whole batch if there is one, and send nothing if it fails.
//
// It asks Chain.MayDelete, and in a teardown adds the things to the receipt, if the chain leaves one.
// That is one write, and none if they are listed already. They count as deleted once the step has finished.
func WillDelete(ctx context.Context, refs ...hold.Ref) error { return WillDeleteFor(ctx, "", refs...) }

// WillDeleteFor is WillDelete for a step that does a later step's work early, and leaves it to that one to see the things gone.
func WillDeleteFor(ctx context.Context, step string, refs ...hold.Ref) error {
	return inPass(ctx, func(p *pass.Pass) error { return p.WillDelete(ctx, step, refs) })
}

// NoteKept lists in the receipt what the current step leaves as a matter of course, each with the why in its
// Detail. It costs no write of its own. Keep does the same, and also leaves a TeardownRecord.
func NoteKept(ctx context.Context, kept ...hold.Ref) {
	if p := pass.From(ctx); p != nil {
		p.NoteKept(kept)
	}
}
