package controllercontext

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/service/internal/pool"
)

// Pool returns the pool as this pass has read it. Each write updates it in place.
func Pool(ctx context.Context) (*pool.Pool, error) {
	return part(ctx, func(cc *Context) *pool.Pool { return cc.Migration })
}

// MovingPool is Pool for the steps that move it. It is nil while the pool stays with its old operator.
func MovingPool(ctx context.Context) (*pool.Pool, error) {
	p, err := Pool(ctx)
	if err != nil || p.Obstacle() != nil {
		return nil, microerror.Mask(err)
	}
	return p, nil
}

// CommittedPool is Pool for plans. It is nil unless a deletion would finish the migration.
func CommittedPool(ctx context.Context) (*pool.Pool, error) {
	p, err := Pool(ctx)
	if err != nil || !p.Committed() {
		return nil, microerror.Mask(err)
	}
	return p, nil
}
