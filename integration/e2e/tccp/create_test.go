package tccp_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go/service/cloudformation"
	corev1 "k8s.io/api/core/v1"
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
			equal(w.T, map[string]string{
				"giantswarm.io/cluster": "h7k2q", "giantswarm.io/installation": "harbor", "giantswarm.io/organization": "example",
				"giantswarm.io/stack": "tccp", "kubernetes.io/cluster/h7k2q": "owned", "holdfast.dev/owner": w.Namespace + "/h7k2q",
				"team": "checkout", "cost": "42",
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
		"the range comes from the status, else the annotation, and cannot move": func(w *world) {
			w.Object.SetAnnotations(map[string]string{"holdfast.dev/vpc-cidr": " 10.9.0.0/20\n"})
			w.Build()
			w.annotate("holdfast.dev/vpc-cidr", "10.8.0.0/20")
			w.wake()
			equal(w.T, "10.9.0.0/20", w.network("cidr"))
			equal(w.T, true, strings.Contains(w.Site.TCCP().Template, "10.9.2.0/23"))
			w.setNetwork("cidr", "10.7.0.0/24")
			w.held("CFUpdateUnsafe")
			equal(w.T, nil, w.actions(updates))
		},
		"a wrong VPC id is corrected": func(w *world) {
			w.Build()
			w.setNetwork("vpcID", "vpc-stale")
			w.until("the id", func() bool { return w.network("vpcID") == w.Site.TCCP().Resources["VPC"] })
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
		"five zones are refused": func(w *world) {
			w.ControlPlane = w.Tenant.ControlPlane("abcde")
			w.Apply()
			w.held("StackSpecInvalid")
			equal(w.T, nil, w.actions(sim.Writes))
		},
		"lifted protection is restored": func(w *world) {
			w.Tenant.Account = awssim.HomeAccount // which dummy keys reach
			w = newWorld(w.Env, w.AWS, w.Tenant)
			w.Build()
			_, err := cloudformation.New(awssim.Connect(w.AWS.URL("person"), tccp.Region)).UpdateTerminationProtection(&cloudformation.UpdateTerminationProtectionInput{
				StackName: new(w.Tenant.StackName()), EnableTerminationProtection: new(false),
			})
			e2e.Must(w.T, err)
			w.wake()
			w.until("protection", func() bool { return w.Site.TCCP().Protected })
		},
		"a failed creation is tried three times, and again when asked": func(w *world) {
			for range 3 {
				w.Site.FailNextCreate("The maximum number of addresses has been reached (Request ID: 1f2e)")
			}
			w.Apply()
			w.until("the last attempt", func() bool { return w.held("CFCreateFailed").NeedsPerson })
			equal(w.T, "The maximum number of addresses has been reached", w.staysHeld("CFCreateFailed").Blockers[0].Detail)
			equal(w.T, 3, len(w.Calls(creates)))
			equal(w.T, corev1.EventTypeWarning, w.Event(w.Object, "CFCreateFailed").Type)
			w.annotate("holdfast.dev/tccp.retry", "1")
			w.ready()
		},
		"a failed update is tried three times, and again when the cluster changes": func(w *world) {
			w.Build()
			for range 3 {
				w.Site.FailNextUpdate("no")
			}
			w.label("tag.provider.giantswarm.io/cost", "1")
			w.until("the last attempt", func() bool { return w.held("CFUpdateFailed").NeedsPerson })
			w.staysHeld("CFUpdateFailed")
			equal(w.T, 3, len(w.Calls(updates)))
			w.label("tag.provider.giantswarm.io/cost", "2")
			w.ready()
			equal(w.T, "2", w.Site.TCCP().Tags["cost"])
		},
		"a change after one that failed and was undone gets all three attempts": func(w *world) {
			w.Build()
			for _, cost := range []string{"1", "2"} {
				before := len(w.Calls(updates))
				for range 3 {
					w.Site.FailNextUpdate("no")
				}
				w.label("tag.provider.giantswarm.io/cost", cost)
				w.until("the last attempt", func() bool { return w.held("CFUpdateFailed").NeedsPerson })
				equal(w.T, 3, len(w.Calls(updates))-before)
				w.Patch(w.Object, `{"metadata":{"labels":{"tag.provider.giantswarm.io/cost":null}}}`)
				w.ready()
			}
		},
		"having nothing to update is not an error": func(w *world) {
			w.Build()
			w.Inject(updates, sim.Fault{Effect: sim.Refuse, Status: 400, Code: "ValidationError", Message: "No updates are to be performed."})
			w.label("tag.provider.giantswarm.io/cost", "1")
			w.AwaitCalls(1, updates)
			version := w.Object.GetResourceVersion()
			w.Consistently(func() error { return w.Refresh(w.T.Context(), w.Object) })
			equal(w.T, version, w.Object.GetResourceVersion())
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
			equal(w.T, nil, w.actions(sim.Writes))
			w.addLeftovers()
			w.Remove()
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
