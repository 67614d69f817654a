// Package supervisor keeps one chain running for as long as its kinds are served.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/loop"
)

// Supervisor is a manager.Runnable.
type Supervisor struct {
	shared   loop.Shared
	chain    loop.Chain
	running  atomic.Pointer[loop.Loop]
	sweepNow chan struct{}

	mu      sync.Mutex
	problem error
}

// New returns a Supervisor that is not ready until it has started.
func New(shared loop.Shared, chain loop.Chain) *Supervisor {
	return &Supervisor{shared: shared, chain: chain, sweepNow: make(chan struct{}, 1), problem: errors.New("starting")}
}

// Name is the chain's name.
func (s *Supervisor) Name() string { return s.chain.Name }

// Running returns nil unless the chain is making passes.
func (s *Supervisor) Running() *loop.Loop { return s.running.Load() }

// NeedLeaderElection is false, so that a replica that waits to be elected can tell whether it would work.
func (*Supervisor) NeedLeaderElection() bool { return false }

// Start runs until ctx ends.
func (s *Supervisor) Start(ctx context.Context) error {
	elected := s.shared.Manager.Elected()
	go s.sweep(ctx)
	for ctx.Err() == nil {
		served, err := s.discover()
		if err == nil && served.watched && elected == nil {
			if err = s.runWhileServed(ctx, served); err == nil {
				signal(s.sweepNow)
				continue
			}
		}
		s.setProblem(ctx, cmp.Or(err, served.lack))

		select {
		case <-ctx.Done():
		case <-elected:
			elected = nil
		case <-time.After(s.discoveryInterval(err == nil)):
		}
	}
	return nil
}

// runWhileServed returns when a CRD in the chain's list comes or goes. Every object then needs a
// pass, and a watch can neither start without its CRD nor keep quiet once that has gone.
func (s *Supervisor) runWhileServed(ctx context.Context, served servedKinds) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	kindMissed := make(chan struct{}, 1)
	go func() {
		defer stop()
		s.awaitChange(ctx, served.dependents, kindMissed)
	}()

	onWatchError := func(ctx context.Context, r *toolscache.Reflector, err error) {
		switch {
		case ctx.Err() != nil:
		case apierrors.IsNotFound(err):
			signal(kindMissed)
		case s.Running() == nil:
			s.setProblem(ctx, err)
		default:
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
		}
	}

	defer s.running.Store(nil)
	l := loop.New(ctx, s.shared, s.chain)
	err := l.Run(served.dependents, onWatchError, func() {
		s.running.Store(l)
		s.setProblem(ctx, served.lack)
	})
	if ctx.Err() != nil {
		return nil
	}
	return microerror.Mask(err)
}

// awaitChange polls only while an optional kind is missing. A kind that goes fails its watch.
func (s *Supervisor) awaitChange(ctx context.Context, served loop.Served, kindMissed <-chan struct{}) {
	for {
		var recheck <-chan time.Time
		if len(served) < len(s.chain.Dependents) {
			recheck = time.After(s.discoveryInterval(true))
		}
		select {
		case <-ctx.Done():
			return
		case <-kindMissed:
		case <-recheck:
		}
		now, err := s.discover()
		if errors.Is(err, kinds.ErrNotServed) || err == nil && (!now.watched || !maps.Equal(now.dependents, served)) {
			return
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Supervisor) discoveryInterval(ready bool) time.Duration {
	if ready {
		return 5 * s.shared.Timing.PollInterval
	}
	return s.shared.Timing.PollInterval
}

// setProblem logs only changes, so that a long wait for a CRD is one line.
func (s *Supervisor) setProblem(ctx context.Context, problem error) {
	s.mu.Lock()
	defer s.mu.Unlock() // the lines come in the order of the changes
	changed := fmt.Sprint(problem) != fmt.Sprint(s.problem)
	s.problem = problem

	switch {
	case !changed || ctx.Err() != nil:
	case problem != nil:
		s.shared.Logger.Log("level", "error", "controller", s.chain.Name, "message", "chain is not ready: "+problem.Error())
	default:
		s.shared.Logger.Log("level", "info", "controller", s.chain.Name, "message", "chain is ready")
	}
}

// Ready returns why the chain cannot work, or nil.
func (s *Supervisor) Ready() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.problem != nil {
		return fmt.Errorf("chain %s: %w", s.chain.Name, s.problem)
	}
	return nil
}
