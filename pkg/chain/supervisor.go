package chain

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// supervisor keeps one chain running for as long as its kinds are served.
type supervisor struct {
	*Runner
	chain                    Chain
	gvk                      schema.GroupVersionKind
	selector                 labels.Selector
	createSteps, deleteSteps []step

	passes  atomic.Uint64
	running atomic.Pointer[loop]

	mu      sync.Mutex
	problem error
}

func (s *supervisor) supervise(ctx context.Context) error {
	elected := s.manager.Elected()
	for ctx.Err() == nil {
		kinds, err := s.discover()
		if err == nil && kinds.watched && elected == nil {
			if err = s.runWhileServed(ctx, kinds); err == nil {
				continue
			}
		}
		s.setProblem(ctx, err)

		select {
		case <-ctx.Done():
		case <-elected:
			elected = nil
		case <-time.After(s.discoveryInterval(err == nil)):
		}
	}
	return nil
}

// runWhileServed returns when a CRD comes or goes, since informers can neither
// start without theirs nor keep quiet once it has gone.
func (s *supervisor) runWhileServed(ctx context.Context, kinds servedKinds) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	l := newLoop(ctx, s, kinds)

	go func() {
		defer stop()
		for {
			var recheck <-chan time.Time
			if len(kinds.dependents) < len(s.chain.Dependents) {
				recheck = time.After(s.discoveryInterval(true))
			}
			select {
			case <-ctx.Done():
				return
			case <-l.kindMissed:
			case <-recheck:
			}
			now, err := s.discover()
			if isMissingKind(err) || err == nil && (!now.watched || !maps.Equal(now.dependents, kinds.dependents)) {
				return
			}
		}
	}()

	defer s.running.Store(nil)
	if err := l.run(); err != nil && ctx.Err() == nil {
		return microerror.Mask(err)
	}
	return nil
}

func (s *supervisor) discoveryInterval(ready bool) time.Duration {
	if ready {
		return 5 * s.config.PollInterval
	}
	return s.config.PollInterval
}

// setProblem logs only changes, so that a long wait for a CRD is one line.
func (s *supervisor) setProblem(ctx context.Context, problem error) {
	s.mu.Lock()
	defer s.mu.Unlock() // the lines come in the order of the changes
	changed := fmt.Sprint(problem) != fmt.Sprint(s.problem)
	s.problem = problem

	switch {
	case !changed || ctx.Err() != nil:
	case problem != nil:
		s.config.Logger.Log("level", "error", "controller", s.chain.Name, "message", "chain is not ready: "+problem.Error())
	default:
		s.config.Logger.Log("level", "info", "controller", s.chain.Name, "message", "chain is ready")
	}
}

func (s *supervisor) ready() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.problem != nil {
		return fmt.Errorf("chain %s: %w", s.chain.Name, s.problem)
	}
	return nil
}
