package tccp_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/leftovers"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

// This file tests the steps against what real controllers leave in AWS.

func TestWhatTheLoadBalancerControllerLeaves(t *testing.T) {
	w := newWorld(t, leftoversStep((*aws.Client).LoadBalancers))
	for i, finder := range []leftovers.Finder{(*aws.Client).SecurityGroups, (*aws.Client).TargetGroups} {
		w.before = append(w.before, func(*world) resource.Interface { return leftovers.New(fmt.Sprint("step", i), finder) })
	}
	w.build()
	// An EKS cluster of the same name has its own controller.
	elsewhere := w.site.AddVPC("10.201.0.0/16", nil)
	w.site.AddControllerBalancer("h7k2q", elsewhere, w.site.AddSubnet(elsewhere, "10.201.0.0/24", nil))
	others := w.site.Remaining()
	left := w.site.AddControllerBalancer("h7k2q", w.vpc(), w.site.Subnet())

	var planned []string
	for _, step := range w.start().Preview(nil).Steps {
		planned = append(planned, w.names(step.Deletes)...)
	}
	equal(t, slices.Sorted(slices.Values(list(left.LoadBalancer, left.TargetGroup, left.Frontend, left.Backend))), slices.Sorted(slices.Values(planned)))
	w.converge(w.delete)
	equal(t, others, w.site.Remaining())
}

func TestWhatAnotherClusterHasAClaimTo(t *testing.T) {
	testDelete(t, leftoversStep((*aws.Client).Volumes), map[string]behaviour{
		"a volume that both own stays": keeping(func(w *world) {
			w.build()
			w.as("volume", w.site.AddRestoredVolume("h7k2q", "other"))
		}, "volume: also owned by cluster other"),
		"so does one that its instance uses, without a wait": keeping(func(w *world) {
			w.build()
			w.as("volume", w.site.AddVolume(w.site.AddInstance("", awssim.Tags{fixture.ClusterLabel: "other"}), w.site.Owned()))
		}, "volume: attached to an instance of cluster other"),
	})
	testDelete(t, leftoversStep((*aws.Client).SecurityGroups), map[string]behaviour{
		"a security group that both own stays": keeping(func(w *world) {
			w.build()
			w.as("group", w.site.AddSecurityGroup(w.vpc(), "shared", awssim.Tags{"kubernetes.io/cluster/h7k2q": "owned", "elbv2.k8s.aws/cluster": "other"}))
		}, "group: also owned by cluster other"),
	})
}

func TestWhatACNILeaves(t *testing.T) {
	testDelete(t, leftoversStep((*aws.Client).Interfaces), map[string]behaviour{
		"goes if it is in the cluster's VPC, and a person's interface stays": {
			given: func(w *world) {
				w.build()
				awsCNI, cilium := w.site.AddCNIInterfaces("h7k2q", w.site.Subnet())
				w.as("aws", awsCNI)
				w.as("cilium", cilium)
				w.site.AddInterface(awssim.Interface{Subnet: w.site.Subnet(), Description: "a proxy"})
				w.site.AddCNIInterfaces("h7k2q", w.site.AddSubnet(w.site.AddVPC("10.201.0.0/16", nil), "10.201.0.0/24", nil))
			},
			plan: plan{Deletes: list("aws", "cilium")}, want: outcome{Writes: list("DeleteNetworkInterface", "DeleteNetworkInterface")},
		},
	})
}

func TestPoolBlockersDelete(t *testing.T) {
	var pool awssim.Stack
	var spared string
	// A pool whose own subnet has a load balancer and a CNI's interfaces, and whose object is terminating.
	withPool := func(status string) func(*world) {
		return func(w *world) {
			w.build()
			var err error
			pool, _, err = w.site.SeedNodePoolNetwork(w.site.Seed(), awssim.Management{}, "web", "10.1.1.0/24")
			must(w.t, err)
			w.site.AddControllerBalancer("h7k2q", w.vpc(), pool.Resources["Subnet"])
			w.site.AddCNIInterfaces("h7k2q", w.site.Subnet(), pool.Resources["SecurityGroup"])
			spared = w.site.AddClassicLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: list(w.site.Subnet()), Tags: w.site.Owned()})
			must(w.t, w.site.ForceStatus(pool.ID, status, ""))
			w.addNodePool(w.tenant, "a", "example.com/pool")
			w.start()
			must(w.t, w.client.Delete(w.t.Context(), w.objects[0]))
		}
	}
	frees := outcome{Writes: list("DeleteLoadBalancer", "DeleteNetworkInterface", "DeleteNetworkInterface")}
	step := func(w *world) resource.Interface { return leftovers.NewPoolBlockers(w.nodeKinds, "ChildStacksRemain") }
	testDelete(t, step, map[string]behaviour{
		"frees a pool that is being deleted, and touches nothing else": {given: withPool("DELETE_IN_PROGRESS"), want: frees, then: func(w *world) { equal(w.t, true, w.site.Exists(spared)) }},
		"frees one whose deletion has failed":                          {given: withPool("DELETE_FAILED"), want: frees},
		"touches nothing of one that still runs":                       {given: withPool("CREATE_COMPLETE")},
		"names a load balancer that is protected": {
			given: func(w *world) {
				withPool("DELETE_FAILED")(w)
				w.as("shop", w.site.AddLoadBalancer(awssim.LoadBalancer{Name: "shop", Subnets: list(pool.Resources["Subnet"]), Protected: true, Tags: w.site.Owned()}))
			},
			plan: plan{Blockers: list("shop: has deletion protection; turn that off to let it go")},
			want: needsPerson("LeftoversBlocked", "shop: has deletion protection; turn that off to let it go").after(frees.Writes...),
		},
		"leaves load balancers that a person has chosen to keep": {
			given: func(w *world) { withPool("DELETE_FAILED")(w); w.runner.Abandon("loadbalancers") },
			want:  outcome{Writes: frees.Writes[1:]},
		},
	})
}

func TestChildStacksWaitsForTheRoutesToAPool(t *testing.T) {
	const routes = "cluster-h7k2q-tcnpf-web"
	w := newWorld(t, childStacksStep)
	peered(w)
	pool, _, err := w.site.SeedNodePoolNetwork(w.site.Seed(), w.management, "web", "10.1.1.0/24")
	must(t, errors.Join(err, w.site.RemoveStack(pool.ID)))
	equal(t, outcome{Code: "ChildStacksRemain", Blockers: list(routes + ": CREATE_COMPLETE")}, w.delete())
	must(t, w.management.Region.RemoveStack(routes))
	equal(t, outcome{}, w.delete())
}
