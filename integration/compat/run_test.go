package compat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/fixture/cleanup"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// scenario is the life of one chain's object. It does not know which version serves it.
type scenario struct {
	chain  string
	object client.Object
	// credentials are deleted with the object. They must outlast its teardown, and then go.
	credentials []client.Object
	// deleteOnly is set for a chain that does nothing for a live object.
	deleteOnly bool

	// build returns when the chain has built everything.
	build func()
	// begin starts the teardown, and returns when an obstacle has stopped it in the middle.
	begin func()
	// unblock removes that obstacle.
	unblock func()
	// leftovers returns an error if something is left, or if something was harmed.
	leftovers func(context.Context) error
	// homesOnMark is set for a chain with Inventories. It returns the management cluster that each of its owner marks names.
	homesOnMark func() []string
}

// newScenario starts a chain's simulators, and adds its settings to the daemon's.
type newScenario func(*e2e.Env, *harness.DaemonOptions) *scenario

var allChains = []newScenario{tccpScenario, bastionScenario, migrationScenario, cleanupScenario, gardenletScenario}

// run is one deployment, on an API server of its own because the CRDs differ between versions.
type run struct {
	*e2e.Env
	scenarios []*scenario
	daemon    *harness.Daemon
	running   version
	begun     bool
}

// start installs a version, and lets it build an object with each chain.
func start(t *testing.T, first version, chains ...newScenario) *run {
	t.Parallel()
	e2e.Program(t, "kube-controller-manager")
	crds := slices.Concat([]string{first.crds(), tccp.CRDs(), bastion.CRDs(), harness.CRDs("garden")}, migration.CRDs(), cleanup.CRDs())
	r := &run{Env: e2e.Private(t, harness.ClusterOptions{CRDs: crds, WithoutOwnCRDs: true, GarbageCollector: true}), running: first}

	options := harness.DaemonOptions{Version: first.Version, Settings: map[string]any{"poll-interval": "500ms"}}
	for _, prepare := range chains {
		s := prepare(r.Env, &options)
		if !slices.Contains(options.Chains, s.chain) {
			options.Chains = append(options.Chains, s.chain)
		}
		r.scenarios = append(r.scenarios, s)
	}
	r.daemon = r.Daemon(options)
	for _, s := range r.scenarios {
		s.build()
	}
	return r
}

// begin takes each teardown to its middle.
func (r *run) begin() {
	for _, s := range r.scenarios {
		s.begin()
		r.Delete(s.credentials...)
		if s.leftovers(r.T.Context()) == nil {
			r.T.Fatalf("%s: nothing is left in mid-teardown, so the end would prove nothing", s.chain)
		}
	}
	r.begun = true
	r.awaitPasses()
}

// upgrade follows docs/install.md: the CRDs first, and then the Helm release.
func (r *run) upgrade(to version) {
	_, err := r.Run(r.T.Context(), "kubectl", "apply", "--server-side", "--force-conflicts", "-f", to.crds())
	e2e.Must(r.T, err)
	r.switchTo(to)
	for _, s := range r.scenarios {
		if s.homesOnMark != nil {
			r.awaitOwnership(s)
		}
	}
}

// awaitOwnership requires an Inventory and an owner mark for what the baseline built.
func (r *run) awaitOwnership(s *scenario) {
	state := v1alpha1.InventoryActive
	if r.begun {
		state = v1alpha1.InventoryDeleting
	}
	home := r.Inventory(s.object, state).Spec.ManagementCluster
	r.Eventually(func() error {
		return same("on the owner marks of "+s.chain, []string{home}, slices.Compact(s.homesOnMark()))
	})
}

// switchTo leaves the CRDs as they are, as a rollback does.
func (r *run) switchTo(to version) {
	e2e.Must(r.T, r.daemon.SwitchTo(r.T.Context(), to.Version))
	r.running = to
	r.awaitPasses()
}

// awaitPasses goes by the metrics, because an annotation may be the earlier process's work.
func (r *run) awaitPasses() {
	for _, s := range r.scenarios {
		if r.begun {
			r.Eventually(func() error { return r.hasSeries(`holdfast_held_objects{chain="` + s.chain + `"`) })
		} else if !s.deleteOnly {
			r.Eventually(func() error { return r.hasSeries(`holdfast_step_duration_seconds_count{chain="` + s.chain + `"`) })
		}
	}
}

func (r *run) hasSeries(text string) error {
	_, metrics, err := r.daemon.Get("/metrics")
	if err == nil && !strings.Contains(metrics, text) {
		return fmt.Errorf("%s has no metric with %s", r.running.Binary, text)
	}
	return err
}

// finish removes the obstacles, and says which chains did not finish or left something behind.
func (r *run) finish(ctx context.Context) error {
	for _, s := range r.scenarios {
		s.unblock()
	}
	var problems []error
	for _, s := range r.scenarios {
		if err := r.awaitEnd(ctx, s); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", s.chain, err))
		}
	}
	return errors.Join(problems...)
}

func (r *run) awaitEnd(ctx context.Context, s *scenario) error {
	for _, obj := range append([]client.Object{s.object}, s.credentials...) {
		if err := r.AwaitGone(ctx, obj); err != nil {
			return err
		}
	}
	return s.leftovers(ctx)
}

func (r *run) mustFinish() {
	r.T.Helper()
	e2e.Must(r.T, r.finish(r.T.Context()))
}

func (r *run) mustObserve(routes []string) surface {
	r.T.Helper()
	s, err := r.observe(r.T.Context(), routes)
	e2e.Must(r.T, err)
	return s
}
