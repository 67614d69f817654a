package verdict

import (
	"context"
	"errors"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/scan"
)

// freshFor is how long after a look a delete may still be sent on its word.
const freshFor = 10 * time.Second

// Fresh returns the current step's look, and takes one if there is none or that has grown old.
func Fresh(ctx context.Context, cc *controllercontext.Orphans) (*controllercontext.Sighting, error) {
	if IsFresh(ctx, cc) {
		return cc.Fresh, nil
	}
	found, err := cc.Judge(ctx)
	seen := &controllercontext.Sighting{OrphanedCluster: found, At: chain.Now(ctx)}
	if live, ok := errors.AsType[*scan.LiveError](err); ok {
		seen.Owner = live.Why
	} else if err != nil {
		return nil, microerror.Mask(&hold.Error{Cause: err, Reason: hold.Reason{Code: CodeCleanupUnsure, Message: "Nothing is deleted without a fresh scan of the cluster: " + err.Error()}})
	}
	cc.Fresh = seen
	return seen, nil
}

// IsFresh reports whether the current step has a look on whose word a delete may be sent.
func IsFresh(ctx context.Context, cc *controllercontext.Orphans) bool {
	return cc.Fresh != nil && chain.Now(ctx).Sub(cc.Fresh.At) < freshFor
}
