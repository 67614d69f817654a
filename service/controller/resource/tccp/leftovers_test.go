package tccp_test

import (
	"net/http"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/leftovers"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

func leftoversStep(finder leftovers.Finder) func(*world) resource.Interface {
	return func(w *world) resource.Interface {
		return leftovers.New("leftovers", finder).Keep(w.settings.TCCP.KeepVolumes, "--tccp-keep-volumes")
	}
}

func (w *world) vpc() string { return w.site.TCCP().Resources["VPC"] }

// TestLeftoversOfEveryKind holds what is true of them all.
func TestLeftoversOfEveryKind(t *testing.T) {
	for name, kind := range map[string]struct {
		finder       leftovers.Finder
		add          func(*world) string
		list, delete string
		// listed kinds come from a listing of the region, so seeing them gone takes another pass.
		listed, untagged bool
	}{
		"classic load balancers": {
			finder: (*aws.Client).LoadBalancers, list: "elb:DescribeLoadBalancers", delete: "elb:DeleteLoadBalancer", listed: true,
			add: func(w *world) string {
				return w.site.AddClassicLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: list(w.site.Subnet()), Tags: w.site.Owned()})
			},
		},
		"load balancers": {
			finder: (*aws.Client).LoadBalancers, list: "elbv2:DescribeLoadBalancers", delete: "elbv2:DeleteLoadBalancer", listed: true,
			add: func(w *world) string {
				return w.site.AddLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: list(w.site.Subnet()), Tags: w.site.Owned()})
			},
		},
		"target groups": {
			finder: (*aws.Client).TargetGroups, list: "elbv2:DescribeTargetGroups", delete: "elbv2:DeleteTargetGroup", listed: true,
			add: func(w *world) string { return w.site.AddTargetGroup(w.vpc(), "web", w.site.Owned()) },
		},
		"volumes": {
			finder: (*aws.Client).Volumes, list: "ec2:DescribeVolumes", delete: "ec2:DeleteVolume",
			add: func(w *world) string { return w.site.AddVolume("", w.site.Owned()) },
		},
		"interfaces": {
			finder: (*aws.Client).Interfaces, list: "ec2:DescribeNetworkInterfaces", delete: "ec2:DeleteNetworkInterface",
			add: func(w *world) string {
				return w.site.AddInterface(awssim.Interface{Subnet: w.site.Subnet(), Tags: w.site.Owned()})
			},
		},
		"security groups": {
			finder: (*aws.Client).SecurityGroups, list: "ec2:DescribeSecurityGroups", delete: "ec2:DeleteSecurityGroup",
			add: func(w *world) string { return w.site.AddSecurityGroup(w.vpc(), "web", w.site.Owned()) },
		},
		"peerings": {
			finder: (*aws.Client).Peerings, list: "ec2:DescribeVpcPeeringConnections", delete: "ec2:DeleteVpcPeeringConnection",
			add: func(w *world) string { return w.site.AddPeering(w.vpc(), "vpc-elsewhere", "active", w.site.Owned()) },
		},
		"records": {
			finder: (*aws.Client).Records, list: "route53:ListResourceRecordSets", delete: "route53:ChangeResourceRecordSets", untagged: true,
			add: func(w *world) string {
				return w.site.AddRecord(w.site.TCCP().Resources["HostedZone"], "api.h7k2q.k8s.harbor.example.com", "TXT", `"heritage=external-dns"`)
			},
		},
	} {
		var others []string
		withOne := func(w *world) {
			w.settings.TCCP.Route53 = true
			w.build()
			w.site.AddBystanders()
			others = w.site.Remaining()
			w.as("leftover", kind.add(w))
		}
		deletesOne, deleted := plan{Deletes: list("leftover")}, outcome{Writes: list(operation(kind.delete))}
		if kind.listed {
			deleted.Code, deleted.Blockers = "LeftoversRemain", list("leftover")
		}
		table := map[string]behaviour{
			"deletes the cluster's, and spares the stack's and those that only resemble it": {
				given: withOne, plan: deletesOne, want: deleted,
				then: func(w *world) {
					if kind.listed {
						equal(w.t, outcome{}, w.delete())
					}
					equal(w.t, others, w.site.Remaining())
				},
			},
			"a refused listing is not absence": {
				given: func(w *world) { withOne(w); w.inject(sim.Action(kind.list), forbidden) },
				plan:  plan{Unknown: true}, want: needsPerson("AWSAccessDenied"),
			},
			"a failed delete holds": {
				given: func(w *world) { withOne(w); w.inject(sim.Action(kind.delete), sim.Fault{Effect: sim.Fail}) },
				plan:  deletesOne, want: outcome{Code: "AWSCallFailed", Writes: deleted.Writes},
			},
			"touches nothing while a stack operation runs": {given: func(w *world) { withOne(w); w.force("UPDATE_IN_PROGRESS", "") }, plan: deletesOne},
			"touches nothing if the stack is another's":    {given: func(w *world) { withOne(w); w.cluster.Name = "copy" }},
		}
		if !kind.untagged {
			table["touches nothing while another cluster has the same name"] = behaviour{
				given: func(w *world) {
					withOne(w)
					vpc := w.as("another VPC", w.site.AddVPC("10.201.0.0/16", nil))
					w.as("group", w.site.AddSecurityGroup(vpc, "eks", awssim.Tags{"kubernetes.io/cluster/h7k2q": "owned", "giantswarm.io/installation": "other"}))
				},
				plan: plan{Deletes: list("leftover"), Blockers: list("group: in another VPC")}, want: needsPerson("ClusterNameShared", "group: in another VPC"),
			}
		}
		t.Run(name, func(t *testing.T) { testDelete(t, leftoversStep(kind.finder), table) })
	}
}

// blocked is a leftover that a plan and a pass both leave to a person.
func blocked(add func(*world) string, detail string) behaviour {
	name := "leftover: " + detail
	return behaviour{
		given: func(w *world) { w.build(); w.as("leftover", add(w)) },
		plan:  plan{Deletes: list(name), Blockers: list(name)}, want: needsPerson("LeftoversBlocked", name),
	}
}

func TestLoadBalancersDelete(t *testing.T) {
	testDelete(t, leftoversStep((*aws.Client).LoadBalancers), map[string]behaviour{
		"does not lift deletion protection": blocked(func(w *world) string {
			return w.site.AddLoadBalancer(awssim.LoadBalancer{Name: "shop", Subnets: list(w.site.Subnet()), Protected: true, Tags: w.site.Owned()})
		}, "has deletion protection; turn that off to let it go"),
	})
}

func TestTargetGroupsDelete(t *testing.T) {
	testDelete(t, leftoversStep((*aws.Client).TargetGroups), map[string]behaviour{
		"waits for one that a load balancer uses": {
			given: func(w *world) {
				w.build()
				group := w.as("group", w.site.AddTargetGroup(w.vpc(), "web", w.site.Owned()))
				w.site.AddLoadBalancer(awssim.LoadBalancer{Name: "shop", Subnets: list(w.site.Subnet()), TargetGroups: list(group)})
			},
			plan: plan{Deletes: list("group")}, want: outcome{Code: "LeftoversRemain", Blockers: list("group: still in use"), Writes: list("DeleteTargetGroup")},
		},
	})
}

func TestVolumesDelete(t *testing.T) {
	addVolume := func(w *world) { w.as("volume", w.site.AddVolume("", w.site.Owned())) }
	testDelete(t, leftoversStep((*aws.Client).Volumes), map[string]behaviour{
		"does not take one from an instance": blocked(func(w *world) string {
			return w.site.AddVolume(w.as("i-1", w.site.AddInstance("", nil)), w.site.Owned())
		}, "attached to instance i-1"),
		"keeps them if told to": {
			given: func(w *world) { w.build(); addVolume(w); w.settings.TCCP.KeepVolumes = true },
			plan:  plan{Keeps: list("volume: kept by --tccp-keep-volumes")},
		},
		"needs no permission to list those that it keeps": {
			given: func(w *world) {
				w.build()
				w.settings.TCCP.KeepVolumes = true
				// The plan makes the first call.
				w.inject(sim.Action("ec2:DescribeVolumes"), sim.Fault{Effect: sim.Refuse, Status: http.StatusForbidden, Skip: 1})
			},
		},
		"deletes one that outlived the stack": {
			given: func(w *world) { w.build(); addVolume(w); w.force("DELETE_COMPLETE", "") },
			plan:  plan{Deletes: list("volume")}, want: outcome{Writes: list("DeleteVolume")},
		},
		"a cluster that built nothing owns none": {given: addVolume},
	})
}

func TestInterfacesDelete(t *testing.T) {
	testDelete(t, leftoversStep((*aws.Client).Interfaces), map[string]behaviour{
		"does not take one from an instance": blocked(func(w *world) string {
			return w.site.AddInterface(awssim.Interface{Subnet: w.site.Subnet(), Instance: w.as("i-1", w.site.AddInstance("", nil)), Tags: w.site.Owned()})
		}, "attached to instance i-1"),
	})
}

func TestSecurityGroupsDelete(t *testing.T) {
	addGroup := func(w *world, name string) string {
		return w.as(name, w.site.AddSecurityGroup(w.vpc(), name, w.site.Owned()))
	}
	pinned := func(pin func(w *world, group string), detail string) behaviour {
		return behaviour{
			given: func(w *world) { w.build(); pin(w, addGroup(w, "front")) },
			plan:  plan{Deletes: list("front")},
			want:  outcome{Code: "LeftoversBlocked", NeedsPerson: true, Blockers: list("front: " + detail), Writes: list("DeleteSecurityGroup")},
		}
	}
	testDelete(t, leftoversStep((*aws.Client).SecurityGroups), map[string]behaviour{
		"first revokes the rules that name them, the stack's groups' too": {
			given: func(w *world) {
				w.build()
				front, back := addGroup(w, "front"), addGroup(w, "back")
				w.site.AddIngress(back, front)
				w.site.AddEgress(front, back)
				w.site.AddIngress(w.site.TCCP().Resources["MasterSecurityGroup"], front)
			},
			plan: plan{Deletes: list("back", "front")},
			want: outcome{Writes: list(
				"RevokeSecurityGroupIngress", "RevokeSecurityGroupEgress", "RevokeSecurityGroupIngress", "DeleteSecurityGroup", "DeleteSecurityGroup")},
		},
		"names the foreign interface that uses one": pinned(func(w *world, group string) {
			w.as("eni", w.site.AddInterface(awssim.Interface{Subnet: w.site.Subnet(), SecurityGroups: list(group), Description: "a proxy"}))
		}, "used by eni: a proxy"),
		"leaves a foreign group's rule, and names that group": pinned(func(w *world, group string) {
			w.site.AddIngress(w.as("database", w.site.AddSecurityGroup(w.vpc(), "database", nil)), group)
		}, "named in a rule of database"),
	})
}

func TestPeeringsDelete(t *testing.T) {
	testDelete(t, leftoversStep((*aws.Client).Peerings), map[string]behaviour{
		"skips dead ones, which cannot be deleted": {given: func(w *world) {
			w.build()
			w.site.AddPeering(w.vpc(), "vpc-1", "rejected", w.site.Owned())
			w.site.AddPeering("vpc-2", w.vpc(), "failed", w.site.Owned())
		}},
	})
}

func TestRecordsDelete(t *testing.T) {
	testDelete(t, leftoversStep((*aws.Client).Records), map[string]behaviour{
		"a stack without hosted zones has none": {given: func(w *world) { w.build(); w.site.AddBystanders() }},
	})
}
