package tccp_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/stack"
)

const costLabel = "tag.provider.giantswarm.io/cost"

var (
	building = outcome{Code: "CFInProgress", Blockers: list(stackName), Writes: list("CreateStack")}
	updating = outcome{Code: "CFInProgress", Blockers: list(stackName), Writes: list("CreateChangeSet", "ExecuteChangeSet")}
	running  = outcome{Code: "CFInProgress", Blockers: list(stackName)}
	// deleteSent is the first pass of the stack's deletion, and deleting any later one.
	deleteSent   = outcome{Code: "CFDelete", Blockers: list(stackName), Writes: list("UpdateTerminationProtection", "DeleteStack")}
	deleting     = outcome{Code: "CFDelete", Blockers: list(stackName)}
	deletesStack = plan{Deletes: list(stackName)}
)

const otherInstallation = stackName + `: belongs to cluster "h7k2q" of installation "other"`

func stackStep(w *world) resource.Interface {
	return stack.New(w.settings, w.nodeKinds, w.clusters.SameName)
}

func inZoneA(w *world) { w.addControlPlane("a") }

func builtInZoneA(w *world) {
	w.build()
	inZoneA(w)
}

func (w *world) setCost(value string) {
	w.cluster.Labels[costLabel] = value
	w.save()
}

// failThrice makes passes, and lets time go by, until the attempts are used up. It returns the writes.
func (w *world) failThrice(failNext func(reason string)) (writes []string) {
	for range 3 {
		failNext("Too many addresses (Request ID: 1f2e)")
	}
	for range 12 {
		writes = append(writes, w.create().Writes...)
		w.finish()
		w.runner.Clock.Step(time.Minute)
	}
	return slices.DeleteFunc(writes, func(call string) bool { return call == "UpdateTerminationProtection" })
}

func TestStackCreate(t *testing.T) {
	specInvalid := needsPerson("StackSpecInvalid")
	testCreate(t, stackStep, map[string]behaviour{
		"builds a protected stack, under the record keys of version 0.1.0": {given: inZoneA, want: building, then: func(w *world) {
			built := w.site.TCCP()
			equal(w.t, true, built.Protected)
			equal(w.t, map[string]string{"account": w.tenant.Account, "region": fixture.Region, "cluster": "h7k2q", "installation": "harbor", "stack": built.ID, "secret": "org/credential-000000000000"}, w.last.Record)
			equal(w.t, "10.1.0.0/24", w.cluster.Status.Provider.Network.CIDR)
		}},
		"waits while CloudFormation builds": {given: func(w *world) { inZoneA(w); w.create() }, want: running},
		"stores the VPC's id when it is built": {given: func(w *world) { inZoneA(w); w.create(); w.finish() }, then: func(w *world) {
			equal(w.t, w.site.TCCP().Resources["VPC"], w.cluster.Status.Provider.Network.VPCID)
			equal(w.t, true, slices.Contains(w.last.Events, "CFCompleted"))
		}},
		"a settled stack costs three reads": {given: builtInZoneA, then: func(w *world) {
			equal(w.t, list("DescribeStacks", "DescribeVpcs", "DescribeSubnets"), w.calls(everyCall, func() { w.create() }))
		}},
		"builds in the cluster's region": {
			given: func(w *world) {
				w.cluster.Spec.Provider.Region = " EU-Central-1 "
				inZoneA(w)
			},
			want: building,
			then: func(w *world) { equal(w.t, list(stackName), w.site.StackNames()) },
		},
		"takes the range from the annotation": {
			given: func(w *world) {
				w.cluster.Annotations = map[string]string{"holdfast.dev/vpc-cidr": " 10.9.0.0/20\n"}
				inZoneA(w)
			},
			want: building,
			then: func(w *world) { equal(w.t, true, strings.Contains(w.site.TCCP().Template, "10.9.2.0/23")) },
		},
		"a later annotation does not move the range": {given: func(w *world) {
			builtInZoneA(w)
			w.cluster.Annotations = map[string]string{"holdfast.dev/vpc-cidr": "10.8.0.0/20"}
		}},

		"waits for the first zone":          {want: outcome{Code: "ZonesUnknown"}},
		"refuses five zones":                {given: func(w *world) { w.addControlPlane("abcde") }, want: specInvalid},
		"refuses another region's zone":     {given: func(w *world) { w.cluster.Spec.Provider.Region = "us-east-2"; inZoneA(w) }, want: specInvalid},
		"refuses a range that is too small": {given: func(w *world) { w.cluster.Status.Provider.Network.CIDR = "10.1.0.0/25"; inZoneA(w) }, want: specInvalid},
		"refuses a domain that is not one": {
			given: func(w *world) { w.settings.TCCP.Route53, w.cluster.Spec.Cluster.DNS.Domain = true, "a b"; inZoneA(w) },
			want:  specInvalid,
		},
		"refuses more tags than AWS allows": {
			given: func(w *world) {
				for i := range 40 {
					w.cluster.Labels[fmt.Sprint(costLabel, i)] = "1"
				}
				inZoneA(w)
			},
			want: specInvalid,
		},
		"leaves another installation's stack alone": {given: func(w *world) { w.seedStack("other", nil) }, want: needsPerson("StackNotOurs", otherInstallation)},

		"a new tag updates the stack": {given: func(w *world) { builtInZoneA(w); w.setCost("1") }, want: updating},
		"a new zone updates the stack, and no subnet moves": {
			given: func(w *world) { w.build(); w.as("subnet", w.site.Subnet()); w.addNodePool(w.tenant, "b") },
			want:  updating,
			then: func(w *world) {
				w.finish()
				equal(w.t, outcome{}, w.create())
				equal(w.t, w.aliases[0], w.site.Subnet())
				equal(w.t, true, w.site.TCCP().Resources["PublicSubnetEuCentral1b"] != "")
			},
		},
		"corrects a wrong VPC id": {
			given: func(w *world) { builtInZoneA(w); w.cluster.Status.Provider.Network.VPCID = "vpc-stale" },
			then:  func(w *world) { equal(w.t, w.site.TCCP().Resources["VPC"], w.cluster.Status.Provider.Network.VPCID) },
		},
		"restores lifted protection": {
			given: func(w *world) {
				builtInZoneA(w)
				_, err := cloudformation.New(awssim.Connect(w.aws.URL("person"), fixture.Region)).UpdateTerminationProtection(
					&cloudformation.UpdateTerminationProtectionInput{StackName: new(stackName), EnableTerminationProtection: new(false)})
				must(w.t, err)
			},
			want: outcome{Writes: list("UpdateTerminationProtection")},
			then: func(w *world) { equal(w.t, true, w.site.TCCP().Protected) },
		},
		"does not move the subnets": {given: func(w *world) { builtInZoneA(w); w.cluster.Status.Provider.Network.CIDR = "10.7.0.0/24" }, want: needsPerson("CFUpdateUnsafe")},
		"does not replace the hosted zones": {
			given: func(w *world) {
				w.settings.TCCP.Route53 = true
				builtInZoneA(w)
				w.cluster.Spec.Cluster.DNS.Domain = "example.org"
			},
			want: needsPerson("CFUpdateUnsafe", "ApiRecordSet: is in another domain"),
		},
		"does not strip aws-operator's stack": {
			given: func(w *world) {
				w.seedStack(fixture.Installation, nil)
				inZoneA(w)
				w.as("missing", "not in holdfast's template")
			},
			want: needsPerson("CFUpdateUnsafe",
				"AWSCNISubnetEuCentral1a: missing", "MasterAllowPodsCNIIngressRule: missing", "PodsIngressRuleFromMAsters: missing",
				"VPCCIDRBlockAWSCNI: missing", "VPCPeeringConnection: missing", "VPCPeeringRouteEuCentral1a: missing").after("CreateTags"),
		},

		"a create whose reply was lost is not applied twice": {
			given: func(w *world) {
				inZoneA(w)
				w.site.HideNextStack(1)
				w.inject(creates, sim.Fault{Effect: sim.LoseReply, Times: 1})
				equal(w.t, "AWSUnreachable", w.create().Code)
				equal(w.t, outcome{Code: "StackUnseen", Writes: list("CreateStack")}, w.create())
			},
			want: running,
			then: func(w *world) { equal(w.t, 1, len(w.aws.Log().Calls(creates, sim.Applied))) },
		},
		"a refused create leaves no sign of a stack": {
			given: func(w *world) { inZoneA(w); w.inject(creates, forbidden) },
			want:  outcome{Code: "AWSAccessDenied", NeedsPerson: true, Writes: list("CreateStack")},
			then:  func(w *world) { equal(w.t, "", w.last.Record["createSent"]) },
		},
		"does not rebuild a stack that AWS briefly fails to find": {given: func(w *world) { builtInZoneA(w); w.hideStack() }, want: outcome{Code: "StackUnseen"}},
		"a settled cluster stays so while the account is busy":    {given: func(w *world) { builtInZoneA(w); w.occupy(places) }},
		"a wait keeps its reason while the account is busy":       {given: func(w *world) { inZoneA(w); w.create(); w.occupy(places) }, want: running},
		"a new cluster says that the account is busy":             {given: func(w *world) { inZoneA(w); w.occupy(places) }, want: outcome{Code: "AWSAccountBusy"}},

		"a failed creation is tried three times, and again when asked": {
			given: func(w *world) {
				inZoneA(w)
				equal(w.t, list("CreateStack", "DeleteStack", "CreateStack", "DeleteStack", "CreateStack"), w.failThrice(w.site.FailNextCreate))
				equal(w.t, true, w.last.Hold.NeedsPerson)
				equal(w.t, "Too many addresses", w.last.Hold.Blockers[0].Detail)
				w.cluster.Annotations["holdfast.dev/tccp.retry"] = "1"
				w.save()
			},
			want: outcome{Code: "CFInProgress", Blockers: list(stackName), Writes: deleteSent.Writes},
		},
		"a failed update is tried three times, and again when the cluster changes": {
			given: func(w *world) {
				builtInZoneA(w)
				w.setCost("1")
				equal(w.t, slices.Repeat(updating.Writes, 3), w.failThrice(w.site.FailNextUpdate))
				equal(w.t, "CFUpdateFailed", w.last.Code)
				w.setCost("2")
			},
			want: updating,
		},
		"a change after one that failed and was undone gets all three attempts": {given: func(w *world) {
			builtInZoneA(w)
			for _, cost := range list("1", "2") {
				equal(w.t, outcome{}, w.create())
				w.setCost(cost)
				equal(w.t, slices.Repeat(updating.Writes, 3), w.failThrice(w.site.FailNextUpdate))
				w.setCost("")
			}
		}},
	})
}

func TestStackDelete(t *testing.T) {
	const inUse = "Export vpc cannot be deleted as it is in use"
	unseenAfter := func(wait time.Duration) func(*world) {
		return func(w *world) {
			inZoneA(w)
			w.inject(creates, sim.Fault{Effect: sim.LoseRequest})
			w.create()
			w.runner.Clock.Step(time.Hour) // the grace starts at the first "not found"
			equal(w.t, "StackUnseen", w.delete().Code)
			w.runner.Clock.Step(wait)
		}
	}
	testDelete(t, stackStep, map[string]behaviour{
		"deletes by id, and holds": {given: (*world).build, plan: deletesStack, want: deleteSent, then: func(w *world) {
			equal(w.t, w.site.TCCP().ID, w.aws.Log().Calls(sim.Action("cloudformation:DeleteStack"))[0].Target)
		}},
		"waits for the deletion":          {given: func(w *world) { w.build(); w.delete() }, plan: deletesStack, want: deleting},
		"keeps waiting in a busy account": {given: func(w *world) { w.build(); w.delete(); w.occupy(places) }, plan: deletesStack, want: deleting},
		"finishes when the stack is seen gone": {
			given: func(w *world) { w.build(); w.delete(); w.finish() },
			then:  func(w *world) { equal(w.t, nil, w.site.Remaining()) },
		},
		"finishes if nothing was built":    {},
		"finds the stack without a record": {given: func(w *world) { w.build(); w.record = nil }, plan: deletesStack, want: deleteSent},
		"marks and deletes aws-operator's stack": {
			given: func(w *world) { managed(w); w.seedStack(fixture.Installation, nil) },
			plan:  deletesStack, want: deleteSent.after("CreateTags", "UpdateTerminationProtection", "DeleteStack"),
		},

		"keeps a stack that only has the name": {given: func(w *world) { w.seedStack("other", nil) }, plan: plan{Keeps: list(otherInstallation)}},
		"holds if the recorded stack has another's tags": {
			given: func(w *world) { w.seedStack("other", nil); w.record = map[string]string{"stack": w.site.TCCP().ID} },
			plan:  plan{Blockers: list(otherInstallation)}, want: needsPerson("StackNotOurs", otherInstallation),
		},
		"holds if another's stack might be the one that aws-operator built": {
			given: func(w *world) { w.seedStack("other", nil); w.cluster.Status.Provider.Network.VPCID = "vpc-earlier" },
			plan:  plan{Blockers: list(otherInstallation)}, want: needsPerson("StackNotOurs", otherInstallation),
		},

		"one answer of not found is not absence": {
			given: func(w *world) { w.build(); w.hideStack() },
			plan:  plan{Deletes: list(stackName), Unknown: true}, want: outcome{Code: "StackUnseen"},
		},
		"nor is it after 59 poll intervals": {given: unseenAfter(59 * time.Second), plan: plan{Unknown: true}, want: outcome{Code: "StackUnseen"}},
		"after 60 it is":                    {given: unseenAfter(60 * time.Second)},
		"something else that does not exist is not the stack": {
			given: func(w *world) { w.build(); w.inject(describes, invalid("Role cfn does not exist")) },
			plan:  plan{Deletes: list(stackName), Unknown: true}, want: needsPerson("AWSCallFailed"),
		},
		"a 403 is not absence": {
			given: func(w *world) { w.build(); w.inject(describes, forbidden) },
			plan:  plan{Deletes: list(stackName), Unknown: true}, want: needsPerson("AWSAccessDenied"),
		},
		"a deletion that CloudFormation takes back says why, and is tried again": {
			given: func(w *world) { w.build(); w.delete(); w.force("CREATE_COMPLETE", inUse) },
			plan:  deletesStack, want: needsPerson("CFDeleteFailed", stackName+": "+inUse),
			then: func(w *world) {
				w.runner.Clock.Step(5 * time.Second)
				equal(w.t, list("DeleteStack"), w.delete().Writes)
			},
		},
	})
}

func TestAFailedDeletionNamesItsCauseAndIsRetriedWithBackoff(t *testing.T) {
	w := newWorld(t, stackStep)
	w.build()
	subnet := w.as("subnet", w.site.Subnet())
	foreign := w.as("eni", w.site.AddInterface(awssim.Interface{Subnet: subnet, Description: "a database"}))
	w.delete()
	for _, seconds := range []time.Duration{5, 10, 20, 40, 80, 160, 160} {
		w.finish()
		got := w.delete()
		equal(t, needsPerson("CFDeleteFailed", w.plan().Blockers...), got)
		equal(t, true, slices.Contains(got.Blockers, "eni: in subnet: a database"))
		w.runner.Clock.Step(seconds*time.Second - time.Millisecond)
		equal(t, nil, w.delete().Writes)
		w.runner.Clock.Step(time.Millisecond)
		equal(t, list("DeleteStack"), w.delete().Writes)
	}
	equal(t, true, w.site.Remove(foreign))
	w.finish()
	equal(t, outcome{}, w.delete())
}

func TestEveryStackStatusIsHandledBothWays(t *testing.T) {
	// living is the outcome for a cluster with a new tag, and deleted that of a teardown.
	byStatus := map[string]struct{ living, deleted outcome }{
		"CREATE_COMPLETE":          {updating, deleteSent},
		"UPDATE_COMPLETE":          {updating, deleteSent},
		"IMPORT_COMPLETE":          {updating, deleteSent},
		"UPDATE_ROLLBACK_COMPLETE": {outcome{Code: "CFUpdateFailed"}, deleteSent},
		"IMPORT_ROLLBACK_COMPLETE": {outcome{Code: "CFUpdateFailed"}, deleteSent},
		"ROLLBACK_COMPLETE":        {outcome{Code: "CFCreateFailed"}, deleteSent},
		"DELETE_COMPLETE":          {building, outcome{}},
		"CREATE_FAILED":            {needsPerson("CFCreateFailed"), deleteSent},
		"ROLLBACK_FAILED":          {needsPerson("CFRollbackFailed"), deleteSent},
		"UPDATE_FAILED":            {needsPerson("CFUpdateFailed"), deleteSent},
		"UPDATE_ROLLBACK_FAILED":   {needsPerson("CFUpdateRollbackFailed"), deleteSent},
		"IMPORT_ROLLBACK_FAILED":   {needsPerson("CFUpdateRollbackFailed"), deleteSent},
		"REVIEW_IN_PROGRESS":       {needsPerson("CFInReview"), deleteSent},
		"DELETE_FAILED":            {needsPerson("CFDeleteFailed"), needsPerson("CFDeleteFailed")},
		"DELETE_IN_PROGRESS":       {running, deleting},

		"CREATE_IN_PROGRESS":                           {running, running},
		"ROLLBACK_IN_PROGRESS":                         {running, running},
		"UPDATE_IN_PROGRESS":                           {running, running},
		"UPDATE_COMPLETE_CLEANUP_IN_PROGRESS":          {running, running},
		"UPDATE_ROLLBACK_IN_PROGRESS":                  {running, running},
		"UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS": {running, running},
		"IMPORT_IN_PROGRESS":                           {running, running},
		"IMPORT_ROLLBACK_IN_PROGRESS":                  {running, running},
	}
	equal(t, slices.Sorted(slices.Values(cloudformation.StackStatus_Values())), slices.Sorted(maps.Keys(byStatus)))
	for status, want := range byStatus {
		for way, pass := range map[string]func(*world){
			"living": func(w *world) { w.setCost("1"); equal(w.t, want.living, w.create()) },
			"deleted": func(w *world) {
				got := w.delete()
				if status == "DELETE_FAILED" {
					got.Blockers = nil // the stack's own interfaces, as no deletion really ran
				}
				equal(w.t, want.deleted, got)
			},
		} {
			t.Run(status+"/"+way, func(t *testing.T) {
				w := newWorld(t, stackStep)
				builtInZoneA(w)
				w.force(status, "")
				pass(w)
			})
		}
	}
}
