package scan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/scan"
)

func edited(i *v1alpha1.Inventory) { i.Labels = map[string]string{scan.EditedLabel: "true"} }

func TestEveryKindIsFoundOnEveryPage(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{PageSize: 2, Regions: []string{"us-west-2"}})
	w.Settings.TCCP.ManagementRole, w.Settings.Scan.Regions = tccp.ManagementRole, nil
	planted, err := w.site.PlantOrphan(w.sim.Region(tccp.ManagementAccount, tccp.Region).SeedManagement(tccp.Installation, tccp.Domain), "")
	w.must(err)
	w.site.AddVolume("", nil)
	w.site.AddInterface(awssim.Interface{Subnet: w.site.Subnet()}) // being in the VPC is not ownership
	w.site.AddKey(awssim.Key{Alias: "alias/aws/ebs", Managed: true})
	w.site.AddKey(awssim.Key{Tags: w.owned(), PendingDeletion: true})
	far := w.sim.Region(w.cluster.Account, "us-west-2").AddVolume("", w.owned())
	shell, err := w.site.SeedLegacyControlPlane(awssim.Cluster{ID: "rolledback", Installation: tccp.Installation})
	w.must(errors.Join(err, w.site.ForceStatus(shell.ID, "ROLLBACK_COMPLETE", "")))
	w.sim.Log().Inject(sim.Fault{Match: func(c sim.Call) bool { return c.Paged }, Effect: sim.EmptyPage})

	status := w.settle()
	equal(t, nil, status.Gaps)
	equal(t, 3, len(status.Clusters))
	find(t, status, "rolledback", shell.ID)
	found := status.Clusters[0]
	var things, members []hold.Ref
	for _, thing := range found.Things {
		if thing.PartOf == planted.TCCP.ID {
			members = append(members, thing.Ref)
		} else {
			things = append(things, thing.Ref)
		}
		if thing.Kind != "Volume" && (thing.Attribution != installation || thing.Spared != "") {
			t.Errorf("want it to be the installation's and free to go: %+v", thing)
		}
	}
	equal(t, planted.Things, things)
	equal(t, planted.Members, members)
	_, volume := find(t, status, "old01", planted.Of("Volume"))
	equal(t, []any{int64(tccp.VolumeGiB), true, name}, []any{volume.SizeGiB, volume.CreatedAt != nil, volume.Attribution})
	other, _ := find(t, status, "old01", far)
	equal(t, "us-west-2", other.Region)

	again, err := w.judge()
	w.must(err)
	equal(t, found, again)
	equal(t, nil, w.sim.Log().Calls(sim.Writes))
	equal(t, nil, w.sim.Violations())
	equal(t, nil, tccp.Policies().Scan.Unused())
}

func TestEveryTagNamesACluster(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	want := sets.New[string]()
	for i, tag := range []string{
		"kubernetes.io/cluster/%s=owned", "KubernetesCluster=%s", "elbv2.k8s.aws/cluster=%s", "ebs.csi.aws.com/cluster-name=%s", "cluster.k8s.amazonaws.com/name=%s",
		"eks:eks-cluster-name=%s", "sigs.k8s.io/cluster-api-provider-aws/cluster/%s=owned", "giantswarm.io/cluster=%s", "io.cilium/cluster-name=%s",
	} {
		key, value, _ := strings.Cut(fmt.Sprintf(tag, fmt.Sprint("c", i)), "=")
		want.Insert(fmt.Sprint("c", i, " Name ", w.site.AddVolume("", awssim.Tags{key: value})))
	}
	w.site.AddVolume("", awssim.Tags{"ebs.csi.aws.com/cluster": "true"})
	w.site.AddVolume("", awssim.Tags{"kubernetes.io/cluster/user": "shared"})

	got := sets.New[string]()
	for _, c := range w.scan().Clusters {
		got.Insert(fmt.Sprint(c.Name, " ", c.Attribution, " ", c.Things[0].Name))
	}
	equal(t, want, got)
}

func TestALiveClusterIsNeverAnOrphan(t *testing.T) {
	for claim, tc := range map[string]struct {
		tags  awssim.Tags
		setUp func(*awsWorld)
		why   string
	}{
		"of another release, paused and terminating": {why: "AWSCluster org-a/old01 exists", setUp: func(w *awsWorld) {
			w.cluster.Release = "9.9.9"
			obj := w.cluster.AWSCluster()
			obj.SetAnnotations(map[string]string{"cluster.x-k8s.io/paused": "true"})
			obj.SetFinalizers([]string{"example.com/held"})
			w.create(w.cluster.Secret(), obj)
			w.must(w.kube.Delete(w.Context(), obj))
		}},
		"whose Secret is lost": {why: "AWSCluster", setUp: func(w *awsWorld) { w.create(w.cluster.AWSCluster()) }},
		"that now asks for another id": {why: "AWSCluster org-a/other", setUp: func(w *awsWorld) {
			w.cluster.ID = "other"
			obj := w.cluster.AWSCluster()
			obj.SetAnnotations(map[string]string{"holdfast.dev/tccp.status": `{"version":1,"record":{"cluster":"old01"}}`})
			w.cluster.ID = "old01"
			w.create(obj)
		}},
		"known by a node pool":           {why: "AWSMachineDeployment", setUp: func(w *awsWorld) { w.create(w.cluster.NodePool("a", "a")) }},
		"known by a control plane":       {why: "AWSControlPlane", setUp: func(w *awsWorld) { w.create(w.cluster.ControlPlane("a")) }},
		"known by a Cluster API Cluster": {why: "Cluster org-a/old01", setUp: func(w *awsWorld) { w.create(w.cluster.CAPICluster()) }},
		"known by an Active Inventory":   {why: "is Active", setUp: func(w *awsWorld) { w.recorded(v1alpha1.InventoryActive) }},
		"that was moved": {why: "clusterctl moved", setUp: func(w *awsWorld) {
			w.recorded(v1alpha1.InventoryDetached, func(i *v1alpha1.Inventory) { i.Spec.Note = "clusterctl moved the object to another management cluster" })
		}},
		"that was moved, and whose Inventory was edited": {why: "clusterctl moved", setUp: func(w *awsWorld) {
			w.recorded(v1alpha1.InventoryDetached, edited, func(i *v1alpha1.Inventory) { i.Spec.Note = "clusterctl moved the object to another management cluster" })
		}},
		"that was adopted": {why: "Adopted", setUp: func(w *awsWorld) {
			w.recorded(v1alpha1.InventoryDetached, func(i *v1alpha1.Inventory) {
				i.Spec.Note, i.Spec.Successor = "Adopted", &v1alpha1.OwnerMark{ManagementCluster: elsewhere}
			})
		}},
		"of another installation":       {why: "installation other", tags: awssim.Tags{"giantswarm.io/installation": "other"}},
		"of another management cluster": {why: elsewhere, tags: awssim.Tags{"holdfast.dev/management-cluster": elsewhere}},
		"that was ours, and is marked on its VPC": {why: elsewhere, tags: awssim.Tags{"holdfast.dev/management-cluster": home}, setUp: func(w *awsWorld) {
			w.recorded(v1alpha1.InventoryOrphaned)
			w.site.Tag(w.vpc(), awssim.Tags{"holdfast.dev/mark": elsewhere + "/org-a/old01"})
		}},
		"that is another's, and has no stack just now": {why: elsewhere, setUp: func(w *awsWorld) {
			w.must(w.site.RemoveStack(w.stack.ID))
			w.site.AddKey(awssim.Key{Tags: w.owned("giantswarm.io/installation", tccp.Installation, "holdfast.dev/management-cluster", elsewhere)})
		}},
		"that is the management cluster": {why: "the management cluster", setUp: func(w *awsWorld) { w.Settings.Installation = "old01" }},
		"that is created during the listing": {why: "AWSCluster", setUp: func(w *awsWorld) {
			w.sim.Log().Inject(sim.Fault{Match: sim.Action("kms:ListKeys"), Times: 1, Before: func(sim.Call) { w.create(w.cluster.AWSCluster()) }})
		}},
	} {
		t.Run(claim, func(t *testing.T) {
			w := newAWSWorld(t, awssim.Config{})
			w.build(tc.tags)
			w.volume(5*day, w.owned())
			if tc.setUp != nil {
				tc.setUp(w)
			}
			status := w.scan()
			equal(t, nil, status.Failed)
			equal(t, nil, status.Clusters)
			equal(t, 1, status.Live)
			equal(t, claim == "that was ours, and is marked on its VPC", len(status.TakenOver) == 1)
			_, err := w.judge()
			live, ok := errors.AsType[*scan.LiveError](err)
			if !ok {
				t.Fatalf("want a LiveError, got %v", err)
			}
			says(t, "why", tc.why, live.Why)
		})
	}
}

func TestAClusterThatGoesDuringTheListingIsLeftToTheNextScan(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	w.build(nil)
	obj := w.cluster.AWSCluster()
	w.create(obj)
	w.sim.Log().Inject(sim.Fault{Match: sim.Action("kms:ListKeys"), Times: 1, Before: func(sim.Call) { w.must(w.kube.Delete(w.Context(), obj)) }})
	equal(t, []int{0, 1}, []int{len(w.scan().Clusters), len(w.scan().Clusters)})
}

func TestStacksInTheManagementAccount(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	w.Settings.TCCP.ManagementRole = tccp.ManagementRole
	management := w.sim.Region(tccp.ManagementAccount, tccp.Region).SeedManagement(tccp.Installation, tccp.Domain)
	for i, id := range []string{"old01", "old02"} {
		site := tccp.Cluster{ID: id, Account: "444455556666"}.In(w.sim)
		_, err := site.SeedUpstream(awssim.Upstream{Cluster: site.Seed(), Management: management, CIDR: fmt.Sprintf("10.1.%d.0/24", i)})
		w.must(err)
	}
	for _, stack := range []string{"cluster-old02-tccpi", "cluster-old02-tccpf"} {
		w.must(management.Region.TagStack(stack, awssim.Tags{"holdfast.dev/tenant-account": "444455556666"}))
	}

	status := w.scan()
	equal(t, 1, len(status.Clusters))
	says(t, "aws-operator's", "may be alive in an account that was not scanned", strings.Join(status.Clusters[0].Obstacles, ""))
	equal(t, 2, len(status.Gaps))
	says(t, "holdfast's", "cluster-old02-tccpf", status.Gaps[0].Message)
	equal(t, "444455556666", status.Gaps[0].Account)

	w.site.AddVolume("", w.owned()) // a name alone does not show that the stacks are for this account
	unplaced, _ := find(t, w.scan(), "old01", status.Clusters[0].Things[0].Name)
	equal(t, status.Clusters[0].Obstacles, unplaced.Obstacles)
}

func TestLiveClustersCostNoCallOfTheirOwn(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	management := w.sim.Region(tccp.ManagementAccount, tccp.Region).SeedManagement(tccp.Installation, tccp.Domain)
	w.create(w.cluster.Secret())
	listings := func() int {
		return len(w.sim.Log().Calls(func(c sim.Call) bool { return c.Action != "sts:AssumeRole" }))
	}
	var calls []int
	for i := range 8 {
		w.cluster.ID = fmt.Sprint("live", i)
		site := w.cluster.In(w.sim)
		_, err := site.SeedUpstream(awssim.Upstream{Cluster: site.Seed(), Management: management, CIDR: fmt.Sprintf("10.1.%d.0/24", i)})
		w.must(err)
		if w.create(w.cluster.AWSCluster()); i == 0 || i == 7 {
			before := listings()
			equal(t, i+1, w.scan().Live)
			calls = append(calls, listings()-before)
		}
	}
	equal(t, calls[0], calls[1])
}
