package scan_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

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
