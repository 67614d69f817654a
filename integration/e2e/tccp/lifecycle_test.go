package tccp_test

import (
	"slices"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

// Every listing comes in pages of two, and load balancers' interfaces linger.
func TestAClusterIsBuiltAndTornDownInOrder(t *testing.T) {
	o := start(t, awssim.Config{PageSize: 2, InterfaceLinger: 300 * time.Millisecond}, map[string]any{"tccp-route53": true})
	w := o.world(t)
	bystanders := w.Site.AddBystanders()
	pool := w.Tenant.NodePool("web", "b")
	w.Create(pool)
	w.Build()
	stack := w.Site.TCCP()
	equal(t, true, stack.Protected)
	equal(t, stack.Resources["VPC"], w.network("vpcID"))

	nodes, err := w.Site.AddNodePool("web")
	e2e.Must(t, err)
	leftovers := w.addLeftovers()
	for range 4 {
		leftovers = append(leftovers, w.Site.AddVolume("", w.Site.Owned()))
	}
	writes := w.actions(sim.Writes)
	var planned []string
	for _, step := range w.Plan(w.Object).Steps {
		equal(t, "", step.Unknown)
		planned = append(planned, names(step.Deletes)...)
	}
	equal(t, sorted(append(leftovers, stack.ID)), sorted(planned))

	w.Delete(w.Object)
	equal(t, []string{"h7k2q", "h7k2q-web"}, names(w.held("NodesRemain").Blockers))
	w.Delete(pool)
	w.until("only the control plane to block", func() bool { return w.held("NodesRemain").BlockerCount == 1 })
	w.staysHeld("NodesRemain")
	w.Delete(w.ControlPlane)
	equal(t, []string{nodes.ID}, names(w.staysHeld("ChildStacksRemain").Blockers))
	equal(t, writes, w.actions(sim.Writes))

	e2e.Must(t, w.Site.RemoveStack(nodes.ID))
	w.leaves(bystanders...)
	equal(t, []string{
		"elb:DeleteLoadBalancer", "elbv2:DeleteLoadBalancer", "ec2:DeleteVolume", "ec2:DeleteNetworkInterface",
		"route53:ChangeResourceRecordSets", "ec2:DeleteVpcPeeringConnection", "elbv2:DeleteTargetGroup",
		"ec2:RevokeSecurityGroupIngress", "ec2:RevokeSecurityGroupEgress", "ec2:RevokeSecurityGroupIngress", "ec2:DeleteSecurityGroup",
		"cloudformation:UpdateTerminationProtection", "cloudformation:DeleteStack",
	}, slices.Compact(w.actions(sim.Destructive, sim.Applied)))
	equal(t, stack.ID, w.Calls(deletes)[0].Target)
	for _, reason := range []string{"CFCreateRequested", "CFInProgress", "CFCompleted", "CFDeleteRequested", "CFDelete", "CFDeleted"} {
		w.Event(w.Object, reason)
	}
}
