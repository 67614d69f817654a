package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/giantswarm/micrologger"

	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// readiness is why a chain cannot work. It tells the log of each change, and has the Lease carry it.
type readiness struct {
	chain  string
	logger micrologger.Logger
	// lease may be nil.
	lease *lease.Lease

	mu sync.Mutex
	// started is set once the chain's kinds have been looked for.
	started bool
	// ofKinds is a missing CRD or a watch that fails.
	ofKinds       error
	ofPermissions []lease.Problem
}

func (r *readiness) setKinds(ctx context.Context, problem error) {
	r.change(ctx, func() { r.started, r.ofKinds = true, problem })
}

func (r *readiness) setPermissions(ctx context.Context, problems []lease.Problem) {
	r.change(ctx, func() { r.ofPermissions = problems })
}

// change logs only what is new, so that a long wait for a CRD is one line.
func (r *readiness) change(ctx context.Context, apply func()) {
	r.mu.Lock()
	defer r.mu.Unlock() // the lines come in the order of the changes
	before, wasReady := r.problems(), r.isReady()
	if apply(); ctx.Err() != nil {
		return
	}
	for _, p := range r.problems() {
		if !slices.Contains(before, p) {
			r.logger.Log("level", "error", "controller", r.chain, "message", "chain is not ready: "+p.Message)
		}
	}
	if r.isReady() && !wasReady {
		r.logger.Log("level", "info", "controller", r.chain, "message", "chain is ready")
	}
	if r.lease != nil {
		r.lease.Publish(r.chain, r.problems())
	}
}

func (r *readiness) isReady() bool { return r.started && len(r.problems()) == 0 }

func (r *readiness) problems() []lease.Problem {
	if r.ofKinds == nil {
		return r.ofPermissions
	}
	return append([]lease.Problem{{Chain: r.chain, Message: r.ofKinds.Error()}}, r.ofPermissions...)
}

func (r *readiness) err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []error
	for _, p := range r.problems() {
		all = append(all, fmt.Errorf("chain %s: %s", r.chain, p.Message))
	}
	if r.lease != nil && r.lease.Refusal() != nil {
		all = append(all, fmt.Errorf("chain %s: Lease %s cannot be created: %w", r.chain, r.lease.Claim(), r.lease.Refusal()))
	}
	if !r.started && len(all) == 0 {
		return fmt.Errorf("chain %s: starting", r.chain)
	}
	return errors.Join(all...)
}
