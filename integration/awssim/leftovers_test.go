package awssim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/elb"
	"github.com/aws/aws-sdk-go/service/elbv2"
	"github.com/aws/aws-sdk-go/service/route53"

	"github.com/holdfast-operator/holdfast/integration/awssim"
)

func filter(name string, values ...string) []*ec2.Filter {
	return []*ec2.Filter{{Name: &name, Values: aws.StringSlice(values)}}
}

func TestFiltersKnowWildcardsAndEscapes(t *testing.T) {
	f := start(t, awssim.Config{})
	for _, value := range []string{"a*", "ab", "b"} {
		f.AddVolume("", awssim.Tags{"k": value})
	}
	count := func(filters []*ec2.Filter) int {
		return len(must(f.ec2.DescribeVolumes(&ec2.DescribeVolumesInput{Filters: filters})).Volumes)
	}
	equal(t, []int{2, 1, 2, 3, 0}, []int{
		count(filter("tag:k", "a*")), count(filter("tag:k", `a\*`)), count(filter("tag:k", "b", "ab")), count(filter("tag-key", "k")), count(filter("status", "in-use")),
	})
	equal(t, "InvalidParameterValue", code(f.ec2.DescribeVolumes(&ec2.DescribeVolumesInput{Filters: filter("vpc-id", "x")})))
	equal(t, 0, len(f.sim.Violations()))
	equal(t, []int{3, 0}, []int{count(filter("tag:k")), count(filter("tag:k", ""))})
	equal(t, 2, len(f.sim.Violations()))
}

func TestWhatIsInUseCannotBeDeleted(t *testing.T) {
	f := start(t, awssim.Config{InterfaceLinger: time.Hour})
	ids, balancers := f.seed().Resources, elbv2.New(f.session)
	a, b := f.AddSecurityGroup(ids["VPC"], "a", nil), f.AddSecurityGroup(ids["VPC"], "b", nil)
	f.AddIngress(a, b)
	f.AddIngress(b, a)
	naming := must(f.ec2.DescribeSecurityGroups(&ec2.DescribeSecurityGroupsInput{Filters: filter("ip-permission.group-id", b)})).SecurityGroups[0]
	volume := f.AddVolume(f.AddInstance("", nil), nil)
	eni := f.AddInterface(awssim.Interface{Subnet: ids["Subnet"], InUse: true})
	attachment := must(f.ec2.DescribeNetworkInterfaces(&ec2.DescribeNetworkInterfacesInput{NetworkInterfaceIds: []*string{&eni}})).NetworkInterfaces[0].Attachment
	group := f.AddTargetGroup(ids["VPC"], "web", nil)
	arn := f.AddLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: []string{ids["Subnet"]}, TargetGroups: []string{group}, Protected: true})

	deleteAll := func() []string {
		return []string{
			code(f.ec2.DeleteSecurityGroup(&ec2.DeleteSecurityGroupInput{GroupId: &b})),
			code(f.ec2.DeleteVolume(&ec2.DeleteVolumeInput{VolumeId: &volume})),
			code(f.ec2.DeleteNetworkInterface(&ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &eni})),
			code(balancers.DeleteLoadBalancer(&elbv2.DeleteLoadBalancerInput{LoadBalancerArn: &arn})),
			code(balancers.DeleteTargetGroup(&elbv2.DeleteTargetGroupInput{TargetGroupArn: &group})),
		}
	}
	equal(t, []string{"DependencyViolation", "VolumeInUse", "InvalidNetworkInterface.InUse", "OperationNotPermitted", "ResourceInUse"}, deleteAll())
	must(f.ec2.RevokeSecurityGroupIngress(&ec2.RevokeSecurityGroupIngressInput{GroupId: naming.GroupId, IpPermissions: naming.IpPermissions}))
	must(f.ec2.DetachVolume(&ec2.DetachVolumeInput{VolumeId: &volume}))
	must(f.ec2.DetachNetworkInterface(&ec2.DetachNetworkInterfaceInput{AttachmentId: attachment.AttachmentId}))
	must(balancers.ModifyLoadBalancerAttributes(&elbv2.ModifyLoadBalancerAttributesInput{
		LoadBalancerArn: &arn, Attributes: []*elbv2.LoadBalancerAttribute{{Key: new("deletion_protection.enabled"), Value: new("false")}},
	}))
	equal(t, []string{"ok", "ok", "ok", "ok", "ok"}, deleteAll())
	equal(t, []string{"InvalidGroup.NotFound", "InvalidVolume.NotFound", "InvalidNetworkInterfaceID.NotFound", "ok", "ok"}, deleteAll())

	lingering := must(f.ec2.DescribeNetworkInterfaces(&ec2.DescribeNetworkInterfacesInput{Filters: filter("subnet-id", ids["Subnet"])}))
	contains(t, "ELB net/web/", lingering.String())
	for state, want := range map[string]string{"active": "ok", "rejected": "InvalidStateTransition"} {
		equal(t, want, code(f.ec2.DeleteVpcPeeringConnection(&ec2.DeleteVpcPeeringConnectionInput{VpcPeeringConnectionId: new(f.AddPeering(ids["VPC"], "vpc-far", state, nil))})))
	}
}

func TestARecordIsDeletedOnlyByAnExactMatch(t *testing.T) {
	f := start(t, awssim.Config{})
	zone, dns := f.seed().Resources["Zone"], route53.New(f.session)
	id := f.AddRecordSet(zone, &route53.ResourceRecordSet{
		Name: new("w.a.example"), Type: new("A"), TTL: new(int64(60)), SetIdentifier: new("blue"), Weight: new(int64(0)),
		ResourceRecords: []*route53.ResourceRecord{{Value: new("192.0.2.1")}},
	})
	sets := must(dns.ListResourceRecordSets(&route53.ListResourceRecordSetsInput{HostedZoneId: new("/hostedzone/" + zone)})).ResourceRecordSets
	equal(t, `\052.a.example.`, *sets[2].Name)
	remove := func(sets ...*route53.ResourceRecordSet) string {
		batch := &route53.ChangeBatch{}
		for _, set := range sets {
			batch.Changes = append(batch.Changes, &route53.Change{Action: new("DELETE"), ResourceRecordSet: set})
		}
		return code(dns.ChangeResourceRecordSets(&route53.ChangeResourceRecordSetsInput{HostedZoneId: &zone, ChangeBatch: batch}))
	}
	unweighted := *sets[3]
	unweighted.Weight = nil
	equal(t, []string{"InvalidChangeBatch", "InvalidChangeBatch", "ok"}, []string{remove(&unweighted), remove(sets[3], sets[0]), remove(sets[3])})
	equal(t, false, f.Exists(id))
	tags := must(dns.ListTagsForResources(&route53.ListTagsForResourcesInput{ResourceType: new("hostedzone"), ResourceIds: []*string{&zone}}))
	contains(t, "aws:cloudformation:stack-id", tags.String())
	equal(t, "NoSuchHostedZone", code(dns.GetHostedZone(&route53.GetHostedZoneInput{Id: new("Z0")})))
}

func TestEveryListingPages(t *testing.T) {
	f := start(t, awssim.Config{PageSize: 2})
	tags := awssim.Tags{"k": "v"}
	var zone string
	for i := range 5 {
		name := fmt.Sprint("n", i)
		f.AddVolume("", tags)
		f.AddClassicLoadBalancer(awssim.LoadBalancer{Name: name, Tags: tags})
		f.AddTargetGroup("", name, tags)
		zone = must(f.SeedStack(name, network, nil, false)).Resources["Zone"]
	}
	f.AddRecord(zone, "x.a.example", "A", "192.0.2.1")
	f.AddRecord(zone, "x.a.example", "TXT", `"x"`)

	var sizes []int
	saw := func(n int) bool { sizes = append(sizes, n); return true }
	check := func(err error) {
		t.Helper()
		equal(t, nil, err)
		equal(t, []int{2, 2, 1}, sizes)
		sizes = nil
	}
	dns := route53.New(f.session)
	check(f.ec2.DescribeVolumesPages(&ec2.DescribeVolumesInput{Filters: filter("tag:k", "v")}, func(p *ec2.DescribeVolumesOutput, _ bool) bool { return saw(len(p.Volumes)) }))
	check(f.cfn.ListStacksPages(&cfn.ListStacksInput{StackStatusFilter: []*string{new("CREATE_COMPLETE")}}, func(p *cfn.ListStacksOutput, _ bool) bool { return saw(len(p.StackSummaries)) }))
	check(f.cfn.DescribeStackEventsPages(&cfn.DescribeStackEventsInput{StackName: new("n0")}, func(p *cfn.DescribeStackEventsOutput, _ bool) bool { return saw(len(p.StackEvents)) }))
	check(elb.New(f.session).DescribeLoadBalancersPages(nil, func(p *elb.DescribeLoadBalancersOutput, _ bool) bool { return saw(len(p.LoadBalancerDescriptions)) }))
	check(elbv2.New(f.session).DescribeTargetGroupsPages(nil, func(p *elbv2.DescribeTargetGroupsOutput, _ bool) bool { return saw(len(p.TargetGroups)) }))
	check(dns.ListHostedZonesPages(nil, func(p *route53.ListHostedZonesOutput, _ bool) bool { return saw(len(p.HostedZones)) }))
	check(dns.ListResourceRecordSetsPages(&route53.ListResourceRecordSetsInput{HostedZoneId: &zone}, func(p *route53.ListResourceRecordSetsOutput, _ bool) bool { return saw(len(p.ResourceRecordSets)) }))
	for in := (&route53.ListHostedZonesByNameInput{DNSName: new("a.example")}); in.DNSName != nil; {
		p := must(dns.ListHostedZonesByName(in))
		saw(len(p.HostedZones))
		in.DNSName, in.HostedZoneId = p.NextDNSName, p.NextHostedZoneId
	}
	check(nil)
}
