package awssim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go/aws"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/elb"
	"github.com/aws/aws-sdk-go/service/iam"
	"github.com/aws/aws-sdk-go/service/route53"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

// installation is a tenant account with one cluster, and its management account.
type installation struct {
	*fixture
	management *fixture
	seeded     awssim.Management
	built      awssim.UpstreamCluster
}

var upstreamCluster = awssim.Cluster{ID: "a1b2c", Installation: "harbor"}

func install(t *testing.T, config awssim.Config) installation {
	f := start(t, config)
	m := &fixture{Region: f.sim.Region(awssim.HomeAccount, region), t: t, sim: f.sim, session: awssim.Connect(f.sim.URL("test"), region)}
	m.cfn, m.ec2 = cfn.New(m.session), ec2.New(m.session)
	seeded := m.SeedManagement("harbor", "example.com")
	return installation{f, m, seeded, must(f.SeedUpstream(awssim.Upstream{Cluster: upstreamCluster, Management: seeded, Zones: "ab", PublicAllowList: []string{"192.0.2.0/24"}}))}
}

func (f *fixture) forceDelete(id string) awssim.Stack {
	must(f.cfn.UpdateTerminationProtection(&cfn.UpdateTerminationProtectionInput{StackName: &id, EnableTerminationProtection: new(false)}))
	return f.deleted(id)
}

// outcome waits for a stack, and returns its status and the reason of any resource that failed.
func (f *fixture) outcome(name string) string {
	outcome := f.settled(name).Status
	for _, e := range must(f.cfn.DescribeStackEvents(&cfn.DescribeStackEventsInput{StackName: &name})).StackEvents {
		if strings.HasSuffix(*e.ResourceStatus, "FAILED") {
			outcome += " " + *e.ResourceStatusReason
		}
	}
	return outcome
}

func (f *fixture) created(name, body string) string {
	must(f.cfn.CreateStack(&cfn.CreateStackInput{StackName: &name, TemplateBody: &body, Capabilities: []*string{new("CAPABILITY_NAMED_IAM")}}))
	return f.outcome(name)
}

func TestLookupsFindWhatUpstreamBuilt(t *testing.T) {
	f := install(t, awssim.Config{})
	m, ids := f.management, f.built.TCCP.Resources
	addresses := must(m.ec2.DescribeAddresses(&ec2.DescribeAddressesInput{Filters: filter("tag:giantswarm.io/installation", "harbor")})).Addresses
	equal(t, f.seeded.Addresses, []string{*addresses[0].PublicIp, *addresses[1].PublicIp})
	zones := must(route53.New(m.session).ListHostedZonesByName(&route53.ListHostedZonesByNameInput{DNSName: new("example.com.")})).HostedZones
	equal(t, []bool{false, true}, []bool{*zones[0].Config.PrivateZone, *zones[1].Config.PrivateZone})
	equal(t, true, m.Exists(f.seeded.PublicZone+"/a1b2c.k8s.example.com./NS"))
	getRole := &iam.GetRoleInput{RoleName: new("a1b2c-vpc-peer-access")}
	equal(t, f.built.TCCPI.Resources["PeerRole"], *must(iam.New(m.session).GetRole(getRole)).Role.Arn)
	equal(t, "NoSuchEntity", code(iam.New(f.session).GetRole(getRole)))

	peering := must(f.ec2.DescribeVpcPeeringConnections(&ec2.DescribeVpcPeeringConnectionsInput{Filters: filter("tag:giantswarm.io/stack", "tccp")})).VpcPeeringConnections[0]
	equal(t, []string{ids["VPC"], awssim.HomeAccount}, []string{*peering.RequesterVpcInfo.VpcId, *peering.AccepterVpcInfo.OwnerId})
	equal(t, peering.RequesterVpcInfo, must(m.ec2.DescribeVpcPeeringConnections(nil)).VpcPeeringConnections[0].RequesterVpcInfo)
	equal(t, "10.2.0.0/16", *must(f.ec2.DescribeVpcs(nil)).Vpcs[0].CidrBlockAssociationSet[1].CidrBlock)
	nat := must(f.ec2.DescribeNatGateways(&ec2.DescribeNatGatewaysInput{Filter: filter("tag:giantswarm.io/availability-zone", region+"b")})).NatGateways[0]
	contains(t, *nat.NatGatewayAddresses[0].PublicIp+"/32", must(f.ec2.DescribeSecurityGroups(&ec2.DescribeSecurityGroupsInput{Filters: filter("tag:Name", "a1b2c-master")})).String())

	master := f.AddMaster("a1b2c", ids["PrivateSubnetEuCentral1a"])
	running := &ec2.DescribeInstancesInput{Filters: filter("instance-state-name", "running")}
	health := func() string {
		return *must(elb.New(f.session).DescribeInstanceHealth(&elb.DescribeInstanceHealthInput{LoadBalancerName: new("a1b2c-api")})).InstanceStates[0].State
	}
	equal(t, "10.1.0.36 InService", *must(f.ec2.DescribeInstances(running)).Reservations[0].Instances[0].PrivateIpAddress+" "+health())
	f.SetInstanceState(master, "stopped")
	equal(t, "0 OutOfService", fmt.Sprint(len(must(f.ec2.DescribeInstances(running)).Reservations), " ", health()))
}

func TestUpstreamsStacksGoAndLeaveOnlyTheKeyAndBuckets(t *testing.T) {
	f := install(t, awssim.Config{})
	m := f.management
	pool, routes, err := f.SeedNodePoolNetwork(upstreamCluster, f.seeded, "web", "10.1.1.0/24")
	equal(t, nil, err)
	balancer := f.AddControllerBalancer("a1b2c", f.built.TCCP.Outputs["VPCID"], pool.Resources["Subnet"])
	awsCNI, cilium := f.AddCNIInterfaces("a1b2c", f.built.TCCP.Resources["AWSCNISubnetEuCentral1a"], pool.Resources["SecurityGroup"])
	contains(t, "[SecurityGroup, Subnet]", f.forceDelete(pool.ID).Reason)
	for _, id := range []string{balancer.LoadBalancer, balancer.TargetGroup, balancer.Frontend, balancer.Backend, awsCNI, cilium} {
		f.Remove(id)
	}
	equal(t, "DELETE_COMPLETE DELETE_COMPLETE", f.deleted(pool.ID).Status+" "+f.forceDelete(f.built.TCCP.ID).Status)
	equal(t, "blackhole", *must(m.ec2.DescribeRouteTables(&ec2.DescribeRouteTablesInput{Filters: filter("tag:Name", "harbor_private_0")})).RouteTables[0].Routes[1].State)
	for _, s := range []awssim.Stack{routes, f.built.TCCPF, f.built.TCCPI} {
		equal(t, "DELETE_COMPLETE", m.forceDelete(s.ID).Status)
	}
	var left []string
	for _, item := range f.sim.Remaining(account) {
		left = append(left, item.ID)
	}
	equal(t, []string{f.built.Key, f.built.Bucket, f.built.LogBucket}, left)
	for _, item := range f.sim.Remaining(awssim.HomeAccount) {
		equal(t, false, item.StackID != "" || item.Kind == awssim.KindPeering)
	}
}

func TestAPeeringNeedsTheRoleAndRoom(t *testing.T) {
	const peered = `Resources:
  VPC: {Type: "AWS::EC2::VPC", Properties: {CidrBlock: 10.5.0.0/24}}
  Peering: {Type: "AWS::EC2::VPCPeeringConnection", Properties: {VpcId: {Ref: VPC}, PeerVpcId: %s, PeerOwnerId: "000000000000", PeerRoleArn: "%s"}}
  Block: {Type: "AWS::EC2::VPCCidrBlock", DependsOn: Peering, Properties: {VpcId: {Ref: VPC}, CidrBlock: 10.6.0.0/16}}`
	f := install(t, awssim.Config{})
	peerRole := f.built.TCCPI.Resources["PeerRole"]
	body := fmt.Sprintf(peered, f.seeded.VPC, peerRole)
	for name, tc := range map[string]struct{ from, to, want string }{
		"sound":             {want: "CREATE_COMPLETE"},
		"no-role":           {peerRole, "", "cannot accept peering"},
		"missing-role":      {"a1b2c", "other", "sts:AssumeRole"},
		"overlap":           {"10.5.0.0/24", "10.0.5.0/24", "the ranges overlap"},
		"overlapping-block": {"10.6.0.0/16", "10.0.0.0/20", "CidrConflict"},
		"restricted-block":  {"10.6.0.0/16", "192.168.0.0/16", "restricted"},
		"wrong-account":     {`Id: "000000000000"`, `Id: "333333333333"`, "has no vpc"},
	} {
		contains(t, tc.want, f.created(name, strings.Replace(body, tc.from, tc.to, 1)))
	}
	stranger := &fixture{Region: f.sim.Region("222222222222", region), t: t, cfn: cfn.New(f.assume("arn:aws:iam::222222222222:role/x", region))}
	contains(t, "sts:AssumeRole", stranger.created("untrusted", body))
}

func TestManagementStacksAreRefusedAsOnAWS(t *testing.T) {
	f := install(t, awssim.Config{})
	m := f.management
	contains(t, "Requires capabilities : [CAPABILITY_NAMED_IAM]", said(m.cfn.CreateStack(&cfn.CreateStackInput{
		StackName: new("x"), TemplateBody: &f.built.TCCPI.Template, Capabilities: []*string{new("CAPABILITY_IAM")},
	})))
	contains(t, "At least one Resources member", said(m.cfn.CreateStack(&cfn.CreateStackInput{StackName: new("x"), TemplateBody: new("Resources: {}")})))
	contains(t, "EntityAlreadyExists", m.created("role", f.built.TCCPI.Template))
	contains(t, "it already exists", m.created("names", f.built.TCCPF.Template))
	must(m.cfn.UpdateStack(&cfn.UpdateStackInput{StackName: &f.built.TCCPF.ID, TemplateBody: new(strings.Replace(f.built.TCCPF.Template, "PrivateRoute0", "Moved", 1))}))
	contains(t, "RouteAlreadyExists", m.outcome(f.built.TCCPF.ID))
}

// propose returns a change set's id, and its changes as "Action Replacement" by logical id.
func (f *fixture) propose(in *cfn.CreateChangeSetInput) (id *string, changes map[string]string) {
	id, changes = must(f.cfn.CreateChangeSet(in)).Id, map[string]string{}
	for read := (&cfn.DescribeChangeSetInput{ChangeSetName: id}); ; {
		page := must(f.cfn.DescribeChangeSet(read))
		for _, c := range page.Changes {
			changes[*c.ResourceChange.LogicalResourceId] = strings.TrimSpace(*c.ResourceChange.Action + " " + aws.StringValue(c.ResourceChange.Replacement))
		}
		if read.NextToken = page.NextToken; read.NextToken == nil {
			return id, changes
		}
	}
}

func TestAChangeSetForetellsItsUpdate(t *testing.T) {
	f := install(t, awssim.Config{PageSize: 2})
	before := f.built.TCCP
	body := strings.NewReplacer("configured to the ENIConfig CRD.", "of pods", "Loopback only.", "Nowhere.", "  EtcdRecordSet:", "  Etcd:", `{Ref: HostedZone}, Name: "etcd.`, `{Ref: HostedZone}, Name: "db.`).Replace(before.Template)
	id, changes := f.propose(&cfn.CreateChangeSetInput{StackName: &before.Name, ChangeSetName: new("one"), TemplateBody: &body})
	equal(t, map[string]string{
		"AWSCNISecurityGroup": "Modify True", "PodsIngressRuleFromMAsters": "Modify True", "PodsAllowPodsCNIIngressRule": "Modify True",
		"MasterAllowPodsCNIIngressRule": "Modify True", "VPCDefaultSecurityGroupEgress": "Modify False", "EtcdRecordSet": "Remove", "Etcd": "Add",
	}, changes)
	equal(t, body, *must(f.cfn.GetTemplate(&cfn.GetTemplateInput{ChangeSetName: id})).TemplateBody)

	must(f.cfn.ExecuteChangeSet(&cfn.ExecuteChangeSetInput{ChangeSetName: id}))
	after := f.settled(before.ID)
	equal(t, "UPDATE_COMPLETE EXECUTE_COMPLETE", after.Status+" "+*must(f.cfn.DescribeChangeSet(&cfn.DescribeChangeSetInput{ChangeSetName: id})).ExecutionStatus)
	for logicalID, old := range before.Resources {
		equal(t, changes[logicalID] == "Modify True" || changes[logicalID] == "Remove", !f.Exists(old))
	}
	equal(t, before.ID, f.sim.Log().Calls(sim.Destructive)[0].Target)
}

func TestChangeSetsThatCannotRun(t *testing.T) {
	f := install(t, awssim.Config{})
	name := &f.built.TCCP.Name
	execute := func(id *string) string {
		return said(f.cfn.ExecuteChangeSet(&cfn.ExecuteChangeSetInput{ChangeSetName: id}))
	}
	same := &cfn.CreateChangeSetInput{StackName: name, ChangeSetName: new("same"), UsePreviousTemplate: new(true)}
	id, _ := f.propose(same)
	contains(t, "didn't contain changes", *must(f.cfn.DescribeChangeSet(&cfn.DescribeChangeSetInput{ChangeSetName: id})).StatusReason)
	contains(t, "[FAILED]", execute(id))
	equal(t, "AlreadyExistsException", code(f.cfn.CreateChangeSet(same)))
	must(f.cfn.DeleteChangeSet(&cfn.DeleteChangeSetInput{StackName: name, ChangeSetName: new("same")}))
	equal(t, "ChangeSetNotFound", code(f.cfn.DescribeChangeSet(&cfn.DescribeChangeSetInput{ChangeSetName: id})))

	equal(t, nil, f.TagStack(*name, awssim.Tags{"cost-centre": "7"}))
	id, changes := f.propose(same.SetTags([]*cfn.Tag{{Key: new("only"), Value: new("this")}}))
	equal(t, []string{"Modify False", "Modify Conditional"}, []string{changes["VPC"], changes["NATGatewayEuCentral1a"]})
	must(f.cfn.UpdateStack(&cfn.UpdateStackInput{StackName: name, UsePreviousTemplate: new(true), Tags: same.Tags}))
	after := f.settled(*name)
	equal(t, awssim.Tags{"only": "this"}, after.Tags)
	equal(t, f.built.TCCP.Resources, after.Resources)
	contains(t, "[OBSOLETE]", execute(id))
}

func TestAChangeSetCreatesAStack(t *testing.T) {
	f := start(t, awssim.Config{})
	id, changes := f.propose(&cfn.CreateChangeSetInput{StackName: new("net"), ChangeSetName: new("first"), ChangeSetType: new("CREATE"), TemplateBody: new(network)})
	equal(t, "Add", changes["VPC"])
	must(f.cfn.ExecuteChangeSet(&cfn.ExecuteChangeSetInput{ChangeSetName: id}))
	equal(t, "CREATE_COMPLETE", f.outcome("net"))
}
