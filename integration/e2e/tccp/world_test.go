package tccp_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: []string{tccp.CRDs(), harness.CRDs("capi"), harness.CRDs("neighbours")}, GarbageCollector: true}}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

// operator is a daemon and the AWS that it talks to.
type operator struct {
	*e2e.Env
	aws    *awssim.Sim
	daemon *harness.Daemon
}

func start(t *testing.T, config awssim.Config, settings map[string]any) *operator {
	t.Parallel()
	config.OperationTime = 50 * time.Millisecond
	o := &operator{Env: shared.Env(t), aws: tccp.NewAWS(config)}
	t.Cleanup(o.aws.Close)
	t.Cleanup(func() { equal(t, nil, o.aws.Violations()) })
	o.daemon = tccp.Deploy(o.Env, o.aws.URL("holdfast"), settings)
	return o
}

// cases runs side by side, whatever -parallel says: they spend their time waiting.
func (o *operator) cases(cases map[string]func(*world)) {
	var all sync.WaitGroup
	running := make(chan struct{}, 6)
	for name, run := range cases {
		all.Go(func() {
			running <- struct{}{}
			defer func() { <-running }()
			o.T.Run(name, func(t *testing.T) { run(o.world(t)) })
		})
	}
	all.Wait()
}

// world is one cluster, with a namespace and an AWS account to itself.
type world struct{ tccp.World }

func (o *operator) world(t *testing.T) *world {
	e := shared.Env(t)
	return newWorld(e, o.aws, tccp.NewCluster(e.Namespace, o.Release))
}

func newWorld(e *e2e.Env, aws *awssim.Sim, c tccp.Cluster) *world {
	return &world{tccp.NewWorld(e, aws, c)}
}

// neighbour is a cluster in the same account and another namespace.
func (w *world) neighbour(id string) *world {
	e, c := shared.Env(w.T), w.Tenant
	c.ID, c.Namespace = id, e.Namespace
	return newWorld(e, w.AWS, c)
}

func (w *world) ready() {
	w.T.Helper()
	w.Ready(w.Object, tccp.Chain)
}

func (w *world) held(code string) *chain.Hold {
	w.T.Helper()
	return w.Held(w.Object, tccp.Chain, code)
}

// staysHeld requires the object to outlast ten polls with nothing destroyed.
func (w *world) staysHeld(code string) *chain.Hold {
	w.T.Helper()
	held := w.held(code)
	before := w.actions(sim.Destructive, sim.Applied)
	w.Consistently(func() error { return w.Refresh(w.T.Context(), w.Object) })
	equal(w.T, before, w.actions(sim.Destructive, sim.Applied))
	return held
}

// leaves waits for the object to go, and requires that exactly the given things remain.
func (w *world) leaves(ids ...string) {
	w.T.Helper()
	w.Gone(w.Object)
	equal(w.T, sorted(ids), sorted(w.Site.Remaining()))
}

func (w *world) planOf(step string) v1alpha1.StepPlan {
	w.T.Helper()
	steps := w.Plan(w.Object).Steps
	return steps[slices.IndexFunc(steps, func(s v1alpha1.StepPlan) bool { return s.Name == step })]
}

func (w *world) addLeftovers() []string {
	w.T.Helper()
	ids, err := w.Site.AddLeftovers()
	e2e.Must(w.T, err)
	return ids
}

func (w *world) label(key, value string) {
	w.T.Helper()
	w.Patch(w.Object, `{"metadata":{"labels":{%q:%q}}}`, key, value)
}

func (w *world) annotate(key, value string) {
	w.T.Helper()
	w.Patch(w.Object, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
}

// wake causes a pass, and waits until it has looked at the stack.
func (w *world) wake() {
	w.T.Helper()
	looks := len(w.Calls(describes))
	w.annotate("example.com/wake", rand.Text())
	w.AwaitCalls(looks+1, describes)
}

func (w *world) set(value any, path ...string) {
	w.T.Helper()
	e2e.Must(w.T, unstructured.SetNestedField(w.Object.Object, value, path...))
}

func (w *world) network(field string) string {
	w.T.Helper()
	w.Get(w.Object)
	value, _, err := unstructured.NestedString(w.Object.Object, "status", "provider", "network", field)
	e2e.Must(w.T, err)
	return value
}

func (w *world) setNetwork(field, value string) {
	w.T.Helper()
	patch := fmt.Appendf(nil, `{"status":{"provider":{"network":{%q:%q}}}}`, field, value)
	e2e.Must(w.T, w.Client.Status().Patch(w.T.Context(), w.Object, client.RawPatch(types.MergePatchType, patch)))
}

var (
	describes = sim.Action("cloudformation:DescribeStacks")
	creates   = sim.Action("cloudformation:CreateStack")
	deletes   = sim.Action("cloudformation:DeleteStack")
)

func (w *world) actions(filters ...sim.Filter) (names []string) {
	for _, call := range w.Calls(filters...) {
		names = append(names, call.Action)
	}
	return names
}

func (w *world) until(what string, done func() bool) {
	w.T.Helper()
	w.Eventually(func() error {
		if !done() {
			return fmt.Errorf("still waiting for %s", what)
		}
		return nil
	})
}

func names(refs []hold.Ref) (list []string) {
	for _, ref := range refs {
		list = append(list, ref.Name)
	}
	return sorted(list)
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
