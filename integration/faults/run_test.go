package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
)

// scenario is one chain's life. It knows nothing of faults.
type scenario struct {
	chain string
	// except names the kinds that make no sense for the chain.
	except []string
	// settings are for the daemons, and for the chart that gives them their permissions.
	settings map[string]any
	// values are further values of the chart.
	values map[string]any
	// alone is set if a deployment affects the whole cluster, so that runs cannot share one.
	alone bool
	// prepare makes all that exists before the operator starts.
	prepare func(*run) world
}

// world is a scenario, set up for one run.
type world struct {
	facts
	// deploy returns an operator that has not started.
	deploy func(deployment) operator
	// manifest is the subject as a person applies it, if facts.subject only names it.
	manifest client.Object
	// begin gives the operator its work. By default it applies the manifest.
	begin func(context.Context) error
	// built returns nil once the creation has ended. By default the chain must be ready.
	built func(context.Context) error
	// obstacles are there from the start.
	obstacles []obstacle
	// age adds what gathers around a finished object. It is left out when the delete comes first.
	age func(context.Context) ([]obstacle, error)
	// lateDependents is the resource of the dependent that age adds, if any.
	lateDependents string
	// settled, if set, is a further condition of the end.
	settled func(context.Context) error

	// belongings are what a backup has, besides the subject and its credentials.
	belongings []*unstructured.Unstructured
	// readdress adapts a restored object to the second home, if it has the address of a proxy.
	readdress func(restored *unstructured.Unstructured)
	// misdirect edits the subject, so that it names other infrastructure than it has built.
	misdirect func(*unstructured.Unstructured)
	update    update
	abandon   abandonment
}

// obstacle is something that a teardown must wait for. It is removed once a hold names it.
type obstacle struct {
	name   string
	remove func(context.Context) error
	// isGone is for one that an act can take away.
	isGone func(context.Context) bool
}

// deployment says where an operator runs, and under which name the log shows its calls.
type deployment struct {
	home            *home
	caller, release string
}

type operator interface {
	start(context.Context) error
	// kill leaves it no time to do anything more, and frees its Lease.
	kill(context.Context) error
	logs() string
	// claim is known once it has started.
	claim() string
}

// options are what a run takes besides its trial.
type options struct {
	version harness.Version
	// stopsAt says which violation ends the run at once. By default none does.
	stopsAt func(violation) bool
}

// run is one life of one world, in a namespace and a cloud of its own. Its Env is the first home.
type run struct {
	*e2e.Env
	world
	options
	scenario *scenario
	oracle   *oracle
	log      *sim.Log
	timeline *timeline
	watches  *watches
	answers  answers
	// settings are those that the trial asks of the daemons.
	settings map[string]any
	// servers close the proxies and the simulators, and wait for the calls in flight.
	servers []func()
	// afterwards run in reverse, once the run has been judged.
	afterwards []func()

	// first is the home in which the life begins, and current the one that has the subject now.
	first   *home
	current atomic.Pointer[home]
	// applied are the credentials as a person applied them.
	applied []*unstructured.Unstructured
	// second is there if the trial needs it.
	second struct {
		deployment
		operator
	}

	deleteRequested atomic.Bool
	// missed is set if a blow met its point, and found nothing to do there.
	missed atomic.Bool

	// turn is held by whoever plays the person: the life's script, or an act.
	turn sync.Mutex
	// chores are what the person sees to during every wait.
	chores []func(context.Context) error

	// life orders kills and starts.
	life sync.Mutex
	// operator is the one that serves the subject now, and the one that crashes.
	operator  operator
	operators []operator
	over      bool
}

type result struct {
	world      world
	record     []point
	fired      bool
	violations []violation
	// story is what to show of a run that went wrong.
	story string
}

func newRun(t *testing.T, s *scenario, disturbed trial) *run {
	r := &run{Env: management.Env(t), scenario: s, log: &sim.Log{}, timeline: newTimeline(disturbed), watches: newWatches(), settings: map[string]any{}}
	r.first = &home{Env: r.Env, name: here, shown: r.Namespace}
	r.current.Store(r.first)
	return r
}

func (s *scenario) run(t *testing.T, disturbed trial, o options) result {
	r := newRun(t, s, disturbed)
	r.options = o
	stop := sync.OnceFunc(r.stop)
	defer func() {
		stop()
		for _, tidy := range slices.Backward(r.afterwards) {
			tidy()
		}
	}()
	r.prepare(t.Context(), disturbed)
	r.auditReceipts()
	r.arm()
	e2e.Must(t, r.startOperators(t.Context(), disturbed))

	if err := r.live(t.Context(), disturbed.has(unseenDependent)); err != nil && !r.isDecided() {
		r.oracle.report(stuck, "%v", err)
	}
	stop()
	if !r.isDecided() {
		r.oracle.judgeEnd()
		r.judgeListed("at the end")
	}
	record, fired := r.timeline.result()
	return result{world: r.world, record: record, fired: fired && !r.missed.Load(), violations: r.oracle.found(), story: r.story()}
}

func (t trial) needs(n need) bool {
	return slices.ContainsFunc(t, func(b blow) bool { return b.kind.needs == n })
}

func (r *run) prepare(ctx context.Context, t trial) {
	for _, b := range t {
		maps.Copy(r.settings, b.kind.settings)
	}
	if t.needs(ownCluster) || r.scenario.alone {
		r.first = r.spareHome(here)
		r.Env = r.first.Env
		r.current.Store(r.first)
	}
	switch {
	case t.needs(secondHome):
		h := r.spareHome(there)
		r.second.deployment = deployment{h, h.caller("a"), r.Release}
	case t.needs(secondRelease):
		r.second.deployment = deployment{r.first, r.first.caller("b"), r.Release + "b"}
	case t.needs(secondReplica):
		r.second.deployment = deployment{r.first, r.first.caller("b"), r.Release}
	}

	r.world = r.scenario.prepare(r)
	if r.manifest == nil {
		r.manifest = r.subject
	}
	var err error
	r.applied, err = backUp(ctx, r.first, r.credentials...)
	e2e.Must(r.T, err)
	r.oracle, err = newOracle(ctx, r)
	e2e.Must(r.T, err)
}

func (r *run) startOperators(ctx context.Context, t trial) error {
	r.life.Lock()
	defer r.life.Unlock()
	r.operator = r.deploy(deployment{r.first, r.first.caller("a"), r.Release})
	r.operators = []operator{r.operator}
	if r.second.home == nil {
		return r.operator.start(ctx)
	}
	r.second.operator = r.deploy(r.second.deployment)
	r.operators = append(r.operators, r.second.operator)
	if t.needs(secondReplica) {
		return r.operator.start(ctx) // or the second might be elected
	}
	return errors.Join(r.operator.start(ctx), r.second.start(ctx))
}

// home is the one that has the subject now.
func (r *run) home() *home { return r.current.Load() }

func (r *run) homes() []*home {
	if h := r.second.home; h != nil && h != r.first {
		return []*home{r.first, h}
	}
	return []*home{r.first}
}

func (r *run) isDecided() bool {
	return r.stopsAt != nil && slices.ContainsFunc(r.oracle.found(), r.stopsAt)
}

// switchOperators makes the second operator the one that serves the subject.
func (r *run) switchOperators() {
	r.life.Lock()
	defer r.life.Unlock()
	r.operator = r.second.operator
	r.current.Store(r.second.home)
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
	r.turn.Lock()
	r.life.Lock()
	r.over = true
	for _, each := range r.operators {
		if err := each.kill(r.T.Context()); err != nil {
			r.T.Error(err)
		}
	}
	r.life.Unlock()
	r.turn.Unlock()
	for _, closeServer := range r.servers {
		closeServer()
	}
}

// story lists the last writes and the end of each operator's log.
func (r *run) story() string {
	var lines []string
	for _, call := range r.log.Calls(sim.Writes) {
		lines = append(lines, fmt.Sprintln(call.Start.Format("15:04:05.000"), call.Caller, call.Action, call.Target, call.Code))
	}
	lines = lines[max(0, len(lines)-60):]
	for _, each := range r.operators {
		logged := slices.Collect(strings.Lines(each.logs()))
		lines = append(lines, logged[max(0, len(logged)-10):]...)
	}
	return strings.Join(lines, "")
}
