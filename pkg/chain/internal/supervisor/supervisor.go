// Package supervisor keeps one chain running for as long as its kinds are served, and says what it lacks.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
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
	shared    loop.Shared
	chain     loop.Chain
	running   atomic.Pointer[loop.Loop]
	readiness readiness
	sweepNow  chan struct{}
	// permissions belongs to Start, and to awaitChange while a loop runs.
	permissions permissions
}

// New returns a Supervisor that is not ready until it has started.
func New(shared loop.Shared, chain loop.Chain) *Supervisor {
	return &Supervisor{
		shared: shared, chain: chain, sweepNow: make(chan struct{}, 1), permissions: permissions{scope: shared.Scope},
		readiness: readiness{chain: chain.Name, logger: shared.Logger, lease: shared.Lease},
	}
}

// Name is the chain's name.
func (s *Supervisor) Name() string { return s.chain.Name }

// Running returns nil unless the chain is making passes.
func (s *Supervisor) Running() *loop.Loop { return s.running.Load() }

// Ready returns why the chain cannot work, or nil.
func (s *Supervisor) Ready() error { return s.readiness.err() }

// NeedLeaderElection is false, so that a replica that waits to be elected can tell whether it would work.
func (*Supervisor) NeedLeaderElection() bool { return false }

// Start runs until ctx ends.
func (s *Supervisor) Start(ctx context.Context) error {
	elected := s.shared.Manager.Elected()
	go s.sweep(ctx)
	go s.sweepReceipts(ctx)
	var reviewed servedKinds
	var nextReview time.Time
	for ctx.Err() == nil {
		served, err := s.discover()
		if err == nil && (time.Now().After(nextReview) || !served.equal(reviewed)) {
			s.readiness.setPermissions(ctx, s.checkPermissions(ctx, served).problems)
			reviewed, nextReview = served, time.Now().Add(s.reviewInterval())
		}
		if err == nil && served.watched && elected == nil && !s.permissions.isNowhere() {
			if err = s.runWhileServed(ctx, served); err == nil {
				signal(s.sweepNow)
				continue
			}
		}
		s.readiness.setKinds(ctx, cmp.Or(err, served.lack))

		select {
		case <-ctx.Done():
		case <-elected:
			elected = nil
		case <-time.After(s.discoveryInterval(err == nil)):
		}
	}
	return nil
}

// runWhileServed returns when a CRD in the chain's list, or a watched namespace, comes or goes. Every object
// then needs a pass, and a watch can neither start without its CRD nor keep quiet once that has gone.
func (s *Supervisor) runWhileServed(ctx context.Context, served servedKinds) error {
	var awaiting sync.WaitGroup
	defer awaiting.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	kindMissed, refused := make(chan struct{}, 1), make(chan struct{}, 1)
	shared := s.shared
	shared.Scope, shared.OnForbidden = s.permissions.scope, func() { signal(refused) }
	awaiting.Go(func() {
		defer stop()
		s.awaitChange(ctx, served, kindMissed, refused)
	})

	onWatchError := func(ctx context.Context, r *toolscache.Reflector, err error) {
		if apierrors.IsForbidden(err) {
			signal(refused)
		}
		switch {
		case ctx.Err() != nil:
		case kinds.IsAbsent(err):
			signal(kindMissed)
		case s.Running() == nil:
			s.readiness.setKinds(ctx, err)
		default:
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
		}
	}

	defer s.running.Store(nil)
	l := loop.New(ctx, shared, s.chain)
	err := l.Run(served.dependents, onWatchError, func() {
		s.running.Store(l)
		s.readiness.setKinds(ctx, served.lack)
	})
	if ctx.Err() != nil {
		return nil
	}
	return microerror.Mask(err)
}

// awaitChange looks for kinds only while an optional one is missing, since a kind that goes fails its watch.
func (s *Supervisor) awaitChange(ctx context.Context, served servedKinds, kindMissed, refused <-chan struct{}) {
	var recheck <-chan time.Time
	if len(served.dependents) < len(s.chain.Dependents) {
		recheck = time.Tick(s.discoveryInterval(true))
	}
	review, reviewed := time.NewTimer(s.reviewInterval()), time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-refused:
			// A fleet of refused passes must not become a stream of reviews.
			review.Reset(s.discoveryInterval(true) - time.Since(reviewed))
			continue
		case <-review.C:
			before := s.permissions.scope
			s.readiness.setPermissions(ctx, s.checkPermissions(ctx, served).problems)
			if !slices.Equal(before, s.permissions.scope) {
				return
			}
			reviewed = time.Now()
			review.Reset(s.reviewInterval())
			continue
		case <-kindMissed:
		case <-recheck:
		}
		if now, err := s.discover(); errors.Is(err, kinds.ErrNotServed) || err == nil && !now.equal(served) {
			return
		}
	}
}

func (k servedKinds) equal(other servedKinds) bool {
	return k.watched == other.watched && maps.Equal(k.dependents, other.dependents)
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

// reviewInterval is short while somebody may be granting what is missing.
func (s *Supervisor) reviewInterval() time.Duration {
	if len(s.permissions.problems) > 0 || len(s.permissions.scope) < len(s.shared.Scope) {
		return s.discoveryInterval(true)
	}
	return 60 * s.shared.Timing.PollInterval
}
