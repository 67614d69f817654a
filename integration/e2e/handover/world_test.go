package handover_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: []string{tccp.CRDs()}}}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

var (
	creates       = sim.Action("cloudformation:CreateStack")
	deletes       = sim.Action("cloudformation:DeleteStack")
	volumeDeletes = sim.Action("ec2:DeleteVolume")
)

func newAWS(t *testing.T) *awssim.Sim {
	aws := tccp.NewAWS(awssim.Config{OperationTime: 50 * time.Millisecond})
	t.Cleanup(aws.Close)
	return aws
}

// deployment is a process, and the name under which AWS logs its calls.
type deployment struct {
	*harness.Daemon
	name, release string
	aws           *awssim.Sim
}

// deploy starts a daemon for the release of e.
func deploy(e *e2e.Env, aws *awssim.Sim, name string, settings map[string]any) deployment {
	e.T.Helper()
	return deployment{tccp.Deploy(e, aws.URL(name), settings), name, e.Release, aws}
}

// world is one cluster, with a namespace and an AWS account to itself.
type world struct {
	tccp.World
	// turns are the deployments that were given the cluster, in order.
	turns []string
}

func newWorld(t *testing.T, first deployment) *world {
	e := shared.Env(t)
	return &world{tccp.NewWorld(e, first.aws, tccp.NewCluster(e.Namespace, first.release)), []string{first.name}}
}

// buildWithVolumes leaves volumes, which one pass deletes with a call for each.
func (w *world) buildWithVolumes() *world {
	w.T.Helper()
	w.Build()
	for range 4 {
		w.Site.AddVolume("", w.Site.Owned())
	}
	return w
}

// removeSlowly begins the deletion, and returns with d's first write in flight and more to send.
func (w *world) removeSlowly(d deployment) (land func()) {
	w.T.Helper()
	land = w.stall(d, volumeDeletes)
	w.Remove()
	w.AwaitCalls(1, sim.By(d.name), volumeDeletes)
	return land
}

// stall keeps d's next such call in flight until land.
func (w *world) stall(d deployment, match sim.Filter) (land func()) {
	landed := make(chan struct{})
	w.Inject(sim.All(sim.By(d.name), match), sim.Fault{Times: 1, Before: func(sim.Call) { <-landed }})
	land = sync.OnceFunc(func() { close(landed) })
	w.T.Cleanup(land)
	return land
}

// label takes the value as JSON.
func (w *world) label(key, value string) {
	w.T.Helper()
	w.Patch(w.Object, `{"metadata":{"labels":{%q:%s}}}`, key, value)
}

func (w *world) moveTo(d deployment) {
	w.T.Helper()
	w.turns = append(w.turns, d.name)
	w.label(lease.DefaultReleaseLabel, `"`+d.release+`"`)
}

// waits requires that d has seen the other's claim, and leaves AWS alone.
func (w *world) waits(d deployment) {
	w.T.Helper()
	w.Event(w.Object, chain.CodeAwaitingHandover)
	w.Consistently(func() error { return w.silent(sim.By(d.name)) })
}

func (w *world) silent(filters ...sim.Filter) error {
	if calls := w.Calls(filters...); len(calls) > 0 {
		return fmt.Errorf("%s sent %s", calls[0].Caller, calls[0].Action)
	}
	return nil
}

func (w *world) awaitClaim(want string) {
	w.T.Helper()
	w.Eventually(func() error {
		w.Get(w.Object)
		if claim := w.Object.GetAnnotations()[chain.OwnerAnnotation(tccp.Chain)]; claim != want {
			return fmt.Errorf("want the claim %q, got %q", want, claim)
		}
		return nil
	})
}

func (w *world) callers(filters ...sim.Filter) (names []string) {
	for _, call := range w.Calls(filters...) {
		names = append(names, call.Caller)
	}
	return names
}

// finishes is the verdict on every case: the cluster goes, nothing is left,
// d deleted the stack, once, and there never were two writers.
func (w *world) finishes(d deployment) {
	w.T.Helper()
	w.Gone(w.Object)
	equal(w.T, nil, w.Site.Remaining())
	equal(w.T, []string{d.name}, w.callers(deletes))
	e2e.Must(w.T, overlap(w.Calls(sim.Writes), w.turns))
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
