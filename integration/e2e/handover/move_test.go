package handover_test

import (
	"errors"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func TestMovingTheLabelNeverMakesTwoWriters(t *testing.T) {
	t.Parallel()
	aws := newAWS(t)
	a, b := deploy(shared.Env(t), aws, "A", nil), deploy(shared.Env(t), aws, "B", nil)
	for name, run := range map[string]func(w *world, a, b deployment){
		"with a create in flight":        createInFlight,
		"with a delete in flight":        deleteInFlight,
		"with a failure to retry":        retryQueued(sim.Fail),
		"with a throttled call to retry": retryQueued(sim.Throttle),
		"while the stack is deleting":    midDeletion,
		"there and back during one call": thereAndBack,
		"to and fro":                     toAndFro,
		"to a release that nobody runs":  unserved(`"99.0.0"`),
		"off the object":                 unserved("null"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(newWorld(t, a), a, b)
		})
	}
}

func createInFlight(w *world, a, b deployment) {
	land := w.stall(a, creates)
	w.Apply()
	w.AwaitCalls(1, creates)
	w.moveTo(b)
	w.waits(b)
	land()
	w.awaitClaim(b.Claim)
	w.Ready(w.Object, tccp.Chain)
	w.Remove()
	w.finishes(b)
	equal(w.T, []string{a.name}, w.callers(creates))
}

func deleteInFlight(w *world, a, b deployment) {
	land := w.buildWithVolumes().removeSlowly(a)
	w.moveTo(b)
	w.waits(b)
	land()
	w.finishes(b)
	equal(w.T, []string{a.name, b.name, b.name, b.name}, w.callers(volumeDeletes))
}

func retryQueued(effect sim.Effect) func(w *world, a, b deployment) {
	return func(w *world, a, b deployment) {
		w.buildWithVolumes().Inject(sim.All(sim.By(a.name), volumeDeletes), sim.Fault{Effect: effect})
		w.Remove()
		w.AwaitCalls(2, volumeDeletes)

		// B stays in its first write, so that A's retry comes due while there is still work for it.
		land := w.stall(b, volumeDeletes)
		w.moveTo(b)
		w.AwaitCalls(1, sim.By(b.name), volumeDeletes)
		began := w.Calls(sim.By(b.name), volumeDeletes)[0].Start
		w.Consistently(func() error { return w.silent(sim.By(a.name), sim.Writes, since(began)) })
		land()
		w.finishes(b)
	}
}

func since(then time.Time) sim.Filter {
	return func(c sim.Call) bool { return c.Start.After(then) }
}

func midDeletion(w *world, a, b deployment) {
	thaw := w.buildWithVolumes().Site.Freeze()
	w.Remove()
	w.Held(w.Object, tccp.Chain, "CFDelete")
	w.moveTo(b)
	w.awaitClaim(b.Claim)
	w.AwaitCalls(2, sim.By(b.name), sim.Action("cloudformation:DescribeStacks"))
	w.Get(w.Object)
	thaw()
	w.finishes(a)
	equal(w.T, nil, w.callers(sim.By(b.name), sim.Writes))
}

func thereAndBack(w *world, a, b deployment) {
	land := w.buildWithVolumes().removeSlowly(a)
	w.moveTo(b)
	w.Event(w.Object, chain.CodeAwaitingHandover)
	w.moveTo(a)
	land()
	w.finishes(a)
	equal(w.T, nil, w.callers(sim.By(b.name), sim.Writes))
}

// Every write is slow and fails, so each deployment is at work whenever the label leaves it.
func toAndFro(w *world, a, b deployment) {
	lift := w.buildWithVolumes().Inject(volumeDeletes, sim.Fault{Effect: sim.Fail, Delay: 200 * time.Millisecond})
	w.Remove()
	w.AwaitCalls(1, volumeDeletes)
	for _, next := range []deployment{b, a, b, a} {
		moved := time.Now()
		w.moveTo(next)
		w.AwaitCalls(1, sim.By(next.name), volumeDeletes, since(moved))
	}
	for _, next := range []deployment{b, a, b, a, b} {
		w.moveTo(next)
	}
	w.awaitClaim(b.Claim)
	lift()
	w.finishes(b)
}

func unserved(release string) func(w *world, a, b deployment) {
	return func(w *world, _, b deployment) {
		w.buildWithVolumes().label(lease.DefaultReleaseLabel, release)
		built := w.Site.Remaining()
		w.awaitClaim("")
		w.Remove()
		w.Consistently(func() error { return errors.Join(w.Refresh(w.T.Context(), w.Object), w.silent(sim.Destructive)) })
		equal(w.T, []string{chain.DefaultFinalizer(tccp.Chain)}, w.Object.GetFinalizers())
		equal(w.T, built, w.Site.Remaining())

		w.moveTo(b)
		w.finishes(b)
	}
}
