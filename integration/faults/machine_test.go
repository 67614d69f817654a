package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// Two releases share one Widget. No action waits for the operators, except Settle and Recreate.
func TestTheRunnerKeepsItsPromisesInAnyOrderOfEvents(t *testing.T) {
	defaults := map[string]string{"rapid.seed": fmt.Sprint(*seed), "rapid.checks": "6", "rapid.steps": "30", "rapid.nofailfile": "true"}
	if *all && *sample == 0 {
		defaults["rapid.checks"] = "30"
	}
	flag.Visit(func(given *flag.Flag) { delete(defaults, given.Name) })
	for name, value := range defaults {
		e2e.Must(t, flag.Set(name, value))
	}
	management.Env(t) // skips the test if there is no API server

	rapid.Check(t, func(rt *rapid.T) {
		m := newMachine(t)
		defer m.stop()
		rt.Repeat(map[string]func(*rapid.T){
			"Create": m.create, "Delete": m.delete, "Recreate": m.recreate, "TogglePause": m.togglePause, "TogglePart": m.togglePart,
			"Relabel": m.relabel, "Crash": m.crash, "Restart": m.restart, "Settle": m.settle, "": m.check,
		})
		m.finish(rt)
		m.stop()
		m.oracle.judgeEnd()
		m.check(rt)
	})
}

type machine struct {
	*run
	ctx       context.Context
	region    *awssim.Region
	operators map[string]*inProcess
	// doomed are the releases that have crashed or are about to.
	doomed map[string]bool

	// The model. A deleted Widget counts as existing until it has been seen gone.
	exists, deleted, paused, hasPart bool
	release                          string
	// frozen is set while a pause that came before the delete lasts. A later one races with the teardown.
	frozen atomic.Bool
}

func newMachine(t *testing.T) *machine {
	r := newRun(t, nil, nil)
	cloud, region, known := r.widgetWorld()
	m := &machine{run: r, ctx: t.Context(), region: region, operators: map[string]*inProcess{}, doomed: map[string]bool{}, release: "a"}
	known.dependents = func(ctx context.Context, _ sim.Call) ([]string, error) {
		if m.frozen.Load() {
			return []string{"a pause"}, nil
		}
		return existing(ctx, r.Client, widget.NewPart(r.Namespace, "gear", known.subject.GetName()))
	}
	var err error
	r.facts = known
	r.oracle, err = newOracle(m.ctx, r)
	e2e.Must(t, err)
	r.log.Inject(r.oracle.watching(sim.Fault{Match: sim.Writes, Before: m.judgeWriter}))

	for _, release := range []string{"a", "b"} {
		m.operators[release] = r.inProcess(deployment{r.first, release, release}, defects{}, cloud)
		e2e.Must(t, m.operators[release].start(m.ctx))
	}
	return m
}

func (m *machine) claimOf(release string) string {
	return m.Namespace + "/" + lease.Deployment{Release: release}.LeaseName()
}

func (m *machine) judgeWriter(call sim.Call) {
	if !strings.HasPrefix(call.Action, "cloudformation:") {
		return
	}
	live, err := read(m.ctx, m.Client, m.subject)
	if m.oracle.could(err) && (live == nil || live.GetAnnotations()[chain.OwnerAnnotation(widgetChain)] != m.claimOf(call.Caller)) {
		m.oracle.report(twoWriters, "release %s sent %s for %v", call.Caller, call.Action, live)
	}
}

func (m *machine) check(t *rapid.T) {
	if violations := m.oracle.found(); len(violations) > 0 {
		t.Fatal(violations)
	}
}

func (m *machine) create(t *rapid.T) {
	skipIf(t, m.exists)
	must(t, m.Client.Create(m.ctx, widget.New(m.Namespace, m.subject.GetName(), m.release)))
	m.exists, m.deleted, m.paused = true, false, false
}

func (m *machine) delete(t *rapid.T) {
	skipIf(t, !m.exists || m.deleted)
	m.frozen.Store(m.paused)
	// Without the precondition, the API server may remove a Widget whose finalizer arrives during
	// the request. The runner outwaits that for a poll interval, which here is too short to be sure of.
	must(t, retry.RetryOnConflict(wait.Backoff{Steps: 100}, func() error {
		live := m.widget()
		if err := m.Refresh(m.ctx, live); err != nil {
			return err
		}
		return m.Client.Delete(m.ctx, live, client.Preconditions{ResourceVersion: new(live.GetResourceVersion())})
	}))
	m.deleted = true
}

func (m *machine) recreate(t *rapid.T) {
	skipIf(t, !m.exists)
	m.finish(t)
	m.create(t)
}

func (m *machine) togglePause(t *rapid.T) {
	skipIf(t, !m.exists)
	m.frozen.Store(false)
	m.paused = !m.paused
	m.patch(t, `{"metadata":{"annotations":{%q:"%t"}}}`, chain.PauseAnnotations()[0], m.paused)
}

// A Part that comes after the delete could come after the last look, which no controller can help.
func (m *machine) togglePart(t *rapid.T) {
	skipIf(t, m.exists && m.deleted && !m.hasPart)
	if part := widget.NewPart(m.Namespace, "gear", m.subject.GetName()); m.hasPart {
		must(t, m.Client.Delete(m.ctx, part))
	} else {
		must(t, m.Client.Create(m.ctx, part))
	}
	m.hasPart = !m.hasPart
}

func (m *machine) relabel(t *rapid.T) {
	skipIf(t, !m.exists)
	m.release = map[string]string{"a": "b", "b": "a"}[m.release]
	m.patch(t, `{"metadata":{"labels":{%q:%q}}}`, lease.DefaultReleaseLabel, m.release)
}

// crash lets a release die now, or in the middle of one of its next writes.
func (m *machine) crash(t *rapid.T) {
	release := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "release")
	skipIf(t, m.doomed[release])
	m.operators[release].line.writesLeft.Store(rapid.Int32Range(0, 5).Draw(t, "writes"))
	m.doomed[release] = true
}

func (m *machine) restart(t *rapid.T) {
	for _, release := range slices.Sorted(maps.Keys(m.doomed)) {
		must(t, errors.Join(m.operators[release].kill(m.ctx), m.operators[release].start(m.ctx)))
	}
	clear(m.doomed)
}

// settle stops the faults and requires the state that the model predicts.
func (m *machine) settle(t *rapid.T) {
	m.restart(t)
	if !m.exists || m.paused {
		return
	}
	must(t, harness.Eventually(m.ctx, func() error {
		live, err := read(m.ctx, m.Client, m.subject)
		if m.exists = live != nil || err != nil || !m.deleted; live == nil {
			return errors.Join(err, unless(m.deleted, "the Widget has gone, though nobody deleted it"))
		}
		status, err := chain.ReadStatus(live, widgetChain)
		stack, _ := m.region.Stack(mainStack)
		asModelled := status.Phase == chain.PhaseReady && stack.Tags[ownerTag] == string(live.GetUID())
		if m.deleted {
			asModelled = m.hasPart && status.Hold != nil && status.Hold.Code == widget.CodePartsRemain
		}
		claimed := live.GetAnnotations()[chain.OwnerAnnotation(widgetChain)] == m.claimOf(m.release)
		return errors.Join(err, unless(asModelled && claimed, fmt.Sprintf("the Widget is %v, and its stack %+v", live, stack)))
	}))
}

// finish deletes the Widget, takes away all that holds it, and waits until it has gone.
func (m *machine) finish(t *rapid.T) {
	if m.exists && !m.deleted {
		m.delete(t)
	}
	if m.exists && m.paused {
		m.togglePause(t)
	}
	if m.hasPart {
		m.togglePart(t)
	}
	m.settle(t)
}

func (m *machine) stop() {
	for _, operator := range m.operators {
		e2e.Must(m.T, operator.kill(m.ctx))
	}
	m.run.stop()
}

// patch allows for a deleted Widget to have gone.
func (m *machine) patch(t *rapid.T, format string, args ...any) {
	must(t, client.IgnoreNotFound(m.Merge(m.ctx, m.widget(), fmt.Sprintf(format, args...))))
}

func unless(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(problem)
}

func skipIf(t *rapid.T, impossible bool) {
	if impossible {
		t.Skip("not possible now")
	}
}

func must(t *rapid.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}
