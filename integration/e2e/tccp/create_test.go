package tccp_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

func TestCreation(t *testing.T) {
	o := start(t, awssim.Config{}, nil)
	o.cases(map[string]func(*world){
		"the stack has the ownership tags, the extra ones and the outputs": func(w *world) {
			capi := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster"}}
			capi.SetNamespace(w.Namespace)
			capi.SetName("h7k2q")
			capi.SetLabels(map[string]string{"tag.provider.giantswarm.io/team": "checkout", "tag.provider.giantswarm.io/empty": ""})
			w.Create(capi)
			w.Build()
			w.label("tag.provider.giantswarm.io/cost", "42")
			w.until("both tags", func() bool { tags := w.Site.TCCP().Tags; return tags["cost"] != "" && tags["team"] != "" })

			stack := w.Site.TCCP()
			delete(stack.Tags, "holdfast.dev/digest")
			home, err := w.ManagementClusterID(w.T.Context())
			e2e.Must(w.T, err)
			equal(w.T, map[string]string{
				"giantswarm.io/cluster": "h7k2q", "giantswarm.io/installation": "harbor", "giantswarm.io/organization": "example",
				"giantswarm.io/stack": "tccp", "kubernetes.io/cluster/h7k2q": "owned", "holdfast.dev/owner": w.Namespace + "/h7k2q",
				"holdfast.dev/management-cluster": home, "team": "checkout", "cost": "42",
			}, stack.Tags)
			equal(w.T, map[string]string{"OperatorVersion": o.Release, "ReleaseVersion": o.Release, "VPCID": stack.Resources["VPC"]}, stack.Outputs)
		},
		"a settled cluster writes nothing, and its role is assumed once": func(w *world) {
			w.Build()
			writes := w.actions(sim.Writes)
			w.wake()
			version := w.Object.GetResourceVersion()
			w.Consistently(func() error { return w.Refresh(w.T.Context(), w.Object) })
			equal(w.T, version, w.Object.GetResourceVersion())
			equal(w.T, writes, w.actions(sim.Writes))
			equal(w.T, 1, len(w.Calls(sim.Action("sts:AssumeRole"))))
		},
		"a new zone or version updates the stack, and no subnet moves or goes": func(w *world) {
			w.ControlPlane = w.Tenant.ControlPlane("c")
			w.Build()
			subnet, pool := w.Site.TCCP().Resources["PublicSubnetEuCentral1c"], w.Tenant.NodePool("web", "a")
			w.Create(pool)
			w.until("zone a", func() bool { return w.Site.Subnet() != "" })
			w.Delete(pool)
			w.label("aws-operator.giantswarm.io/version", "17.0.0")
			w.until("the version", func() bool { return w.Site.TCCP().Outputs["OperatorVersion"] == "17.0.0" })
			w.ready()
			equal(w.T, subnet, w.Site.TCCP().Resources["PublicSubnetEuCentral1c"])
			equal(w.T, nil, w.actions(sim.Destructive))
			w.Event(w.Object, "CFUpdateRequested")
		},
		"the stack is built in the cluster's region": func(w *world) {
			w.set("US-East-2 ", "spec", "provider", "region")
			w.ControlPlane.Object["spec"] = map[string]any{"availabilityZones": []any{"us-east-2b"}}
			w.Build()
			equal(w.T, []string{w.Tenant.StackName()}, w.AWS.Region(w.Tenant.Account, "us-east-2").StackNames())
		},
		"a cluster waits for its first zone": func(w *world) {
			w.Create(w.Tenant.Secret(), w.Object)
			w.held("ZonesUnknown")
			w.Create(w.ControlPlane)
			w.ready()
			equal(w.T, "10.1.0.0/24", w.network("cidr"))
		},
		"a lost reply to the create builds one stack": func(w *world) {
			w.Site.HideNextStack(2)
			w.Inject(creates, sim.Fault{Effect: sim.LoseReply, Times: 1})
			w.Build()
			equal(w.T, 1, len(w.Calls(creates, sim.Applied)))
		},
		"aws-operator's stack is not stripped, and still deletes": func(w *world) {
			_, err := w.Site.SeedLegacyControlPlane(w.Site.Seed())
			e2e.Must(w.T, err)
			w.Apply()
			equal(w.T, []string{
				"AWSCNISubnetEuCentral1a", "MasterAllowPodsCNIIngressRule", "PodsIngressRuleFromMAsters",
				"VPCCIDRBlockAWSCNI", "VPCPeeringConnection", "VPCPeeringRouteEuCentral1a",
			}, names(w.held("CFUpdateUnsafe").Blockers))
			equal(w.T, []string{"ec2:CreateTags"}, w.actions(sim.Writes))
			w.addLeftovers()
			w.Remove()
			w.staysHeld("ManagementAccountNeeded")
			w.Abandon(w.Object, tccp.Chain, "management")
			w.leaves()
		},
	})
}

func TestTheUpstreamSamplesAreBuiltAndTornDown(t *testing.T) {
	var manifest string
	for _, name := range []string{"awscontrolplane", "awsmachinedeployment", "awscluster"} {
		manifest += "\n---\n" + e2e.Sample(t, "aws/"+name+".yaml")
	}
	objects, err := harness.Parse(manifest)
	e2e.Must(t, err)
	w := start(t, awssim.Config{}, nil).world(t)
	secret := w.Tenant.Secret()
	secret.Namespace, secret.Name = "giantswarm", "credential-default"
	e2e.Must(t, w.EnsureNamespace(t.Context(), secret.Namespace))
	w.Create(secret)
	for _, w.Object = range objects {
		w.Object.SetNamespace(w.Namespace)
		w.set(w.Tenant.Release, "metadata", "labels", "release.giantswarm.io/version")
		w.Create(w.Object)
	}
	w.ready()
	equal(t, "16.1.1", w.Site.TCCP().Outputs["OperatorVersion"])
	pods, _, _ := unstructured.NestedString(w.Object.Object, "spec", "provider", "pods", "cidrBlock")
	equal(t, "100.64.0.0/16", pods)

	w.Delete(w.Object)
	equal(t, []string{"c4m9x", "p3w8d"}, names(w.held("NodesRemain").Blockers))
	w.Delete(objects[0], objects[1])
	w.leaves()
}
