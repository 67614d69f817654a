package scan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

func TestWhatIsSaidOfAThing(t *testing.T) {
	orphaned := func(w *awsWorld) {
		w.build(nil)
		w.recorded(v1alpha1.InventoryOrphaned)
	}
	group := func(w *awsWorld, tags awssim.Tags) string { return w.site.AddSecurityGroup(w.vpc(), "web", tags) }
	namesake := func(w *awsWorld) string {
		return w.site.AddSecurityGroup(w.site.AddVPC("10.99.0.0/16", nil), "eks", w.owned())
	}
	left := func(id string) v1alpha1.LeftBehind {
		return v1alpha1.LeftBehind{Resources: []hold.Ref{{Kind: "Volume", Name: id}}}
	}
	const byName = "only by a name"

	for claim, tc := range map[string]struct {
		// plant returns the thing's id.
		plant                    func(*awsWorld) string
		want                     v1alpha1.Attribution
		spared, obstacle, detail string
	}{
		"a stack on record":              {want: record, plant: func(w *awsWorld) string { orphaned(w); return w.stack.ID }},
		"a stack from before holdfast":   {want: installation, plant: func(w *awsWorld) string { w.build(nil); return w.stack.ID }},
		"a group in the recorded VPC":    {want: record, plant: func(w *awsWorld) string { orphaned(w); return group(w, w.owned()) }},
		"a group in our stack's VPC":     {want: installation, plant: func(w *awsWorld) string { w.build(nil); return group(w, w.owned()) }},
		"a group in another VPC":         {want: name, spared: byName, plant: func(w *awsWorld) string { orphaned(w); return namesake(w) }},
		"a volume of the lifetime":       {want: record, plant: func(w *awsWorld) string { orphaned(w); return w.volume(5*day, w.owned()) }},
		"a volume from before it":        {want: name, spared: byName, plant: func(w *awsWorld) string { orphaned(w); return w.volume(20*day, w.owned()) }},
		"a volume from after it":         {want: name, spared: byName, plant: func(w *awsWorld) string { orphaned(w); return w.volume(time.Hour, w.owned()) }},
		"a volume, and no record":        {want: name, spared: byName, plant: func(w *awsWorld) string { w.build(nil); return w.volume(5*day, w.owned()) }},
		"a volume, and a namesake's VPC": {want: name, spared: byName, plant: func(w *awsWorld) string { orphaned(w); namesake(w); return w.volume(5*day, w.owned()) }},
		"a later stack of the same name": {want: installation, plant: func(w *awsWorld) string {
			orphaned(w)
			w.must(w.site.RemoveStack(w.stack.ID))
			w.build(nil)
			return w.stack.ID
		}},
		"a stack that was adopted here": {want: installation, plant: func(w *awsWorld) string {
			w.build(awssim.Tags{"holdfast.dev/management-cluster": elsewhere})
			w.site.Tag(w.vpc(), awssim.Tags{"holdfast.dev/mark": home + "/org-a/old01"})
			return w.stack.ID
		}},
		"a namesake that lives in another account": {want: installation, plant: func(w *awsWorld) string {
			w.build(nil)
			other := tccp.Cluster{ID: "old01", Namespace: "org-b", Account: "444455556666"}
			w.create(other.Secret(), other.AWSCluster(), other.NodePool("a", "a"))
			return w.stack.ID
		}},
		"an edited Inventory": {want: name, spared: byName, plant: func(w *awsWorld) string {
			w.recorded(v1alpha1.InventoryOrphaned, edited)
			return w.volume(5*day, w.owned())
		}},
		"an Inventory restored from elsewhere": {want: name, spared: byName, plant: func(w *awsWorld) string {
			w.recorded(v1alpha1.InventoryOrphaned, func(i *v1alpha1.Inventory) { i.Spec.ManagementCluster = elsewhere })
			return w.volume(5*day, w.owned())
		}},
		"a volume of an abandoned step": {want: record, plant: func(w *awsWorld) string {
			id := w.volume(20*day, w.owned())
			w.teardownRecord(v1alpha1.ActionAbandon, left(id))
			return id
		}},
		"one that was abandoned because of a namesake": {want: name, spared: byName, plant: func(w *awsWorld) string {
			id := w.volume(5*day, w.owned())
			step := left(id)
			step.Blockers = []hold.Ref{{Kind: "SecurityGroup", Name: "sg-1", Detail: "in vpc-1"}}
			w.recorded(v1alpha1.InventoryDeleted)
			w.teardownRecord(v1alpha1.ActionAbandon, step)
			return id
		}},
		"one that was abandoned, and the namesake is still there": {want: name, spared: byName, plant: func(w *awsWorld) string {
			id := w.volume(5*day, w.owned())
			namesake(w)
			w.teardownRecord(v1alpha1.ActionAbandon, left(id))
			return id
		}},
		"a load balancer that has reused a listed name": {want: name, spared: byName, plant: func(w *awsWorld) string {
			w.teardownRecord(v1alpha1.ActionAbandon, left("web"))
			subnet := w.site.AddSubnet(w.site.AddVPC("10.99.0.0/16", nil), "10.99.0.0/24", nil)
			return w.site.AddClassicLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: []string{subnet}, Tags: w.owned()})
		}},
		"a bucket without tags": {want: name, spared: byName, plant: func(w *awsWorld) string {
			return w.site.AddBucket(awssim.Bucket{Name: w.cluster.Account + "-g8s-old01"})
		}},

		"our keep-tag": {want: record, spared: "holdfast.dev/keep", plant: func(w *awsWorld) string { orphaned(w); return w.volume(5*day, w.owned("holdfast.dev/keep", "")) }},
		"cloud-nuke's": {want: record, spared: "cloud-nuke-excluded", plant: func(w *awsWorld) string {
			orphaned(w)
			return w.volume(5*day, w.owned("cloud-nuke-excluded", "true"))
		}},
		"a keep-tag that is off": {want: record, plant: func(w *awsWorld) string { orphaned(w); return w.volume(5*day, w.owned("holdfast.dev/keep", "false")) }},
		"a keep-tag on the stack": {want: record, obstacle: "Its stack has the tag", plant: func(w *awsWorld) string {
			w.build(awssim.Tags{"holdfast.dev/keep": "true"})
			w.recorded(v1alpha1.InventoryOrphaned)
			return group(w, w.owned())
		}},
		"a keep-tag in the stack's VPC": {want: record, spared: "cut off", plant: func(w *awsWorld) string {
			orphaned(w)
			group(w, awssim.Tags{"holdfast.dev/keep": "true"})
			return w.stack.ID
		}},
		"shared, beside the older ownership tag": {want: record, spared: "shared", plant: func(w *awsWorld) string {
			orphaned(w)
			return group(w, awssim.Tags{"kubernetes.io/cluster/old01": "shared", "KubernetesCluster": "old01"})
		}},
		"a stack whose subnet is shared": {want: record, spared: "shared with cluster guest", plant: func(w *awsWorld) string {
			orphaned(w)
			w.site.Tag(w.site.Subnet(), awssim.Tags{"kubernetes.io/cluster/guest": "shared"})
			return w.stack.ID
		}},
		"conflicting tags": {want: record, spared: "also name cluster guest", plant: func(w *awsWorld) string {
			orphaned(w)
			return w.volume(5*day, w.owned("ebs.csi.aws.com/cluster-name", "guest"))
		}},
		"unreadable tags": {want: name, spared: "denies reading", plant: func(w *awsWorld) string {
			orphaned(w)
			w.sim.Log().Inject(sim.Fault{Match: sim.Action("kms:ListResourceTags"), Effect: sim.Refuse})
			return w.site.AddKey(awssim.Key{Alias: "alias/old01", Tags: w.stack.Tags})
		}},
		"an attached volume": {want: record, spared: "in use by i-", plant: func(w *awsWorld) string {
			orphaned(w)
			id := w.site.AddVolume(w.site.AddInstance("", nil), w.owned())
			w.site.Backdate(5*day, id)
			return id
		}},
		"a stack whose volume a foreign instance has": {want: record, spared: "in use by i-", plant: func(w *awsWorld) string {
			orphaned(w)
			w.site.AddVolume(w.site.AddInstance("", nil), w.owned("aws:cloudformation:stack-id", w.stack.ID))
			return w.stack.ID
		}},
		"a stack whose volume its own instance has": {want: record, plant: func(w *awsWorld) string {
			orphaned(w)
			tags := w.owned("aws:cloudformation:stack-id", w.stack.ID)
			master := w.site.AddInstance(w.site.Subnet(), tags)
			w.site.AddVolume(master, tags)
			w.site.SetInstanceState(master, "stopped")
			return w.stack.ID
		}},
		"a target group of a kept load balancer": {want: record, spared: "in use by arn:", plant: func(w *awsWorld) string {
			orphaned(w)
			id := w.site.AddTargetGroup(w.vpc(), "web", w.owned())
			w.site.AddLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: []string{w.site.Subnet()}, TargetGroups: []string{id}})
			return id
		}},
		"a key that an untagged volume needs": {want: installation, spared: "in use by vol-", plant: func(w *awsWorld) string {
			w.build(nil)
			id := w.site.AddKey(awssim.Key{Tags: w.stack.Tags})
			w.site.Encrypt(w.site.AddVolume("", nil), id)
			return id
		}},
		"an address that no stack has": {want: installation, spared: "delete it yourself", plant: func(w *awsWorld) string {
			id, _ := w.site.AddAddress(w.owned("giantswarm.io/installation", tccp.Installation))
			return id
		}},
		"a volume that a teardown kept": {want: record, spared: "attached to an instance of cluster b", detail: "kept on purpose", plant: func(w *awsWorld) string {
			id := w.volume(5*day, w.owned())
			w.recorded(v1alpha1.InventoryDeleted)
			w.teardownRecord(v1alpha1.ActionKeep, v1alpha1.LeftBehind{Resources: []hold.Ref{{Name: id, Detail: "attached to an instance of cluster b"}}})
			return id
		}},
		"a volume that a setting kept": {want: record, detail: "kept on purpose: by --tccp-keep-volumes", plant: func(w *awsWorld) string {
			id := w.volume(5*day, w.owned())
			w.recorded(v1alpha1.InventoryDeleted, func(i *v1alpha1.Inventory) {
				i.Spec.Receipt = &v1alpha1.Receipt{Steps: []v1alpha1.ReceiptStep{{Kept: []hold.Ref{{Name: id, Detail: "kept by --tccp-keep-volumes"}}}}}
			})
			return id
		}},

		"a node pool that runs": {want: installation, spared: "never deletes this stack", obstacle: "Instances are running", plant: func(w *awsWorld) string {
			w.build(nil)
			pool, err := w.site.AddNodePool("a")
			w.must(err)
			return pool.ID
		}},
		"an untagged instance in the VPC": {want: record, obstacle: "Instances are running", plant: func(w *awsWorld) string {
			orphaned(w)
			w.site.AddInstance(w.site.Subnet(), nil)
			return w.stack.ID
		}},
		"a stopped instance": {want: record, spared: "delete it yourself", plant: func(w *awsWorld) string {
			orphaned(w)
			id := w.site.AddInstance(w.site.Subnet(), w.owned())
			w.site.SetInstanceState(id, "stopped")
			return id
		}},
		"a second cluster in the VPC": {want: record, obstacle: "in its VPC: guest", plant: func(w *awsWorld) string {
			orphaned(w)
			group(w, awssim.Tags{"kubernetes.io/cluster/guest": "owned"})
			return w.stack.ID
		}},
		"a detached cluster": {want: record, obstacle: "on purpose: managed elsewhere", plant: func(w *awsWorld) string {
			w.build(nil)
			w.recorded(v1alpha1.InventoryDetached, func(i *v1alpha1.Inventory) { i.Spec.Note = "managed elsewhere" })
			return w.stack.ID
		}},
		"one whose Inventory was edited": {want: installation, obstacle: "on purpose", plant: func(w *awsWorld) string {
			w.build(nil)
			w.recorded(v1alpha1.InventoryDetached, edited)
			return w.stack.ID
		}},
		"one whose Inventory was restored": {want: installation, obstacle: "on purpose", plant: func(w *awsWorld) string {
			w.build(nil)
			w.recorded(v1alpha1.InventoryDetached, func(i *v1alpha1.Inventory) { i.Spec.ManagementCluster = elsewhere })
			return w.stack.ID
		}},
		"one that has only an earlier cluster's receipt": {want: record, obstacle: "on purpose: for the audit", plant: func(w *awsWorld) string {
			w.recorded(v1alpha1.InventoryDeleted, func(i *v1alpha1.Inventory) { i.Spec.Since = metav1.NewTime(time.Now().Add(-9 * day)) })
			w.build(nil)
			w.teardownRecord(v1alpha1.ActionDetach)
			return w.stack.ID
		}},
		"one whose Inventory was deleted": {want: record, obstacle: "on purpose: for the audit", plant: func(w *awsWorld) string {
			w.build(nil)
			w.teardownRecord(v1alpha1.ActionDetach)
			return w.stack.ID
		}},
	} {
		t.Run(claim, func(t *testing.T) {
			w := newAWSWorld(t, awssim.Config{})
			id := tc.plant(w)
			cluster, thing := find(t, w.settle(), "old01", id)
			equal(t, tc.want, thing.Attribution)
			says(t, "spared", tc.spared, thing.Spared)
			says(t, "detail", tc.detail, thing.Detail)
			says(t, "obstacles", tc.obstacle, strings.Join(cluster.Obstacles, "\n"))

			again, err := w.judge()
			w.must(err)
			equal(t, cluster, again)
		})
	}
}

func TestSightingsAndAge(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	w.Settings.Scan.MinAge = day
	w.build(nil)
	group := w.site.AddSecurityGroup(w.vpc(), "web", w.owned())
	expect := func(sightings int, ofStack, ofGroup string) {
		t.Helper()
		status := w.scan()
		_, stack := find(t, status, "old01", w.stack.ID)
		_, undated := find(t, status, "old01", group)
		equal(t, []int{sightings, sightings}, []int{stack.Sightings, undated.Sightings})
		says(t, "the stack", ofStack, stack.Spared)
		says(t, "the group", ofGroup, undated.Spared)
	}
	const again = "scan again"
	expect(1, again, again)
	expect(2, "", "--orphan-min-age")
	w.ahead = day + time.Minute
	expect(3, "", "")

	// Judge goes by the stored scan, and there is none.
	judged, err := w.judge()
	w.must(err)
	says(t, "judged", again, judged.Things[0].Spared)

	owner := w.cluster.AWSCluster()
	w.create(owner)
	equal(t, nil, w.scan().Clusters)
	w.must(w.kube.Delete(w.Context(), owner))
	expect(1, again, again)
	expect(2, "", "--orphan-min-age")

	// An owner comes and goes between two scans.
	w.ahead += time.Hour
	w.recorded(v1alpha1.InventoryOrphaned, func(i *v1alpha1.Inventory) { i.Spec.Since = metav1.NewTime(time.Now().Add(w.ahead - time.Minute)) })
	expect(1, again, again)
}

func TestImplausiblyManyVanishedClusters(t *testing.T) {
	w := newAWSWorld(t, awssim.Config{})
	w.Settings.Scan.MaxVanished = 1
	w.build(nil)
	other := tccp.Cluster{ID: "old02", Namespace: "giantswarm", Account: "444455556666"}
	w.create(other.Secret())
	_, err := other.In(w.sim).SeedLegacyControlPlane(other.In(w.sim).Seed())
	w.must(err)

	says(t, "the scan", "2 clusters stand without an object, and only 0", strings.Join(w.settle().Clusters[1].Obstacles, ""))
	judged, err := w.judge()
	w.must(err)
	says(t, "a look at one account", "2 clusters stand", strings.Join(judged.Obstacles, ""))

	for _, id := range []string{"live1", "live2"} {
		other.ID = id
		w.create(other.AWSCluster())
	}
	equal(t, nil, w.scan().Clusters[0].Obstacles)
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
