package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// scenario is one chain's life. It knows nothing of faults.
type scenario struct {
	chain string
	// lateDependents is the resource of the dependent that a world's age adds, if any.
	lateDependents string
	// ownLanes limits how many of its runs go on side by side, if they need more than a namespace each.
	ownLanes int
	// prepare makes all that exists before the operator starts.
	prepare func(*run) world
}

// world is a scenario, set up for one run.
type world struct {
	facts
	operator operator
	// begin gives the operator its work. By default it creates the subject.
	begin func(context.Context) error
	// built returns nil once the creation has ended. By default the chain must be ready.
	built func(context.Context) error
	// obstacles are there from the start.
	obstacles []obstacle
	// age adds what gathers around a finished object. It is left out when the delete comes first.
	age func(context.Context) ([]obstacle, error)
	// settled, if set, is a further condition of the end.
	settled func(context.Context) error
}

// obstacle is something that a teardown must wait for. It is removed once a hold names it.
type obstacle struct {
	name   string
	remove func(context.Context) error
}

type operator interface {
	start(context.Context) error
	// kill leaves it no time to do anything more, and frees its Lease.
	kill(context.Context) error
	logs() string
}

// run is one life of one world, in a namespace and a cloud of its own.
type run struct {
	*e2e.Env
	world
	scenario *scenario
	oracle   *oracle
	log      *sim.Log
	watches  *watches
	// servers close the proxies and the simulators, and wait for the calls in flight.
	servers []func()
	// afterwards run in reverse, once the run has been judged.
	afterwards []func()

	record          []point
	fired           atomic.Int32
	deleteRequested atomic.Bool

	// life orders kills and starts.
	life sync.Mutex
	over bool
}

type result struct {
	record     []point
	fired      int
	violations []violation
	// story is what to show of a run that went wrong.
	story string
}

func newRun(t *testing.T, s *scenario) *run {
	return &run{Env: management.Env(t), scenario: s, log: &sim.Log{}, watches: newWatches()}
}

func (s *scenario) run(t *testing.T, disturbed trial) result {
	r := newRun(t, s)
	stop := sync.OnceFunc(r.stop)
	defer func() {
		stop()
		for _, tidy := range slices.Backward(r.afterwards) {
			tidy()
		}
	}()
	r.world = s.prepare(r)
	var err error
	r.oracle, err = newOracle(t.Context(), r.Client, r.facts)
	e2e.Must(t, err)
	r.arm(disturbed)

	r.life.Lock()
	err = r.operator.start(t.Context())
	r.life.Unlock()
	e2e.Must(t, err)
	if err := r.live(t.Context(), disturbed.kind == unseenDependent); err != nil {
		r.oracle.report(stuck, "%v", err)
	}
	stop()
	story := r.story() // reading the log also orders this goroutine after the last change to the record
	return result{record: r.record, fired: int(r.fired.Load()), violations: r.oracle.verdict(), story: story}
}

// live plays the user and the other controllers, from the creation to the end.
func (r *run) live(ctx context.Context, hideLateDependents bool) error {
	if err := r.create(ctx); err != nil {
		return fmt.Errorf("creating: %w", err)
	}

	resume := func() {}
	if hideLateDependents {
		resume = r.watches.stall(r.scenario.lateDependents)
		r.fired.Add(1)
	}
	obstacles := slices.Concat(r.obstacles, r.lateObstacles(ctx))
	r.requestDelete()

	for i, next := range obstacles {
		if err := harness.Eventually(ctx, func() error { return r.waitsFor(ctx, next, obstacles[:i]) }); err != nil {
			return err
		}
		r.oracle.judgeFinalizer("while " + next.name + " was in the way")
		if i >= len(r.obstacles) {
			resume()
		}
		e2e.Must(r.T, next.remove(ctx))
	}

	return harness.Eventually(ctx, func() error {
		if err := r.oracle.ended(); err != nil || r.settled == nil {
			return err
		}
		return r.settled(ctx)
	})
}

func (r *run) create(ctx context.Context) error {
	if r.begin == nil {
		r.begin = func(ctx context.Context) error { return r.Client.Create(ctx, r.subject.DeepCopy()) }
	}
	if r.built == nil {
		r.built = func(ctx context.Context) error {
			status, err := r.status(ctx)
			if status.Phase != chain.PhaseReady {
				return errors.Join(err, fmt.Errorf("not ready, with hold %+v", status.Hold))
			}
			return nil
		}
	}
	e2e.Must(r.T, r.begin(ctx))
	return harness.Eventually(ctx, func() error {
		if r.deleteRequested.Load() {
			return nil
		}
		return r.built(ctx)
	})
}

func (r *run) lateObstacles(ctx context.Context) []obstacle {
	// A crash at the last write of the creation may be about to request the delete.
	r.life.Lock()
	defer r.life.Unlock()
	if r.age == nil || r.deleteRequested.Load() {
		return nil
	}
	late, err := r.age(ctx)
	e2e.Must(r.T, err)
	return late
}

// waitsFor returns nil once the operator has had its chance to go wrong: it has
// seen the earlier obstacles go and holds for this one, or it has let go.
func (r *run) waitsFor(ctx context.Context, next obstacle, removed []obstacle) error {
	status, err := r.status(ctx)
	if err != nil {
		return err
	}
	blocks := func(o obstacle) bool {
		return slices.ContainsFunc(status.Hold.Blockers, func(ref hold.Ref) bool { return ref.Name == o.name })
	}
	if status.Phase == chain.PhaseDeleting && status.Hold != nil && blocks(next) && !slices.ContainsFunc(removed, blocks) {
		return nil
	}
	if status.Version == 0 && !r.oracle.isHeld() {
		return nil
	}
	return fmt.Errorf("want a hold for %s, got %+v", next.name, status.Hold)
}

func (r *run) status(ctx context.Context) (chain.Status, error) {
	live, err := read(ctx, r.Client, r.subject)
	if live == nil {
		return chain.Status{}, err
	}
	return chain.ReadStatus(live, r.scenario.chain)
}

// requestDelete deletes the credentials too, as the deletion of a namespace would.
func (r *run) requestDelete() {
	if r.deleteRequested.Swap(true) {
		return
	}
	for _, obj := range append([]client.Object{r.subject}, r.credentials...) {
		r.oracle.could(client.IgnoreNotFound(r.Client.Delete(r.T.Context(), obj.DeepCopyObject().(client.Object))))
	}
}

func (r *run) crash(meanwhile func()) {
	r.life.Lock()
	defer r.life.Unlock()
	if r.over {
		return
	}
	r.oracle.could(r.operator.kill(r.T.Context()))
	if meanwhile != nil {
		meanwhile()
	}
	r.oracle.could(r.operator.start(r.T.Context()))
}

func (r *run) stop() {
	r.life.Lock()
	r.over = true
	if r.operator != nil {
		if err := r.operator.kill(r.T.Context()); err != nil {
			r.T.Error(err)
		}
	}
	r.life.Unlock()
	for _, closeServer := range r.servers {
		closeServer()
	}
}

// story lists the last writes and the end of the operator's log.
func (r *run) story() string {
	var lines []string
	for _, call := range r.log.Calls(sim.Writes) {
		lines = append(lines, fmt.Sprintln(call.Start.Format("15:04:05.000"), call.Action, call.Target, call.Code))
	}
	logged := slices.Collect(strings.Lines(r.operator.logs()))
	return strings.Join(slices.Concat(lines[max(0, len(lines)-80):], logged[max(0, len(logged)-10):]), "")
}

// add creates objects and leaves the caller's copies as they are, so that any goroutine may read them.
func (r *run) add(objects ...*unstructured.Unstructured) {
	r.T.Helper()
	for _, obj := range objects {
		r.Create(obj.DeepCopy())
	}
}

// dependent creates an object that a teardown must wait for.
func (r *run) dependent(obj *unstructured.Unstructured) obstacle {
	r.add(obj)
	return obstacle{obj.GetName(), func(ctx context.Context) error { return r.Client.Delete(ctx, obj.DeepCopy()) }}
}
