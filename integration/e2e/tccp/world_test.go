package tccp_test

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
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
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: []string{tccp.CRDs(), "testdata"}, GarbageCollector: true}}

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
	o := &operator{Env: shared.Env(t), aws: awssim.New(config)}
	t.Cleanup(o.aws.Close)
	t.Cleanup(func() { equal(t, nil, o.aws.Violations()) })
	all := tccp.Settings(o.aws.URL("holdfast"))
	maps.Copy(all, settings)
	o.daemon = o.Daemon(harness.DaemonOptions{Chains: []string{tccp.Chain}, Settings: all})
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
type world struct {
	*e2e.Env
	cluster      tccp.Cluster
	site         tccp.Site
	aws          *awssim.Sim
	object, head *unstructured.Unstructured
}

var accounts atomic.Int64

func (o *operator) world(t *testing.T) *world {
	e := shared.Env(t)
	return newWorld(e, o.aws, tccp.Cluster{ID: "h7k2q", Namespace: e.Namespace, Release: o.Release, Account: fmt.Sprintf("%012d", accounts.Add(1))})
}

func newWorld(e *e2e.Env, aws *awssim.Sim, c tccp.Cluster) *world {
	return &world{Env: e, cluster: c, site: c.In(aws), aws: aws, object: c.AWSCluster(), head: c.ControlPlane("a")}
}

// neighbour is a cluster in the same account and another namespace.
func (w *world) neighbour(id string) *world {
	e, c := shared.Env(w.T), w.cluster
	c.ID, c.Namespace = id, e.Namespace
	return newWorld(e, w.aws, c)
}

func (w *world) apply() {
	w.T.Helper()
	w.Create(w.cluster.Secret(), w.head, w.object)
}

func (w *world) build() {
	w.T.Helper()
	w.apply()
	w.ready()
}

func (w *world) ready() {
	w.T.Helper()
	w.Ready(w.object, tccp.Chain)
}

// remove deletes the cluster first, so that it never sees its zones vanish.
func (w *world) remove() {
	w.T.Helper()
	w.Delete(w.object, w.head)
}

func (w *world) held(code string) *chain.Hold {
	w.T.Helper()
	return w.Held(w.object, tccp.Chain, code)
}

// staysHeld requires the object to outlast ten polls with nothing destroyed.
func (w *world) staysHeld(code string) *chain.Hold {
	w.T.Helper()
	held := w.held(code)
	before := w.actions(sim.Destructive, sim.Applied)
	w.Consistently(func() error { return w.Refresh(w.T.Context(), w.object) })
	equal(w.T, before, w.actions(sim.Destructive, sim.Applied))
	return held
}

// leaves waits for the object to go, and requires that exactly the given things remain.
func (w *world) leaves(ids ...string) {
	w.T.Helper()
	w.Gone(w.object)
	equal(w.T, sorted(ids), sorted(w.site.Remaining()))
}

func (w *world) addLeftovers() []string {
	w.T.Helper()
	ids, err := w.site.AddLeftovers()
	e2e.Must(w.T, err)
	return ids
}

func (w *world) label(key, value string) {
	w.T.Helper()
	w.Patch(w.object, `{"metadata":{"labels":{%q:%q}}}`, key, value)
}

func (w *world) annotate(key, value string) {
	w.T.Helper()
	w.Patch(w.object, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
}

// wake causes a pass, and waits until it has looked at the stack.
func (w *world) wake() {
	w.T.Helper()
	looks := len(w.calls(describes))
	w.annotate("example.com/wake", fmt.Sprint(accounts.Add(1)))
	w.awaitCalls(looks+1, describes)
}

func (w *world) set(value any, path ...string) {
	w.T.Helper()
	e2e.Must(w.T, unstructured.SetNestedField(w.object.Object, value, path...))
}

func (w *world) network(field string) string {
	w.T.Helper()
	w.Get(w.object)
	value, _, err := unstructured.NestedString(w.object.Object, "status", "provider", "network", field)
	e2e.Must(w.T, err)
	return value
}

func (w *world) setNetwork(field, value string) {
	w.T.Helper()
	patch := fmt.Appendf(nil, `{"status":{"provider":{"network":{%q:%q}}}}`, field, value)
	e2e.Must(w.T, w.Client.Status().Patch(w.T.Context(), w.object, client.RawPatch(types.MergePatchType, patch)))
}

var (
	describes = sim.Action("cloudformation:DescribeStacks")
	creates   = sim.Action("cloudformation:CreateStack")
	updates   = sim.Action("cloudformation:UpdateStack")
	deletes   = sim.Action("cloudformation:DeleteStack")
)

func (w *world) calls(filters ...sim.Filter) []sim.Call {
	return w.aws.Log().Calls(sim.In(w.site.Scope()), sim.All(filters...))
}

func (w *world) actions(filters ...sim.Filter) (names []string) {
	for _, call := range w.calls(filters...) {
		names = append(names, call.Action)
	}
	return names
}

func (w *world) awaitCalls(count int, filters ...sim.Filter) {
	w.T.Helper()
	w.until("more calls", func() bool { return len(w.calls(filters...)) >= count })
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

// inject disturbs only this world's calls.
func (w *world) inject(match sim.Filter, fault sim.Fault) (lift func()) {
	fault.Match = sim.All(sim.In(w.site.Scope()), match)
	return w.aws.Log().Inject(fault)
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
