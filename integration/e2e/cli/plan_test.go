package cli_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// stubborn is a step that plans, and whose deletion never finishes.
type stubborn struct {
	widget.Step
	plan chain.Plan
}

func (s stubborn) PlanDeleted(context.Context, any) (chain.Plan, error) { return s.plan, nil }

func (stubborn) EnsureDeleted(context.Context, any) error { return errors.New("the cloud refused") }

// operate runs a chain of the steps login, parts, disks and network, and gives it an object.
func (w world) operate(obj *object) {
	w.T.Helper()
	w.run(obj, chain.Chain{
		SameOrder: true,
		Setup:     []resource.Interface{widget.Step{Called: "login"}},
		Resources: []resource.Interface{
			stubborn{widget.Step{Called: "parts"}, chain.Plan{Blockers: []hold.Ref{w.ref("Part", "bolt")}}},
			stubborn{widget.Step{Called: "disks"}, chain.Plan{
				Deletes: hold.CloudResources("Volume", []string{"vol-1", "vol-2"}),
				Keeps:   []hold.Ref{{Kind: "Volume", Name: "vol-3", Detail: "its policy is Retain"}},
			}},
			widget.Step{Called: "network"},
		},
	})
}

// run runs a chain in this process, and gives it an object.
func (w world) run(obj *object, c chain.Chain) {
	w.T.Helper()
	watched := &object{}
	watched.SetGroupVersionKind(obj.GroupVersionKind())
	c.Name, c.For = chainName, watched
	operator, err := widget.Start(widget.Options{
		REST: w.Config, Namespace: metav1.NamespacePublic, Release: w.Release, LeaseDuration: time.Minute,
		Config: chain.Config{PollInterval: 50 * time.Millisecond}, Chains: []chain.Chain{c},
	})
	e2e.Must(w.T, err)
	w.T.Cleanup(func() { e2e.Must(w.T, operator.Stop()) })
	obj.SetLabels(map[string]string{lease.DefaultReleaseLabel: w.Release})
	w.Create(obj)
	w.Ready(obj, chainName)
}

func (w world) noPlanIsLeft() {
	w.T.Helper()
	var plans v1alpha1.TeardownPlanList
	e2e.Must(w.T, w.Client.List(w.T.Context(), &plans, client.InNamespace(w.Namespace)))
	equal(w.T, "plans left", 0, len(plans.Items))
}

func TestPlanShowsTheStepsInOrderAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	obj := widget.New(w.Namespace, "w", w.Release)
	w.operate(obj)
	version := obj.GetResourceVersion()

	w.holdfast("plan", "widget/w").fitsOneScreen().says(
		"2. parts wait for Part "+w.Namespace+"/bolt 3. disks delete Volume vol-1 delete Volume vol-2 keep Volume vol-3: its policy is Retain",
		"4. network unknown this step cannot plan", "DATA LOSS", "Volume vol-1, Volume vol-2 Chain widget destroys it",
		"1 object and 2 outside resources to delete, 2 with DATA AT RISK, 1 to keep. There may be more")
	w.golden("plan.json", w.holdfast("plan", "widget/w", "-o", "json"))
	w.Get(obj)
	equal(t, "resource version", version, obj.GetResourceVersion())
	w.noPlanIsLeft()
}

func TestPlanForAClusterScopedObjectGoesBesideTheLease(t *testing.T) {
	w := newWorld(t)
	w.operate(w.gadget("wide", w.Namespace))
	w.finish(w.command("plan", "gadget/"+w.Namespace)).says("delete Volume vol-1")
	w.finish(w.command("plan", "gadget/"+w.Namespace, "--operator-namespace", "default")).fails("must be created in the operator's namespace")
}

func TestPlanGoesOnThroughAChainFromAnOwnerOrANamespace(t *testing.T) {
	w := newWorld(t)
	e2e.Program(t, "kube-controller-manager")
	owner, obj := w.configMap("owner"), widget.New(w.Namespace, "w", w.Release)
	w.Create(owner, widget.NewPart(w.Namespace, "bolt", "w"))
	obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}})
	w.operate(obj)
	const loss, wait = "Volume vol-1, Volume vol-2 Chain widget destroys it", "Step parts of chain widget waits for Part"

	w.holdfast("plan", "cm/owner").says(loss, wait, "3. disks delete Volume vol-1").omits("login")
	w.holdfast("plan", "cm/owner", "--cascade=orphan").says("Its owner orphans it").omits("vol-1")
	w.holdfast("plan", "ns", w.Namespace).says(loss).omits(wait)

	// A terminating namespace accepts no TeardownPlan.
	w.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}})
	w.holdfast("plan", "ns", w.Namespace).says("which has begun", loss)
}

func TestPlanFollowsTheObjectsThatAChainDeletes(t *testing.T) {
	w := newWorld(t)
	parent := w.configMap("parent")
	w.Create(parent)
	w.Create(w.configMap("child", metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: parent.Name, UID: parent.UID}))
	w.run(widget.New(w.Namespace, "w", w.Release), chain.Chain{Resources: []resource.Interface{
		stubborn{widget.Step{Called: "maps"}, chain.Plan{Deletes: []hold.Ref{{APIVersion: "v1", Kind: "ConfigMap", Namespace: w.Namespace, Name: "parent"}}}},
	}})
	w.holdfast("plan", "widget/w").says("/w └─ ConfigMap "+w.Namespace+"/parent └─ ConfigMap "+w.Namespace+"/child", "3 objects to delete.")
}

func TestAFailedLookupMayHideData(t *testing.T) {
	w := newWorld(t)
	w.run(widget.New(w.Namespace, "w", w.Release), chain.Chain{Resources: []resource.Interface{widget.Step{
		Called: "disks", // it cannot plan
		Create: func(ctx context.Context, _ *object) error {
			return chain.Record(ctx, map[string]string{"account": "prod"})
		},
	}}})
	r := w.holdfast("plan", "widget/w", "--fail-on=data-loss").shows("POSSIBLE DATA LOSS", "(account prod)")
	equal(t, "exit code", 2, r.exit)
}

func TestPlanSaysWhyThereIsNoAnswer(t *testing.T) {
	w := newWorld(t)
	w.Create(w.configMap("plain"))
	w.holdfast("plan", "cm/plain").says("1 object to delete.").omits("chain")

	w.annotate(w.held("w", waitingFor()), chain.OwnerAnnotation(chainName), "holdfast/stopped")
	w.holdfast("plan", "widget/w").says("BLOCKED", "Nobody runs release "+w.Release, "There is no plan from chain widget")
	// A program that reads only the steps must not take them for empty.
	w.holdfast("plan", "widget/w", "-o", "json").says(`"name": "disks", "unknown": "no plan: nobody would answer`)

	w.lease(w.Release, chainName, "")
	w.holdfast("plan", "widget/w", "--timeout", "300ms").fails("did not answer within 300ms")
	w.noPlanIsLeft()
}

func TestCommandsSayThatTheirCRDsAreMissing(t *testing.T) {
	t.Parallel()
	w := world{e2e.Private(t, harness.ClusterOptions{CRDs: []string{harness.CRDs("widget")}, WithoutOwnCRDs: true})}
	w.holdfast("explain", "-A").says("No held object was found")
	w.held("w", waitingFor())
	w.holdfast("plan", "widget/w").says("INCOMPLETE", "TeardownPlan CRD is not installed")
	w.holdfast("abandon", "widget/w", "--step", "parts", "--reason", "r", "--yes").says("TeardownRecord CRD is not installed")
}
