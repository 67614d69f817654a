package bastion_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const office = "203.0.113.0/24"

var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: []string{bastion.CRDs()}, GarbageCollector: true}}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

type object = *unstructured.Unstructured

// seed is a daemon and its cloud, which the cases of one test share.
type seed struct {
	cloud   *armsim.Simulator
	daemon  *harness.Daemon
	release string
	cases   sync.WaitGroup
}

func newSeed(t *testing.T) *seed {
	return newSeedPolling(t, 50*time.Millisecond)
}

func newSeedPolling(t *testing.T, interval time.Duration) *seed {
	t.Parallel()
	return startSeed(shared.Env(t), newCloud(t), interval)
}

func newCloud(t *testing.T) *armsim.Simulator {
	cloud := armsim.New(armsim.Config{OperationTime: 30 * time.Millisecond, NICReservation: time.Second})
	t.Cleanup(func() { bastion.CloseCloud(t, cloud) })
	return cloud
}

func startSeed(e *e2e.Env, cloud *armsim.Simulator, interval time.Duration) *seed {
	t, s := e.T, &seed{cloud: cloud, release: e.Release}
	options := harness.DaemonOptions{Settings: map[string]any{"poll-interval": interval.String()}}
	e2e.Must(t, bastion.Connect(&options, s.cloud, s.release, t.TempDir()))
	s.daemon = e.Daemon(options)
	return s
}

// world is one shoot on a seed.
type world struct {
	*e2e.Env
	*seed
	shoot *bastion.Shoot
	net   armsim.Network
}

func (s *seed) world(t *testing.T, changes ...func(*bastion.Shoot)) *world {
	return s.worldIn(shared.Env(t), changes...)
}

func (s *seed) worldIn(e *e2e.Env, changes ...func(*bastion.Shoot)) *world {
	t, w := e.T, &world{Env: e, seed: s}
	w.shoot = bastion.NewShoot(w.Namespace, s.release)
	for _, change := range changes {
		change(w.shoot)
	}
	e2e.Must(t, w.shoot.Install(t.Context(), w.Cluster, s.cloud))
	w.net = w.shoot.Network
	return w
}

// run runs a case beside the others, in a shoot of its own. Cases mostly wait,
// so they are not held to the limit on parallel tests. End the test with s.cases.Wait.
func (s *seed) run(t *testing.T, claim string, test func(*world), changes ...func(*bastion.Shoot)) {
	s.cases.Go(func() { t.Run(claim, func(t *testing.T) { test(s.world(t, changes...)) }) })
}

func (w *world) create() object {
	b := w.shoot.Bastion("cli", office)
	w.Create(b)
	return b
}

func (w *world) ready() object {
	w.T.Helper()
	b := w.create()
	w.Ready(b, bastion.Chain)
	return b
}

// name is that of the machine of the Bastion that create makes.
func (w *world) name() string { return armsim.BaseName(w.Namespace, "cli") }

func (w *world) home() string {
	id, err := w.ManagementClusterID(w.T.Context())
	e2e.Must(w.T, err)
	return id
}

func (w *world) held(b object, code string) *chain.Hold {
	w.T.Helper()
	return w.Held(b, bastion.Chain, code)
}

// deleteClean deletes a Bastion, and requires that only the named parts remain.
func (w *world) deleteClean(b object, remaining ...string) {
	w.T.Helper()
	w.Delete(b)
	w.goneClean(b, remaining...)
}

func (w *world) goneClean(b object, remaining ...string) {
	w.T.Helper()
	w.Gone(b)
	equal(w, "remaining parts", remaining, w.shoot.Parts(w.cloud))
}

func (w *world) status(b object) extensions.BastionStatus {
	status, err := bastion.Status(b)
	e2e.Must(w.T, err)
	return status
}

// operation gives the last operation, and the codes of the last error if there is one.
func (w *world) operation(b object) string {
	status := w.status(b)
	if status.LastOperation == nil {
		return "none"
	}
	text := fmt.Sprint(status.LastOperation.Type, " ", status.LastOperation.State, " ", status.LastOperation.Progress)
	if status.LastError != nil {
		text += fmt.Sprint(" ", status.LastError.Codes)
	}
	return text
}

func (w *world) awaitOperation(b object, want string) {
	w.T.Helper()
	w.Eventually(func() error {
		if w.Get(b); w.operation(b) != want || b.GetAnnotations()["gardener.cloud/operation"] == "reconcile" {
			return fmt.Errorf("want %q, got %q with %v", want, w.operation(b), b.GetAnnotations())
		}
		return nil
	})
}

// reconcile does what gardenlet does to ask for a run.
func (w *world) reconcile(b object) {
	w.T.Helper()
	w.Patch(b, `{"metadata":{"annotations":{"gardener.cloud/operation":"reconcile"}}}`)
	w.awaitOperation(b, "Reconcile Succeeded 100")
}

func (w *world) here() sim.Filter { return sim.In(w.net.Subscription) }

// writes lists the accepted writes, with the machine's name shortened to B.
func (w *world) writes(filters ...sim.Filter) (list []string) {
	for _, call := range w.cloud.Log().Calls(append(filters, w.here(), sim.Writes, sim.Applied)...) {
		method, _, _ := strings.Cut(call.Action, " ")
		list = append(list, method+" "+strings.Replace(call.Target, w.name(), "B", 1))
	}
	return list
}

func (w *world) awaitSources(want ...string) {
	w.T.Helper()
	w.Eventually(func() error {
		var got []string
		for _, rule := range w.cloud.Rules(w.net) {
			if rule.Direction == "Inbound" {
				got = append(got, rule.Sources...)
			}
		}
		if !slices.Equal(want, got) {
			return fmt.Errorf("want SSH from %q, got %q", want, got)
		}
		return nil
	})
}

func equal[T any](w *world, what string, want, got T) {
	w.T.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) contains(text string, parts ...string) {
	w.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.T.Errorf("want %q in %q", part, text)
		}
	}
}
