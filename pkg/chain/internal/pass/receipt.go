package pass

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// WillDelete is chain.WillDeleteFor.
func (p *Pass) WillDelete(ctx context.Context, _ string, refs []hold.Ref) error {
	if len(refs) == 0 || p.planning {
		return nil
	}
	return microerror.Mask(p.mayDelete(ctx, refs))
}

// mayDelete turns a hook's hold.Until into an error, since only that keeps the step from sending.
func (p *Pass) mayDelete(ctx context.Context, refs []hold.Ref) error {
	if p.env.Chain.MayDelete == nil {
		return nil
	}
	ctx = hold.NewContext(ctx)
	err := p.env.Chain.MayDelete(ctx, p.obj, refs)
	if reason, held := hold.FromContext(ctx); held && err == nil {
		err = &hold.Error{Reason: reason}
	}
	return microerror.Mask(err)
}
