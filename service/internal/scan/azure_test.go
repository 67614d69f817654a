package scan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// azureWorld has a bastion that Gardener's controller built, and no Bastion.
type azureWorld struct {
	*world
	sim     *armsim.Simulator
	shoot   *bastion.Shoot
	machine string
}

func newAzureWorld(t *testing.T) *azureWorld {
	t.Parallel()
	cloud := armsim.New(armsim.Config{PageSize: 1})
	t.Cleanup(func() { bastion.CloseCloud(t, cloud) })
	config := azure.Config{Endpoint: cloud.URL("scan"), Authority: cloud.URL("scan"), Transport: cloud.Client(), PollInterval: time.Millisecond}
	w := &azureWorld{world: newWorld(t, bastion.Chain, "http://127.0.0.1:1", config), sim: cloud, shoot: bastion.NewShoot("shoot--a--b", "")}
	w.must(w.shoot.Seed(cloud))
	w.create(w.shoot.Secret)
	w.Settings.Scan.Secrets = []string{"shoot--a--b/cloudprovider"}
	var err error
	w.machine, err = cloud.SeedBastion(w.shoot.Network, w.shoot.Namespace, "cli", "198.51.100.0/24")
	w.must(err)
	w.must(cloud.SeedResource(w.shoot.Network, armsim.KindVM, "a-worker", nil)) // it fills the first pages
	return w
}

func (w *azureWorld) id(kind armsim.Kind, suffix string) string {
	return w.shoot.Network.ID(kind, w.machine+suffix)
}

func (w *azureWorld) mark(managementCluster string) {
	w.must(w.sim.Tag(w.id(armsim.KindPublicIP, "-public-ip"), map[string]string{"holdfast-management-cluster": managementCluster, "holdfast-owner": "shoot--a--b/cli"}))
}

func (w *azureWorld) identifiers() map[string]string {
	n := w.shoot.Network
	return map[string]string{"cloud": "AzurePublic", "subscription": n.Subscription, "region": n.Location, "resourceGroup": n.Group, "securityGroup": n.SecurityGroup, "name": w.machine}
}

func (w *azureWorld) recorded(state v1alpha1.InventoryState, ago time.Duration) {
	w.inventory(state, hold.Ref{Kind: "Bastion", Namespace: w.shoot.Namespace, Name: "cli"}, w.identifiers(), func(i *v1alpha1.Inventory) { i.Spec.Since = metav1.NewTime(time.Now().Add(-ago)) })
}

func (w *azureWorld) judge() (v1alpha1.OrphanedCluster, error) {
	return w.Judge(w.Context(), bastion.Chain, w.identifiers(), client.ObjectKeyFromObject(w.shoot.Secret))
}

func TestBastions(t *testing.T) {
	for claim, tc := range map[string]struct {
		setUp func(*azureWorld)
		// want is empty for a live one. spared is by the suffix of a part's name.
		want   v1alpha1.Attribution
		spared map[string]string
	}{
		"one with a Bastion":     {setUp: func(w *azureWorld) { w.create(w.shoot.Bastion("cli")) }},
		"one of another seed":    {setUp: func(w *azureWorld) { w.recorded(v1alpha1.InventoryOrphaned, 0); w.mark(elsewhere) }},
		"one that is going":      {setUp: func(w *azureWorld) { w.recorded(v1alpha1.InventoryDeleting, 0) }},
		"Gardener's":             {want: name, setUp: func(*azureWorld) {}},
		"one with our mark":      {want: installation, setUp: func(w *azureWorld) { w.mark(home) }},
		"one on record":          {want: record, setUp: func(w *azureWorld) { w.recorded(v1alpha1.InventoryOrphaned, 0) }},
		"newer than its record":  {want: name, setUp: func(w *azureWorld) { w.recorded(v1alpha1.InventoryOrphaned, day) }},
		"after a whole teardown": {want: name, setUp: func(w *azureWorld) { w.recorded(v1alpha1.InventoryDeleted, 0) }},
		"a kept machine keeps what it uses": {want: installation, setUp: func(w *azureWorld) {
			w.mark(home)
			w.must(w.sim.Tag(w.id(armsim.KindVM, ""), map[string]string{"Holdfast-Keep": "yes"}))
		}, spared: map[string]string{"": "holdfast-keep", "-disk": "in use", "-nic": "in use", "-public-ip": "in use", "-deny-all": "in use", "-egress-worker": "in use"}},
	} {
		t.Run(claim, func(t *testing.T) {
			w := newAzureWorld(t)
			tc.setUp(w)
			status := w.settle()
			equal(t, nil, status.Gaps)
			again, err := w.judge()
			if tc.want == "" {
				equal(t, "0 orphaned clusters with 0 things; 1 live; 0 gaps", status.Summary)
				equal(t, claim == "one of another seed", len(status.TakenOver) == 1)
				says(t, "a second look", "not an orphan", fmt.Sprint(err))
				return
			}
			w.must(err)
			equal(t, []v1alpha1.OrphanedCluster{again}, status.Clusters)
			equal(t, []any{w.identifiers(), 7, tc.want == name}, []any{again.Identifiers, len(again.Things), len(again.Obstacles) > 0})
			for suffix, kind := range map[string]armsim.Kind{
				"": armsim.KindVM, "-disk": armsim.KindDisk, "-nic": armsim.KindNIC, "-public-ip": armsim.KindPublicIP,
				"-deny-all": armsim.KindRule, "-egress-worker": armsim.KindRule, "-allow-ssh-ipv4": armsim.KindRule,
			} {
				_, thing := find(t, status, w.machine, w.id(kind, suffix))
				equal(t, []any{tc.want, suffix == "-disk"}, []any{thing.Attribution, thing.SizeGiB == 32})
				if tc.want == name {
					says(t, suffix, "only by a name", thing.Spared)
				} else {
					says(t, suffix, tc.spared[suffix], thing.Spared)
				}
			}
			equal(t, nil, w.sim.Log().Calls(sim.Writes))
		})
	}
}

func TestAFailedListingInAzureIsAGap(t *testing.T) {
	w := newAzureWorld(t)
	w.mark(home)
	for _, tc := range []struct {
		action, message string
		fault           sim.Fault
	}{
		{"LIST virtualMachines", "Cannot list every virtual machine", sim.Fault{Effect: sim.Refuse, Status: 403, Code: "AuthorizationFailed", Skip: 1}},
		{"LIST disks", "did not come from Azure", sim.Fault{Rewrite: replyWith("{}")}},
		{"LIST networkInterfaces", "did not come from Azure", sim.Fault{Rewrite: replyWith(`{"value":[null]}`)}},
		// The simulator's client can dial nothing else, whatever the link says.
		{"LIST publicIPAddresses", "did not come from Azure", sim.Fault{Rewrite: replyWith(`{"value":[],"nextLink":"https://localhost:1/"}`)}},
		{"LIST networkSecurityGroups", "Cannot list every security group", sim.Fault{Effect: sim.Fail}},
	} {
		tc.fault.Match = sim.Action(tc.action)
		lift := w.sim.Log().Inject(tc.fault)
		status := w.scan()
		equal(t, nil, status.Clusters)
		says(t, tc.action, tc.message, status.Gaps[0].Message)
		_, err := w.judge()
		says(t, tc.action, "cannot scan "+w.shoot.Network.Subscription, fmt.Sprint(err))
		lift()
	}

	w.sim.Log().Inject(sim.Fault{Match: sim.Action("LIST disks"), Effect: sim.Throttle, Times: 1})
	if status := w.scan(); !strings.HasPrefix(status.Summary, "1 orphaned cluster with 7 things") {
		t.Errorf("a scan should outwait a throttle: %+v", status)
	}
}
