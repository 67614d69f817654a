package controllercontext

import (
	"context"

	"github.com/holdfast-operator/holdfast/service/internal/guard"
)

// Guard is the guard chain's part.
type Guard struct {
	// Guard is the engine's version of the object, and Survey what its caches said when the pass began.
	*guard.Guard
	Survey *guard.Survey
	// Probe is the value of the probe label that stands for the guard's rules.
	Probe string
	// Failure is the first target that a step could not change. The other targets do not wait for it.
	Failure *guard.Problem
}

// GuardFrom returns the guard chain's part.
func GuardFrom(ctx context.Context) (*Guard, error) {
	return part(ctx, func(cc *Context) *Guard { return cc.Guard })
}
