package orphans_test

import (
	"slices"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Each test here is a wrong deletion that users of another tool have reported.

// gardener/machine-controller-manager#657
func TestAnAPIServerThatIsDownShowsNoOrphan(t *testing.T) {
	w := newWorld(t)
	w.review()
	w.comeBack()
	w.apiDown = true
	equal(t, "CleanupUnsure", w.run())
	equal(t, nil, w.writes())
}

// openshift/installer#9875
func TestASecondClusterInTheVPCKeepsItsNetwork(t *testing.T) {
	w := newWorld(t)
	w.review()
	w.site.AddClassicLoadBalancer(awssim.LoadBalancer{Name: "second", Subnets: []string{w.subnet}, Tags: awssim.Tags{"kubernetes.io/cluster/second": "owned"}})
	equal(t, "CleanupRefused", w.run())
	equal(t, nil, w.writes())
}

// kubernetes/kops#2877
func TestSharedOutranksATagThatSaysOwned(t *testing.T) {
	w := newWorld(t)
	older := w.site.AddVolume("", w.ours("kubernetes.io/cluster/h7k2q", "shared", "KubernetesCluster", "h7k2q"))
	both := w.site.AddVolume("", w.ours("kubernetes.io/cluster/second", "shared"))
	w.review(hold.Ref{Kind: "Volume", Name: older})
	equal(t, "", w.run())
	equal(t, []string{older, both}, w.left())
	w.keptBecause(both, "shared")
}

// kubernetes/kops#4767
func TestWhatOnlySitsInTheVPCIsNotTheClusters(t *testing.T) {
	w := newWorld(t)
	table, group := w.site.AddRouteTable(w.vpc, nil), w.site.AddSecurityGroup(w.vpc, "theirs", nil)
	address, _ := w.site.AddAddress(w.ours())
	w.review(hold.Ref{Kind: "RouteTable", Name: table}, hold.Ref{Kind: "SecurityGroup", Name: group})
	for _, thing := range w.stored.Status.Clusters[0].Things {
		if slices.Contains([]string{table, group, address}, thing.Name) && thing.Spared == "" {
			t.Errorf("the scan offers to delete %s", thing.Ref)
		}
	}
	equal(t, "CFDeleteFailed", w.run())
	equal(t, [3]bool{true, true, true}, [3]bool{w.site.Exists(table), w.site.Exists(group), w.site.Exists(address)})
}

// ekristen/aws-nuke#612
func TestAKeepTagCountsOnEveryKind(t *testing.T) {
	for kind, thing := range map[string]func(*world) string{
		"stack":                 func(w *world) string { return w.built.TCCPI.ID },
		"bucket":                func(w *world) string { return w.built.LogBucket },
		"key":                   func(w *world) string { return w.built.Key },
		"volume":                func(w *world) string { return w.volume },
		"classic load balancer": func(w *world) string { return w.balancer },
		"security group":        func(w *world) string { return w.group },
		"load balancer": func(w *world) string {
			return w.site.AddLoadBalancer(awssim.LoadBalancer{Name: "v2", Subnets: []string{w.subnet}, Tags: w.ours()})
		},
		"target group": func(w *world) string { return w.site.AddTargetGroup(w.vpc, "targets", w.ours()) },
		"interface":    func(w *world) string { return w.site.AddInterface(awssim.Interface{Subnet: w.subnet, Tags: w.ours()}) },
		"peering":      func(w *world) string { return w.site.AddPeering(w.vpc, "vpc-elsewhere", "active", w.ours()) },
	} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			id, keep := thing(w), awssim.Tags{"holdfast.dev/keep": "true"}
			w.review()
			if kind == "stack" {
				must(t, w.aws.Region(fixture.ManagementAccount, fixture.Region).TagStack(id, keep))
			} else {
				w.site.Tag(id, keep)
			}
			w.run()
			w.keptBecause(id, "holdfast.dev/keep")
			equal(t, nil, w.aws.Log().Calls(sim.Destructive, func(c sim.Call) bool { return c.Target == id }))
			equal(t, kind == "volume", w.site.Exists(w.volume))
		})
	}
}

func TestTagsThatCannotBeReadMayHoldAKeepTag(t *testing.T) {
	w := newWorld(t)
	w.review()
	w.aws.Log().Inject(sim.Fault{Match: sim.Action("s3:GetBucketTagging"), Effect: sim.Refuse, Status: 403, Code: "AccessDenied"})
	w.run()
	equal(t, [2]bool{true, true}, [2]bool{w.site.Exists(w.built.Bucket), w.site.Exists(w.built.LogBucket)})
	equal(t, 2, len(w.site.Objects(w.built.Bucket)))
}

// aws/karpenter-provider-aws#7356
func TestAClusterThatAnotherManagementClusterHasAdoptedIsLeftToIt(t *testing.T) {
	w := newWorld(t)
	w.review()
	w.site.Tag(w.vpc, awssim.Tags{"holdfast.dev/mark": "abroad/org/h7k2q"})
	equal(t, "", w.run())
	equal(t, nil, w.writes())
	w.keptBecause(w.built.TCCP.ID, "management cluster abroad")
}
