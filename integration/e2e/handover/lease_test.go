package handover_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// shortLease is only for a daemon whose Lease is to expire: on a loaded machine it may miss a renewal and exit.
const shortLease = 15 * time.Second

func doomedPair(t *testing.T) (a, b deployment) {
	t.Parallel()
	aws := newAWS(t)
	b = deploy(shared.Env(t), aws, "B", nil)
	return deploy(shared.Env(t), aws, "A", map[string]any{"lease-duration": shortLease.String()}), b
}

func TestAKilledDeploymentIsSucceededOnceItsLeaseHasExpired(t *testing.T) {
	a, b := doomedPair(t)
	w := newWorld(t, a).buildWithVolumes()
	land := w.removeSlowly(a)
	a.Kill()
	killed := time.Now()
	w.moveTo(b)
	w.Event(w.Object, chain.CodeAwaitingHandover)
	land()

	w.finishes(b)
	if waited := w.Calls(sim.By(b.name))[0].Start.Sub(killed); waited < shortLease {
		t.Errorf("B began after %s, within A's Lease", waited)
	}
}

func TestAFrozenDeploymentSendsNoWriteWhenItWakes(t *testing.T) {
	a, b := doomedPair(t)
	finished, underWay := newWorld(t, a).buildWithVolumes(), newWorld(t, a).buildWithVolumes()
	worlds := []*world{finished, underWay}
	landB := underWay.stall(b, volumeDeletes)
	landA := []func(){finished.removeSlowly(a), underWay.removeSlowly(a)}

	e2e.Must(t, a.Signal(syscall.SIGSTOP))
	frozen := time.Now()
	for i, w := range worlds {
		w.moveTo(b)
		w.Event(w.Object, chain.CodeAwaitingHandover)
		landA[i]() // the reply waits in A's socket, and three volumes are next on its list
	}
	finished.finishes(b)
	underWay.AwaitCalls(1, sim.By(b.name), volumeDeletes)

	asleep := len(a.Logs())
	e2e.Must(t, a.Signal(syscall.SIGCONT))
	for _, w := range worlds {
		// It may find its Lease lost and exit, or get it back and go on with the pass.
		w.Eventually(func() error {
			if a.Running() && !strings.Contains(a.Logs()[asleep:], client.ObjectKeyFromObject(w.Object).String()) {
				return errors.New("the pass has not gone on")
			}
			return nil
		})
		w.Consistently(func() error { return w.silent(sim.By(a.name), sim.Writes, since(frozen)) })
	}
	landB()
	for _, w := range worlds {
		w.finishes(b)
	}
	a.Kill()
}

func TestAStandbyIsReadyAndIdleUntilItTakesOver(t *testing.T) {
	t.Parallel()
	e, aws := shared.Env(t), newAWS(t)
	leader := deploy(e, aws, "leader", nil)
	w := newWorld(t, leader).buildWithVolumes()

	standby := deployment{leader.Replica(), "standby", leader.release, aws}
	standby.Args = append(slices.Clone(standby.Args), "--aws-endpoint="+aws.URL(standby.name))
	e2e.Must(t, standby.Start(t.Context())) // waits for /readyz
	e.Supervise(standby.Daemon)
	equal(t, leader.Claim, standby.Claim)

	w.Inject(sim.All(sim.By(leader.name), volumeDeletes), sim.Fault{Effect: sim.Fail})
	w.Remove()
	w.AwaitCalls(2, volumeDeletes)
	w.Consistently(func() error { return w.silent(sim.By(standby.name)) })
	if strings.Contains(standby.Logs(), w.Namespace) {
		t.Error("the standby ran a pass")
	}

	w.turns = append(w.turns, standby.name)
	e2e.Must(t, leader.Stop())
	w.finishes(standby)
}

func TestShardsOfOneReleaseHaveSeparateLeases(t *testing.T) {
	t.Parallel()
	e, aws := shared.Env(t), newAWS(t)
	east := deploy(e, aws, "east", map[string]any{"selector": "shard!=west"})
	west := deploy(e, aws, "west", map[string]any{"selector": "shard=west"})
	e.Eventually(func() error {
		var leases coordinationv1.LeaseList
		e2e.Must(t, e.Client.List(t.Context(), &leases, client.MatchingLabels{lease.Label: e.Release}))
		var held []string
		for _, l := range leases.Items {
			if lease.IsRunning(&l, time.Now()) {
				held = append(held, client.ObjectKeyFromObject(&l).String())
			}
		}
		if want := slices.Sorted(slices.Values([]string{east.Claim, west.Claim})); !slices.Equal(want, held) {
			return fmt.Errorf("want the Leases %q held, got %q", want, held)
		}
		return nil
	})

	w := newWorld(t, east).buildWithVolumes()
	land := w.removeSlowly(east)
	w.turns = append(w.turns, west.name)
	w.label("shard", `"west"`)
	w.waits(west)
	land()
	w.finishes(west)
}
