package tccp_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func notFound(message string) sim.Fault {
	return sim.Fault{Effect: sim.Refuse, Status: 400, Code: "ValidationError", Message: message}
}

func TestDeletion(t *testing.T) {
	start(t, awssim.Config{}, nil).cases(map[string]func(*world){
		"created and deleted at once, nothing leaks": func(w *world) {
			w.Apply()
			w.Remove()
			w.leaves()
		},
		"deleted while the create is in flight, nothing leaks": func(w *world) {
			deleted := make(chan struct{})
			w.Inject(creates, sim.Fault{Before: func(sim.Call) { <-deleted }})
			func() {
				defer close(deleted)
				w.Apply()
				w.AwaitCalls(1, creates)
				w.Remove()
			}()
			w.leaves()
			equal(w.T, 1, len(w.Calls(deletes, sim.Applied)))
		},
		"a create was sent and reads fail or deny it: held, then deleted": func(w *world) {
			failing := make(chan func(), 1)
			w.Inject(creates, sim.Fault{Effect: sim.LoseReply, Times: 1, After: func(sim.Call) {
				failing <- w.Inject(describes, sim.Fault{Effect: sim.LoseRequest})
			}})
			w.Site.HideNextStack(1)
			w.Apply()
			w.AwaitCalls(1, creates, sim.Applied)
			w.Remove()
			_, err := w.AwaitStatus(w.T.Context(), w.Object, tccp.Chain, "a deletion that cannot reach AWS", func(s chain.Status) bool {
				return s.Phase == chain.PhaseDeleting && s.Hold != nil && s.Hold.Code == "AWSUnreachable"
			})
			e2e.Must(w.T, err)
			(<-failing)()
			w.leaves()
			w.Event(w.Object, "StackUnseen")
		},
		"a brief denial of the recorded stack is not believed": func(w *world) {
			w.Build()
			w.Delete(w.Object)
			w.held("NodesRemain")
			for _, target := range []string{w.Site.TCCP().ID, w.Tenant.StackName()} {
				fault := notFound("Stack with id " + target + " does not exist")
				fault.Times = 1
				w.Inject(sim.All(describes, func(c sim.Call) bool { return c.Target == target }), fault)
			}
			w.Delete(w.ControlPlane)
			w.leaves()
			w.Event(w.Object, "StackUnseen")
		},
		"something else that does not exist is not the stack": func(w *world) {
			w.Build()
			lift := w.Inject(describes, notFound("Role cfn does not exist"))
			w.Remove()
			w.staysHeld("AWSCallFailed")
			lift()
			w.leaves()
		},
		"only the cluster's own pools block, whatever their release": func(w *world) {
			w.Build()
			other, older := w.Tenant, w.Tenant
			other.ID, older.Release = "h7k2q-tcnp-x", "0.0.1"
			strangers := []*world{w.neighbour("h7k2q"), newWorld(w.Env, w.AWS, other)}
			pool := older.NodePool("old", "a")
			w.Create(pool, strangers[0].ControlPlane, strangers[1].ControlPlane)
			// Its name starts like that of one of our pools' stacks.
			_, err := w.Site.SeedLegacyControlPlane(strangers[1].Site.Seed())
			e2e.Must(w.T, err)

			w.Remove()
			w.until("one blocker", func() bool { return slices.Equal([]string{"h7k2q-old"}, names(w.held("NodesRemain").Blockers)) })
			w.staysHeld("NodesRemain")
			w.Delete(pool)
			w.Gone(w.Object)
			equal(w.T, []string{other.StackName()}, w.Site.StackNames())
			w.Get(strangers[0].ControlPlane)
			w.Get(strangers[1].ControlPlane)
		},
		"a slow deletion keeps the object, costs one call a pass, and ends with a full look": func(w *world) {
			w.Build()
			thaw := w.Site.Freeze()
			w.Remove()
			w.held("CFDelete")
			before := len(w.Calls())
			w.staysHeld("CFDelete")
			w.AwaitCalls(before + 3)
			equal(w.T, []string{"cloudformation:DescribeStacks"}, slices.Compact(w.actions()[before:]))
			w.Site.AddVolume("", w.Site.Owned())
			thaw()
			w.leaves()
		},
		"a foreign interface fails the deletion, is untouched, and is waited out": func(w *world) {
			w.Build()
			foreign := w.Site.AddInterface(awssim.Interface{Subnet: w.Site.Subnet(), Description: "a database"})
			w.Remove()
			equal(w.T, []string{"PrivateSubnetEuCentral1a", foreign}, names(w.held("CFDeleteFailed").Blockers))
			equal(w.T, corev1.EventTypeWarning, w.Event(w.Object, "CFDeleteFailed").Type)
			w.until("a plan that names the interface", func() bool {
				return slices.Contains(names(w.planOf("stack").Blockers), foreign)
			})
			w.AwaitCalls(2, deletes)
			equal(w.T, true, w.Site.Remove(foreign))
			w.leaves()
		},
		"a volume is not taken from an instance": func(w *world) {
			w.Build()
			instance := w.Site.AddInstance("", nil)
			w.Site.AddVolume(instance, w.Site.Owned())
			w.Remove()
			equal(w.T, "attached to instance "+instance, w.staysHeld("LeftoversBlocked").Blockers[0].Detail)
			equal(w.T, nil, w.actions(sim.Destructive))
			w.Site.Remove(instance)
			w.leaves()
		},
		"nothing with the tag goes while another cluster has the same name": func(w *world) {
			w.Build()
			vpc := w.Site.AddVPC("10.200.0.0/16", nil)
			subnet := w.Site.AddSubnet(vpc, "10.200.0.0/24", nil)
			group := w.Site.AddSecurityGroup(vpc, "eks-cluster-sg", w.Site.Owned())
			balancer := w.Site.AddLoadBalancer(awssim.LoadBalancer{Name: "shop", Subnets: []string{subnet}, Tags: w.Site.Owned()})
			volume := w.Site.AddVolume("", w.Site.Owned())
			blocked := map[string][]string{}
			for _, step := range w.Plan(w.Object).Steps {
				if len(step.Blockers) > 0 && step.Name != "nodes" {
					blocked[step.Name] = names(step.Blockers)
				}
			}
			equal(w.T, map[string][]string{"loadbalancers": {group}, "volumes": {group}, "securitygroups": {group}}, blocked)

			w.Remove()
			steps := []string{"loadbalancers", "volumes", "securitygroups"}
			for i, step := range steps {
				w.until("a hold of "+step, func() bool { return w.held("ClusterNameShared").Step == step })
				equal(w.T, nil, w.actions(sim.Destructive))
				w.Abandon(w.Object, tccp.Chain, steps[:i+1]...)
			}
			w.leaves(vpc, subnet, group, balancer, volume)
		},
		"a stray group in another VPC holds the leftovers only until it is gone": func(w *world) {
			w.Build()
			w.addLeftovers()
			vpc := w.Site.AddVPC("10.200.0.0/16", nil)
			group := w.Site.AddSecurityGroup(vpc, "stray", awssim.Tags{"kubernetes.io/cluster/h7k2q": "owned", "giantswarm.io/installation": "other"})
			w.Remove()
			equal(w.T, []string{group}, names(w.staysHeld("ClusterNameShared").Blockers))
			w.Site.Remove(group)
			w.leaves(vpc)
		},
		"a volume that fails to delete holds the teardown": func(w *world) {
			w.Build()
			w.Site.AddVolume("", w.Site.Owned())
			lift := w.Inject(sim.Action("ec2:DeleteVolume"), sim.Fault{Effect: sim.Fail})
			w.Remove()
			equal(w.T, "volumes", w.staysHeld("AWSCallFailed").Step)
			lift()
			w.leaves()
		},
		"an abandoned step is recorded, and the others still run": func(w *world) {
			w.Build()
			instance := w.Site.AddInstance("", nil)
			volume := w.Site.AddVolume(instance, w.Site.Owned())
			w.Delete(w.Object)
			w.Abandon(w.Object, tccp.Chain, "volumes")
			w.staysHeld("NodesRemain")
			w.Delete(w.ControlPlane)
			w.leaves(instance, volume)
			equal(w.T, []string{volume}, names(w.Record(w.Object, tccp.Chain, "volumes").Left[0].Resources))
		},
		"abandoning a stack that is slow to delete still clears the leftovers": func(w *world) {
			w.Build()
			defer w.Site.Freeze()()
			w.Remove()
			w.held("CFDelete")
			volume := w.Site.AddVolume("", w.Site.Owned())
			w.Abandon(w.Object, tccp.Chain, "stack")
			w.Gone(w.Object)
			equal(w.T, false, w.Site.Exists(volume))
			equal(w.T, []string{w.Site.TCCP().ID}, names(w.Record(w.Object, tccp.Chain, "stack").Left[0].Resources))
		},
	})
}

func TestOptions(t *testing.T) {
	const awsOperator = "operatorkit.giantswarm.io/aws-operator-cluster-controller"
	start(t, awssim.Config{}, map[string]any{"tccp-cascade": true, "tccp-keep-volumes": true, "tccp-take-over": true}).cases(map[string]func(*world){
		"the cascade deletes the cluster's nodes, waits for them, and spares others": func(w *world) {
			pool, stranger := w.Tenant.NodePool("web", "a"), w.neighbour("h7k2q").ControlPlane
			pool.SetFinalizers([]string{"example.com/drain"})
			w.Create(pool, stranger)
			w.Build()
			equal(w.T, []string{"h7k2q", "h7k2q-web"}, names(w.planOf("nodes").Deletes))
			w.Delete(w.Object)
			w.Gone(w.ControlPlane)
			w.Event(w.Object, "MachineDeploymentDeleted")
			w.staysHeld("NodesRemain")
			w.Patch(pool, `{"metadata":{"finalizers":null}}`)
			w.leaves()
			w.Get(stranger)
		},
		"a duplicate's deletion does not cascade to the original's nodes": func(w *world) {
			w.Build()
			twin := w.Tenant.AWSCluster()
			twin.SetName("copy")
			w.Create(twin)
			w.Held(twin, tccp.Chain, "OwnedByAnother")
			w.Delete(twin)
			w.Gone(twin)
			w.Get(w.ControlPlane)
			equal(w.T, nil, w.actions(sim.Destructive))
		},
		"nodes that another AWSCluster also claims are left to a person": func(w *world) {
			w.Build()
			twin := w.Tenant.AWSCluster()
			twin.SetName("copy")
			w.Create(twin)
			w.Delete(w.Object)
			w.staysHeld("NodesShared")
			w.Get(w.ControlPlane)
		},
		"kept volumes stay, and the plan says so": func(w *world) {
			w.Build()
			volume := w.Site.AddVolume("", w.Site.Owned())
			var kept []string
			for _, step := range w.Plan(w.Object).Steps {
				kept = append(kept, names(step.Keeps)...)
			}
			equal(w.T, []string{volume}, kept)
			w.Delete(w.Object)
			w.leaves(volume)
		},
		"a cluster that aws-operator left terminating is taken over": func(w *world) {
			_, err := w.Site.SeedLegacyControlPlane(w.Site.Seed())
			e2e.Must(w.T, err)
			w.Object.SetFinalizers([]string{awsOperator})
			w.set("0.0.1", "metadata", "labels", "release.giantswarm.io/version")
			w.Apply()
			w.Delete(w.Object)
			w.label("release.giantswarm.io/version", w.Tenant.Release)
			w.held("ManagementAccountNeeded")
			w.Abandon(w.Object, tccp.Chain, "management")
			w.leaves()
		},
	})
}
