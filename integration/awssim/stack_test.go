package awssim_test

import (
	"strings"
	"testing"

	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"

	"github.com/holdfast-operator/holdfast/integration/awssim"
)

func TestATagFromOutsideSurvivesAnUpdateUnlessTheStackHasItsKey(t *testing.T) {
	f := start(t, awssim.Config{})
	stack := must(f.SeedStack("net", network, awssim.Tags{"managed": "stack"}, false))
	vpc := stack.Resources["VPC"]
	tag := func(id, key string) string {
		return code(f.ec2.CreateTags(&ec2.CreateTagsInput{Resources: []*string{&id}, Tags: []*ec2.Tag{{Key: &key, Value: new("outside")}}}))
	}
	equal(t, []string{"ok", "ok", "InvalidParameterValue", "InvalidVpcID.NotFound"}, []string{tag(vpc, "managed"), tag(vpc, "own"), tag(vpc, "aws:own"), tag("vpc-0", "own")})
	equal(t, "outside", f.Tags(vpc)["managed"])

	must(f.cfn.UpdateStack(&cfn.UpdateStackInput{StackName: &stack.ID, TemplateBody: new(network), Tags: []*cfn.Tag{{Key: new("managed"), Value: new("updated")}}}))
	f.settled(stack.ID)
	equal(t, []string{"updated", "outside"}, []string{f.Tags(vpc)["managed"], f.Tags(vpc)["own"]})
}

func TestEachStatusAllowsWhatCloudFormationAllows(t *testing.T) {
	const refused, busy = "can not be updated", "cannot be deleted while in status"
	table := map[string]struct{ update, delete string }{
		"CREATE_COMPLETE UPDATE_COMPLETE IMPORT_COMPLETE UPDATE_ROLLBACK_COMPLETE IMPORT_ROLLBACK_COMPLETE":                  {"ok", "ok"},
		"CREATE_IN_PROGRESS ROLLBACK_COMPLETE ROLLBACK_FAILED UPDATE_ROLLBACK_FAILED IMPORT_ROLLBACK_FAILED":                 {refused, "ok"},
		"REVIEW_IN_PROGRESS DELETE_IN_PROGRESS DELETE_FAILED":                                                                {refused, "ok"},
		"ROLLBACK_IN_PROGRESS UPDATE_IN_PROGRESS UPDATE_ROLLBACK_IN_PROGRESS IMPORT_IN_PROGRESS IMPORT_ROLLBACK_IN_PROGRESS": {refused, busy},
		"UPDATE_COMPLETE_CLEANUP_IN_PROGRESS UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS":                                   {refused, busy},
		"CREATE_FAILED UPDATE_FAILED": {"non-terminal", "ok"},
		"DELETE_COMPLETE":             {"Stack [net] does not exist", "ok"},
	}
	covered := 0
	for statuses, want := range table {
		for status := range strings.FieldsSeq(statuses) {
			covered++
			t.Run(status, func(t *testing.T) {
				f := start(t, awssim.Config{})
				id := f.seed().ID
				f.Freeze()
				equal(t, nil, f.ForceStatus(id, status, ""))
				equal(t, status, *must(f.cfn.DescribeStacks(&cfn.DescribeStacksInput{StackName: &id})).Stacks[0].StackStatus)
				protect := code(f.cfn.UpdateTerminationProtection(&cfn.UpdateTerminationProtectionInput{StackName: &id, EnableTerminationProtection: new(false)}))
				equal(t, status != "DELETE_IN_PROGRESS" && status != "DELETE_COMPLETE", protect == "ok")
				contains(t, want.update, said(f.cfn.UpdateStack(&cfn.UpdateStackInput{StackName: new("net"), TemplateBody: new(withVolume)})))
				if want.update == "ok" {
					equal(t, nil, f.ForceStatus(id, status, ""))
				}
				contains(t, want.delete, said(f.cfn.DeleteStack(&cfn.DeleteStackInput{StackName: &id})))
			})
		}
	}
	equal(t, len(cfn.StackStatus_Values()), covered)
}

func TestAProtectedStackGoesOnlyOnceUnprotected(t *testing.T) {
	f := start(t, awssim.Config{})
	create := &cfn.CreateStackInput{
		StackName: new("net"), TemplateBody: new(network), EnableTerminationProtection: new(true),
		ClientRequestToken: new("one"), Tags: []*cfn.Tag{{Key: new("team"), Value: new("<a&b>")}},
	}
	id := *must(f.cfn.CreateStack(create)).StackId
	s := f.settled(id)
	equal(t, "eu-central-1/10.1.0.0/24", s.Outputs["Where"])
	equal(t, 3, strings.Count(s.Outputs["Servers"], ","))
	vpcs := must(f.ec2.DescribeVpcs(&ec2.DescribeVpcsInput{Filters: append(filter("tag:team", "<a&b>"), filter("tag:aws:cloudformation:stack-id", id)...)}))
	equal(t, s.Outputs["VPCID"], *vpcs.Vpcs[0].VpcId)
	equal(t, network, *must(f.cfn.GetTemplate(&cfn.GetTemplateInput{StackName: &id})).TemplateBody)

	equal(t, id, *must(f.cfn.CreateStack(create)).StackId)
	equal(t, "AlreadyExistsException", code(f.cfn.CreateStack(create.SetClientRequestToken("two"))))
	equal(t, "TokenAlreadyExistsException", code(f.cfn.DeleteStack(&cfn.DeleteStackInput{StackName: &id, ClientRequestToken: new("one")})))
	contains(t, "TerminationProtection is enabled", said(f.cfn.DeleteStack(&cfn.DeleteStackInput{StackName: &id})))

	must(f.cfn.UpdateTerminationProtection(&cfn.UpdateTerminationProtectionInput{StackName: &id, EnableTerminationProtection: new(false)}))
	release := f.Freeze()
	must(f.cfn.DeleteStack(&cfn.DeleteStackInput{StackName: &id}))
	equal(t, "DELETE_IN_PROGRESS", *must(f.cfn.DescribeStacks(&cfn.DescribeStacksInput{})).Stacks[0].StackStatus)
	release()
	equal(t, "DELETE_COMPLETE", f.settled(id).Status)
	contains(t, "Stack with id net does not exist", said(f.cfn.DescribeStacks(&cfn.DescribeStacksInput{StackName: new("net")})))
	equal(t, nil, f.Inventory())
}

func TestBadTemplatesAreRefusedOrRolledBack(t *testing.T) {
	for name, tc := range map[string]struct{ from, to, refused, event string }{
		"a dangling reference":  {from: "{Ref: Zone}", to: "{Ref: Nothing}", refused: "Unresolved resource dependencies [Nothing]"},
		"an unknown type":       {from: "EC2::Subnet", to: "EC2::Net", refused: "Unrecognized resource types"},
		"a cycle":               {from: "CidrBlock: 10.1.0.0/24", to: "CidrBlock: {Ref: Subnet}", refused: "Circular"},
		"too long a body":       {from: "Outputs:", to: strings.Repeat("#", 51200) + "\nOutputs:", refused: "51200"},
		"a subnet outside":      {from: "10.1.0.0/27", to: "10.9.0.0/27", event: "InvalidSubnet.Range"},
		"another region's zone": {from: "eu-central-1a", to: "us-east-1a", event: "availabilityZone"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, awssim.Config{})
			out, err := f.cfn.CreateStack(&cfn.CreateStackInput{StackName: new("net"), TemplateBody: new(strings.Replace(network, tc.from, tc.to, 1))})
			if tc.refused != "" {
				contains(t, tc.refused, said(out, err))
				return
			}
			equal(t, "ROLLBACK_COMPLETE", f.settled("net").Status)
			contains(t, tc.event, must(f.cfn.DescribeStackEvents(&cfn.DescribeStackEventsInput{StackName: out.StackId})).String())
			equal(t, 1, len(f.Inventory()))
		})
	}
}

func TestAnUpdateAddsDropsAndRollsBack(t *testing.T) {
	f := start(t, awssim.Config{})
	before, inventory := f.seed(), f.Inventory()
	update := func(body string) string {
		return said(f.cfn.UpdateStack(&cfn.UpdateStackInput{StackName: &before.ID, TemplateBody: &body}))
	}
	contains(t, "No updates are to be performed", update(network))

	f.FailNextUpdate("no capacity")
	equal(t, "ok", update(withVolume))
	equal(t, "UPDATE_ROLLBACK_COMPLETE", f.settled("net").Status)
	equal(t, inventory, f.Inventory())

	equal(t, "ok", update(withVolume))
	equal(t, true, f.Exists(f.settled("net").Resources["Volume"]))
	equal(t, "ok", update(network))
	equal(t, before.Resources, f.settled("net").Resources)
	equal(t, inventory, f.Inventory())
	calls := f.sim.Log().Calls()
	equal(t, []bool{false, true}, []bool{calls[len(calls)-2].Destructive, calls[len(calls)-1].Destructive})
}

func TestANewStackCanBeHiddenAndFail(t *testing.T) {
	f := start(t, awssim.Config{})
	f.HideNextStack(1)
	f.FailNextCreate("no capacity")
	must(f.cfn.CreateStack(&cfn.CreateStackInput{StackName: new("net"), TemplateBody: new(`{"Resources": {"G": {"Type": "AWS::EC2::InternetGateway"}}}`)}))
	equal(t, "ROLLBACK_COMPLETE", f.settled("net").Status)
	read := &cfn.DescribeStackResourcesInput{StackName: new("net")}
	equal(t, []string{"ValidationError", "ok"}, []string{code(f.cfn.DescribeStackResources(read)), code(f.cfn.DescribeStackResources(read))})
}

func TestALeftoverFailsTheDeletionUntilItIsGone(t *testing.T) {
	for name, tc := range map[string]struct {
		leave  func(f *fixture, ids map[string]string) string
		failed string
	}{
		"an interface": {func(f *fixture, ids map[string]string) string {
			return f.AddInterface(awssim.Interface{Subnet: ids["Subnet"]})
		}, "Subnet"},
		"a load balancer": {func(f *fixture, ids map[string]string) string {
			return f.AddLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: []string{ids["Subnet"]}})
		}, "Subnet"},
		"a group":  {func(f *fixture, ids map[string]string) string { return f.AddSecurityGroup(ids["VPC"], "web", nil) }, "VPC"},
		"a subnet": {func(f *fixture, ids map[string]string) string { return f.AddSubnet(ids["VPC"], "10.1.0.64/27", nil) }, "VPC"},
		"a peering": {func(f *fixture, ids map[string]string) string {
			return f.AddPeering("vpc-far", ids["VPC"], "active", nil)
		}, "VPC"},
		"a record": {func(f *fixture, ids map[string]string) string {
			return f.AddRecord(ids["Zone"], "x.a.example", "A", "192.0.2.1")
		}, "Zone"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, awssim.Config{})
			s := f.seed()
			leftover := tc.leave(f, s.Resources)
			failed := f.deleted(s.ID)
			equal(t, "DELETE_FAILED The following resource(s) failed to delete: ["+tc.failed+"]. ", failed.Status+" "+failed.Reason)
			contains(t, "Error Code", must(f.cfn.ListStackResources(&cfn.ListStackResourcesInput{StackName: &s.ID})).String())
			equal(t, []bool{true, true}, []bool{f.Exists(s.Resources[tc.failed]), f.Remove(leftover)})
			equal(t, "DELETE_COMPLETE", f.deleted(s.ID).Status)
			equal(t, nil, f.Inventory())
		})
	}
}

func TestANodePoolBlocksALegacyControlPlane(t *testing.T) {
	f := start(t, awssim.Config{})
	cluster := awssim.Cluster{ID: "a1b2c", Installation: "test"}
	s := must(f.SeedLegacyControlPlane(cluster))
	pool := must(f.SeedNodePool(cluster, "p1", s.Outputs["VPCID"]))
	must(f.cfn.UpdateTerminationProtection(&cfn.UpdateTerminationProtectionInput{StackName: &s.ID, EnableTerminationProtection: new(false)}))
	contains(t, "[VPC]", f.deleted(s.ID).Reason)
	equal(t, nil, f.RemoveStack(pool.Name))
	equal(t, "DELETE_COMPLETE", f.deleted(s.ID).Status)
	equal(t, nil, f.Inventory())
}
