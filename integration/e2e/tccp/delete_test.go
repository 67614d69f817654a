package tccp_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

func notFound(message string) sim.Fault {
	return sim.Fault{Effect: sim.Refuse, Status: 400, Code: "ValidationError", Message: message}
}

func TestDeletion(t *testing.T) {
	start(t, awssim.Config{}, nil).cases(map[string]func(*world){
		"created and deleted at once, nothing leaks": func(w *world) {
			w.apply()
			w.remove()
			w.leaves()
		},
		"deleted while the create is in flight, nothing leaks": func(w *world) {
			deleted := make(chan struct{})
			w.inject(creates, sim.Fault{Before: func(sim.Call) { <-deleted }})
			func() {
				defer close(deleted)
				w.apply()
				w.awaitCalls(1, creates)
				w.remove()
			}()
			w.leaves()
			equal(w.T, 1, len(w.calls(deletes, sim.Applied)))
		},
		"a create was sent and reads fail or deny it: held, then deleted": func(w *world) {
			failing := make(chan func(), 1)
			w.inject(creates, sim.Fault{Effect: sim.LoseReply, Times: 1, After: func(sim.Call) {
				failing <- w.inject(describes, sim.Fault{Effect: sim.LoseRequest})
			}})
			w.site.HideNextStack(1)
			w.apply()
			w.awaitCalls(1, creates, sim.Applied)
			w.remove()
			w.held("AWSUnreachable")
			(<-failing)()
			w.leaves()
			w.Event(w.object, "StackUnseen")
		},
		"a create that never arrived is given up after a while": func(w *world) {
			w.inject(creates, sim.Fault{Effect: sim.LoseRequest})
			w.apply()
			w.held("AWSUnreachable")
			w.remove()
			w.leaves()
			sent := w.calls(creates)
			equal(w.T, true, time.Since(sent[len(sent)-1].Start) > 6*time.Second)
		},
		"a brief denial of the recorded stack is not believed": func(w *world) {
			w.build()
			w.Delete(w.object)
			w.held("NodesRemain")
			for _, target := range []string{w.site.TCCP().ID, w.cluster.StackName()} {
				fault := notFound("Stack with id " + target + " does not exist")
				fault.Times = 1
				w.inject(sim.All(describes, func(c sim.Call) bool { return c.Target == target }), fault)
			}
			w.Delete(w.head)
			w.leaves()
			w.Event(w.object, "StackUnseen")
		},
		"something else that does not exist is not the stack": func(w *world) {
			w.build()
			lift := w.inject(describes, notFound("Role cfn does not exist"))
			w.remove()
			w.staysHeld("AWSCallFailed")
			lift()
			w.leaves()
		},
		"only the cluster's own pools block, whatever their release": func(w *world) {
			w.build()
			other, older := w.cluster, w.cluster
			other.ID, older.Release = "h7k2q-tcnp-x", "0.0.1"
			strangers := []*world{w.neighbour("h7k2q"), newWorld(w.Env, w.aws, other)}
			pool := older.NodePool("old", "a")
			w.Create(pool, strangers[0].head, strangers[1].head)
			// Its name starts like that of one of our pools' stacks.
			_, err := w.site.SeedLegacyControlPlane(strangers[1].site.Seed())
			e2e.Must(w.T, err)

			w.remove()
			w.until("one blocker", func() bool { return slices.Equal([]string{"h7k2q-old"}, names(w.held("NodesRemain").Blockers)) })
			w.staysHeld("NodesRemain")
			w.Delete(pool)
			w.Gone(w.object)
			equal(w.T, []string{other.StackName()}, w.site.StackNames())
			w.Get(strangers[0].head)
			w.Get(strangers[1].head)
		},
		"the stack of the control-plane nodes blocks too": func(w *world) {
			w.build()
			nodes, err := w.site.SeedControlPlaneNodes(w.site.Seed(), w.site.TCCP().Resources["VPC"])
			e2e.Must(w.T, err)
			w.addLeftovers()
			w.remove()
			equal(w.T, []string{nodes.ID}, names(w.staysHeld("ChildStacksRemain").Blockers))
			equal(w.T, nil, w.actions(sim.Destructive))
		},
		"a slow deletion keeps the object, costs one call a pass, and ends with a full look": func(w *world) {
			w.build()
			thaw := w.site.Freeze()
			w.remove()
			w.held("CFDelete")
			before := len(w.calls())
			w.staysHeld("CFDelete")
			w.awaitCalls(before + 3)
			equal(w.T, []string{"cloudformation:DescribeStacks"}, slices.Compact(w.actions()[before:]))
			w.site.AddVolume("", w.site.Owned())
			thaw()
			w.leaves()
		},
		"a foreign interface fails the deletion, is untouched, and is waited out": func(w *world) {
			w.build()
			foreign := w.site.AddInterface(awssim.Interface{Subnet: w.site.Subnet(), Description: "a database"})
			w.remove()
			equal(w.T, []string{"PrivateSubnetEuCentral1a", foreign}, names(w.held("CFDeleteFailed").Blockers))
			equal(w.T, corev1.EventTypeWarning, w.Event(w.object, "CFDeleteFailed").Type)
			w.awaitCalls(2, deletes)
			equal(w.T, true, w.site.Remove(foreign))
			w.leaves()
		},
		"a protected load balancer waits for a person": func(w *world) {
			w.build()
			arn := w.site.AddLoadBalancer(awssim.LoadBalancer{Name: "shop", Subnets: []string{w.site.Subnet()}, Protected: true, Tags: w.site.Owned()})
			w.remove()
			equal(w.T, []string{arn}, names(w.staysHeld("LeftoversBlocked").Blockers))
			equal(w.T, nil, w.actions(sim.Destructive))
			w.site.Remove(arn)
			w.leaves()
		},
		"a volume is not taken from an instance": func(w *world) {
			w.build()
			instance := w.site.AddInstance("", nil)
			w.site.AddVolume(instance, w.site.Owned())
			w.remove()
			equal(w.T, "attached to instance "+instance, w.staysHeld("LeftoversBlocked").Blockers[0].Detail)
			equal(w.T, nil, w.actions(sim.Destructive))
			w.site.Remove(instance)
			w.leaves()
		},
		"a volume that fails to delete holds the teardown": func(w *world) {
			w.build()
			w.site.AddVolume("", w.site.Owned())
			lift := w.inject(sim.Action("ec2:DeleteVolume"), sim.Fault{Effect: sim.Fail})
			w.remove()
			equal(w.T, "volumes", w.staysHeld("AWSCallFailed").Step)
			lift()
			w.leaves()
		},
		"an orphaned target group goes, and dead peerings are skipped": func(w *world) {
			w.build()
			vpc := w.site.TCCP().Resources["VPC"]
			w.site.AddTargetGroup(vpc, "orphan", w.site.Owned())
			dead := []string{w.site.AddPeering(vpc, "vpc-1", "rejected", w.site.Owned()), w.site.AddPeering("vpc-2", vpc, "failed", w.site.Owned())}
			w.remove()
			w.leaves(dead...)
			equal(w.T, nil, w.actions(sim.Action("ec2:DeleteVpcPeeringConnection")))
		},
		"an abandoned step is recorded, and the others still run": func(w *world) {
			w.build()
			instance := w.site.AddInstance("", nil)
			volume := w.site.AddVolume(instance, w.site.Owned())
			w.Delete(w.object)
			w.Abandon(w.object, tccp.Chain, "volumes")
			w.staysHeld("NodesRemain")
			w.Delete(w.head)
			w.leaves(instance, volume)
			equal(w.T, []string{volume}, names(w.Record(w.object, tccp.Chain, "volumes").Left[0].Resources))
		},
		"abandoning a stack that is slow to delete still clears the leftovers": func(w *world) {
			w.build()
			defer w.site.Freeze()()
			w.remove()
			w.held("CFDelete")
			volume := w.site.AddVolume("", w.site.Owned())
			w.Abandon(w.object, tccp.Chain, "stack")
			w.Gone(w.object)
			equal(w.T, false, w.site.Exists(volume))
			equal(w.T, []string{w.site.TCCP().ID}, names(w.Record(w.object, tccp.Chain, "stack").Left[0].Resources))
		},
	})
}

func TestOptions(t *testing.T) {
	const awsOperator = "operatorkit.giantswarm.io/aws-operator-cluster-controller"
	start(t, awssim.Config{}, map[string]any{"tccp-cascade": true, "tccp-keep-volumes": true, "tccp-take-over": true}).cases(map[string]func(*world){
		"the cascade deletes the cluster's nodes, waits for them, and spares others": func(w *world) {
			pool, stranger := w.cluster.NodePool("web", "a"), w.neighbour("h7k2q").head
			pool.SetFinalizers([]string{"example.com/drain"})
			w.Create(pool, stranger)
			w.build()
			equal(w.T, []string{"h7k2q", "h7k2q-web"}, names(w.Plan(w.object).Steps[1].Deletes))
			w.Delete(w.object)
			w.Gone(w.head)
			w.Event(w.object, "MachineDeploymentDeleted")
			w.staysHeld("NodesRemain")
			w.Patch(pool, `{"metadata":{"finalizers":null}}`)
			w.leaves()
			w.Get(stranger)
		},
		"a duplicate's deletion does not cascade to the original's nodes": func(w *world) {
			w.build()
			twin := w.cluster.AWSCluster()
			twin.SetName("copy")
			w.Create(twin)
			w.Held(twin, tccp.Chain, "StackNotOurs")
			w.Delete(twin)
			w.Gone(twin)
			w.Get(w.head)
			equal(w.T, nil, w.actions(sim.Destructive))
		},
		"nodes that another AWSCluster also claims are left to a person": func(w *world) {
			w.build()
			twin := w.cluster.AWSCluster()
			twin.SetName("copy")
			w.Create(twin)
			w.Delete(w.object)
			w.staysHeld("NodesShared")
			w.Get(w.head)
		},
		"kept volumes stay, and the plan says so": func(w *world) {
			w.build()
			volume := w.site.AddVolume("", w.site.Owned())
			var kept []string
			for _, step := range w.Plan(w.object).Steps {
				kept = append(kept, names(step.Keeps)...)
			}
			equal(w.T, []string{volume}, kept)
			w.Delete(w.object)
			w.leaves(volume)
		},
		"a cluster that aws-operator left terminating is taken over": func(w *world) {
			_, err := w.site.SeedLegacyControlPlane(w.site.Seed())
			e2e.Must(w.T, err)
			w.object.SetFinalizers([]string{awsOperator})
			w.set("0.0.1", "metadata", "labels", "release.giantswarm.io/version")
			w.apply()
			w.Delete(w.object)
			w.label("release.giantswarm.io/version", w.cluster.Release)
			w.leaves()
		},
	})
}
