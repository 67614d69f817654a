package tccp_test

import (
	"testing"

	"github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/elb"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
)

// moto is a second opinion on the wire format, the template and the listings.
// Asked to lift termination protection it sends a web page, so the teardown must stop there.
func TestMotoBuildsTheStackAndClearsLeftovers(t *testing.T) {
	t.Parallel()
	e := shared.Env(t)
	endpoint := e2e.Moto(t)
	client := awssim.Connect(endpoint, tccp.Region)
	compute, balancing, stacks := ec2.New(client), elb.New(client), cloudformation.New(client)
	check := func(_ any, err error) { t.Helper(); e2e.Must(t, err) }
	owned := []*ec2.Tag{{Key: new("kubernetes.io/cluster/h7k2q"), Value: new("owned")}}
	volume := func(tags []*ec2.Tag) string {
		created, err := compute.CreateVolume(&ec2.CreateVolumeInput{
			AvailabilityZone: new(tccp.Region + "a"), Size: new(int64(1)), TagSpecifications: []*ec2.TagSpecification{{ResourceType: new("volume"), Tags: tags}},
		})
		e2e.Must(t, err)
		return *created.VolumeId
	}
	volume(owned)
	foreign := volume([]*ec2.Tag{{Key: owned[0].Key, Value: new("shared")}})

	tccp.Deploy(e, endpoint, nil)
	c := tccp.Cluster{ID: "h7k2q", Namespace: e.Namespace, Release: e.Release, Account: "123456789012"} // where moto puts dummy keys
	w := &world{tccp.World{Env: e, Tenant: c, Object: c.AWSCluster(), ControlPlane: c.ControlPlane("ab")}}
	w.Build()
	vpc := w.network("vpcID")
	subnets, err := compute.DescribeSubnets(&ec2.DescribeSubnetsInput{Filters: []*ec2.Filter{{Name: new("vpc-id"), Values: []*string{&vpc}}}})
	e2e.Must(t, err)
	var ranges []string
	for _, subnet := range subnets.Subnets {
		ranges = append(ranges, *subnet.CidrBlock)
	}
	equal(t, []string{"10.1.0.0/27", "10.1.0.32/27", "10.1.0.64/27", "10.1.0.96/27"}, sorted(ranges))

	check(compute.CreateSecurityGroup(&ec2.CreateSecurityGroupInput{
		VpcId: &vpc, GroupName: new("k8s-elb"), Description: new("left"), TagSpecifications: []*ec2.TagSpecification{{ResourceType: new("security-group"), Tags: owned}},
	}))
	check(balancing.CreateLoadBalancer(&elb.CreateLoadBalancerInput{
		LoadBalancerName: new("web"), Subnets: []*string{subnets.Subnets[0].SubnetId}, Tags: []*elb.Tag{{Key: owned[0].Key, Value: owned[0].Value}},
		Listeners: []*elb.Listener{{Protocol: new("TCP"), LoadBalancerPort: new(int64(80)), InstancePort: new(int64(80))}},
	}))
	w.Remove()
	w.until("the stack's step", func() bool { return w.held("AWSReplyInvalid").Step == "stack" })

	var left []string
	volumes, err := compute.DescribeVolumes(nil)
	e2e.Must(t, err)
	for _, v := range volumes.Volumes {
		left = append(left, *v.VolumeId)
	}
	balancers, err := balancing.DescribeLoadBalancers(nil)
	e2e.Must(t, err)
	for _, b := range balancers.LoadBalancerDescriptions {
		left = append(left, *b.LoadBalancerName)
	}
	groups, err := compute.DescribeSecurityGroups(&ec2.DescribeSecurityGroupsInput{Filters: []*ec2.Filter{{Name: new("tag:" + *owned[0].Key), Values: []*string{owned[0].Value}}}})
	e2e.Must(t, err)
	for _, g := range groups.SecurityGroups {
		left = append(left, *g.Description)
	}
	equal(t, []string{
		"h7k2q-api", "h7k2q-api-internal", "h7k2q-aws-cni", "h7k2q-etcd", "h7k2q-etcd-elb", "h7k2q-internal-api", "h7k2q-master", foreign,
	}, sorted(left))
	check(stacks.DescribeStacks(&cloudformation.DescribeStacksInput{StackName: new(c.StackName())}))
}
