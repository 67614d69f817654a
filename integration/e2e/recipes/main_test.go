// Package recipes_test runs the recipes of docs/ownership.md, with the commands that the page prints.
package recipes_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

const release = "20.1.0"

var (
	options               = harness.ClusterOptions{CRDs: []string{tccp.CRDs(), harness.CRDs("capi")}, GarbageCollector: true}
	homeServer, newServer = &e2e.Shared{Options: options}, &e2e.Shared{Options: options}
)

func TestMain(m *testing.M) { e2e.Main(m, homeServer, newServer) }

type object = unstructured.Unstructured

// recipes have the page's headings as their names. Those that disturb a whole API server run alone, and first.
var recipes = []struct {
	heading string
	alone   bool
	run     func(*world)
}{
	{heading: "Recover from a pruned CRD", alone: true, run: prunedCRD},
	{heading: "A drill from an etcd snapshot", alone: true, run: snapshotDrill},
	{heading: "Restore in place", run: restoreInPlace},
	{heading: "Restore into another namespace", run: restoreElsewhere},
	{heading: "Move with clusterctl", run: move},
	{heading: "Sync with Replace", run: syncWithReplace},
	{heading: "Take a cluster out of Git and keep it", run: argoCD.leaveGit},
	{heading: "Take a cluster out of Git and keep it", run: flux.leaveGit},
	{heading: "Stop a teardown that nobody meant", run: cascadingAppDeletion},
	{heading: "Stop a teardown that nobody meant", run: forcedApply},
	{heading: "Recover from a disaster", run: disaster},
	{heading: "Run a drill", run: drill},
}

func TestRecipes(t *testing.T) {
	aws := tccp.NewAWS(awssim.Config{})
	t.Cleanup(aws.Close)
	deploy := func(server *e2e.Shared, caller string) *harness.Daemon {
		e := server.Env(t)
		if e.Release = release; !e.HasGarbageCollector() {
			t.Skip("needs kube-controller-manager")
		}
		return tccp.Deploy(e, aws.URL(caller), nil)
	}
	daemon := deploy(homeServer, "home")
	deploy(newServer, "new")

	for _, recipe := range recipes {
		t.Run(recipe.heading, func(t *testing.T) {
			if !recipe.alone {
				t.Parallel()
			}
			w := newWorld(t, aws, daemon)
			w.open(recipe.heading)
			recipe.run(w)
			equal(t, "commands that were not run", 0, len(w.commands))
		})
	}
}

func TestEveryRecipeOnThePageIsRun(t *testing.T) {
	run := []string{backupHeading}
	for _, recipe := range recipes {
		run = append(run, recipe.heading)
	}
	for heading, commands := range readPage(t) {
		if len(commands) > 0 && !slices.Contains(run, heading) {
			t.Errorf("no test runs %q", heading)
		}
	}
}

// world is the page's cluster a1b2c, built by the home management cluster. Its namespace stands for org-acme.
type world struct {
	tccp.World
	// Far is the new management cluster, or the drill's.
	Far    *e2e.Env
	daemon *harness.Daemon
	// stack is the id of the stack that was built first.
	stack string

	shell
	backup []*object
}

func newWorld(t *testing.T, aws *awssim.Sim, daemon *harness.Daemon) *world {
	home := homeServer.Env(t)
	tenant := tccp.NewCluster(home.Namespace, release)
	tenant.ID = "a1b2c"
	w := &world{World: tccp.NewWorld(home, aws, tenant), Far: newServer.Env(t), daemon: daemon}
	w.Build()
	w.stack = w.Site.TCCP().ID
	return w
}

// wantOwner requires the first stack to be untouched by any deletion, and to belong to the object.
func (w *world) wantOwner(in *e2e.Env, obj *object) {
	w.T.Helper()
	in.Ready(obj, tccp.Chain)
	in.Inventory(obj, v1alpha1.InventoryActive)
	id, err := in.ManagementClusterID(w.T.Context())
	e2e.Must(w.T, err)
	equal(w.T, "owner mark", id+"/"+obj.GetNamespace()+"/"+obj.GetName(), w.Site.Mark())
	w.wantStanding()
}

func (w *world) wantStanding() {
	w.T.Helper()
	equal(w.T, "stack", w.stack, w.Site.TCCP().ID)
	equal(w.T, "destructive calls", 0, len(w.Calls(sim.Destructive)))
}

// tearDown shows that an owner can still delete everything.
func (w *world) tearDown(in *e2e.Env, obj *object) {
	w.T.Helper()
	in.Delete(obj, w.Tenant.ControlPlane("a"))
	in.Gone(obj)
	equal(w.T, "left in AWS", nil, w.Site.Remaining())
}

func (w *world) namespace(name string) *corev1.Namespace {
	namespace := &corev1.Namespace{}
	namespace.Name = name
	return namespace
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
