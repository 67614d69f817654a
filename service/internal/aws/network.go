package aws

import (
	"context"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/elb"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const vpcNotFound = "InvalidVpcID.NotFound"

// vpc asks by id and not by a filter, so that only an error can mean "not found".
func (c *Client) vpc(ctx context.Context, id string) (found *ec2.Vpc, err error) {
	err = c.ec2().DescribeVpcsPagesWithContext(ctx, &ec2.DescribeVpcsInput{VpcIds: []*string{&id}}, func(page *ec2.DescribeVpcsOutput, _ bool) bool {
		for _, v := range page.Vpcs {
			if sdk.StringValue(v.VpcId) == id {
				found = v
			}
		}
		return found == nil
	})
	if err == nil && found == nil {
		err = incomplete("AWS did not describe VPC " + id)
	}
	return found, microerror.Mask(err)
}

// VPCRange returns a VPC's primary range.
func (c *Client) VPCRange(ctx context.Context, id string) (string, error) {
	vpc, err := c.vpc(ctx, id)
	if err != nil {
		return "", microerror.Mask(err)
	}
	return sdk.StringValue(vpc.CidrBlock), nil
}

// VPCMark reads a VPC's owner mark, which is "" if it has none.
func (c *Client) VPCMark(ctx context.Context, id string) (mark string, exists bool, err error) {
	vpc, err := c.vpc(ctx, id)
	if hasCode(err, vpcNotFound) {
		return "", false, nil
	} else if err != nil {
		return "", false, microerror.Mask(err)
	}
	return ec2Tags(vpc.Tags)[markTag], true, nil
}

// MarkVPC writes a VPC's owner mark. A VPC that has just gone needs none.
func (c *Client) MarkVPC(ctx context.Context, id, mark string) error {
	_, err := c.ec2().CreateTagsWithContext(ctx, &ec2.CreateTagsInput{Resources: []*string{&id}, Tags: []*ec2.Tag{{Key: new(markTag), Value: &mark}}})
	if hasCode(err, vpcNotFound) {
		return nil
	}
	return microerror.Mask(err)
}

// Subnet is one of a stack's.
type Subnet struct {
	ID string
	// Range is not valid if AWS sent none that parses.
	Range netip.Prefix
}

// Subnets maps the logical ids of a stack's subnets, such as "PublicSubnet" without its zone, to those in each zone.
type Subnets map[string]map[string]Subnet

var subnetKinds = regexp.MustCompile(`^[A-Za-z]*?Subnet`)

// Subnets returns the stack's own.
func (c *Client) Subnets(ctx context.Context, s *Stack, vpc string) (Subnets, error) {
	found := Subnets{}
	err := c.eachSubnet(ctx, vpc, func(subnet *ec2.Subnet) {
		if tags := ec2Tags(subnet.Tags); tags[stackIDTag] == s.ID {
			kind := subnetKinds.FindString(tags[logicalIDTag])
			if found[kind] == nil {
				found[kind] = map[string]Subnet{}
			}
			found[kind][sdk.StringValue(subnet.AvailabilityZone)] = Subnet{ID: sdk.StringValue(subnet.SubnetId), Range: rangeOf(subnet.CidrBlock)}
		}
	})
	return found, microerror.Mask(err)
}

func (c *Client) eachSubnet(ctx context.Context, vpc string, visit func(*ec2.Subnet)) error {
	input := &ec2.DescribeSubnetsInput{Filters: filter("vpc-id", vpc), MaxResults: new(ec2PageSize)}
	return microerror.Mask(c.ec2().DescribeSubnetsPagesWithContext(ctx, input, func(page *ec2.DescribeSubnetsOutput, _ bool) bool {
		for _, subnet := range page.Subnets {
			visit(subnet)
		}
		return true
	}))
}

// rangeOf is not valid for a missing or malformed range. Such a one overlaps and contains nothing.
func rangeOf(cidr *string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(sdk.StringValue(cidr))
	return prefix
}

// VPCRanges returns every range, primary or not, of every VPC in the region.
func (c *Client) VPCRanges(ctx context.Context) (ranges []netip.Prefix, err error) {
	vpcs, err := c.vpcs(ctx, nil)
	for _, vpc := range vpcs {
		ranges = append(ranges, rangesOf(vpc)...)
	}
	return ranges, microerror.Mask(err)
}

func rangesOf(vpc *ec2.Vpc) []netip.Prefix {
	ranges := []netip.Prefix{rangeOf(vpc.CidrBlock)}
	for _, block := range vpc.CidrBlockAssociationSet {
		if block.CidrBlockState == nil || sdk.StringValue(block.CidrBlockState.State) != ec2.VpcCidrBlockStateCodeDisassociated {
			ranges = append(ranges, rangeOf(block.CidrBlock))
		}
	}
	return ranges
}

func (c *Client) vpcs(ctx context.Context, filters []*ec2.Filter) (vpcs []*ec2.Vpc, err error) {
	err = c.ec2().DescribeVpcsPagesWithContext(ctx, &ec2.DescribeVpcsInput{Filters: filters, MaxResults: new(ec2PageSize)}, func(page *ec2.DescribeVpcsOutput, _ bool) bool {
		vpcs = append(vpcs, page.Vpcs...)
		return true
	})
	return vpcs, microerror.Mask(err)
}

// PeerAccount returns the account at the far end of a peering, or "" if AWS does not say.
func (c *Client) PeerAccount(ctx context.Context, peering string) (account string, err error) {
	input := &ec2.DescribeVpcPeeringConnectionsInput{Filters: filter("vpc-peering-connection-id", peering)}
	err = c.ec2().DescribeVpcPeeringConnectionsPagesWithContext(ctx, input, func(page *ec2.DescribeVpcPeeringConnectionsOutput, _ bool) bool {
		for _, p := range page.VpcPeeringConnections {
			if sdk.StringValue(p.VpcPeeringConnectionId) == peering && p.AccepterVpcInfo != nil {
				account = sdk.StringValue(p.AccepterVpcInfo.OwnerId)
			}
		}
		return true
	})
	return account, microerror.Mask(err)
}

// MasterAddresses returns, sorted, the private addresses of the control-plane instances that are in service behind the API's load balancer.
func (c *Client) MasterAddresses(ctx context.Context, owner Owner) (addresses []string, _ error) {
	running, err := c.instances(ctx, slices.Concat(
		filter("tag:Name", owner.Cluster+"-master"), filter("tag:"+clusterTag, owner.Cluster), filter("instance-state-name", ec2.InstanceStateNameRunning)))
	if err != nil || len(running) == 0 {
		return nil, microerror.Mask(err)
	}
	health, err := c.elb().DescribeInstanceHealthWithContext(ctx, &elb.DescribeInstanceHealthInput{LoadBalancerName: new(owner.Cluster + "-api")})
	for _, instance := range running {
		if instance.PrivateIpAddress != nil && slices.ContainsFunc(health.InstanceStates, func(s *elb.InstanceState) bool {
			return sdk.StringValue(s.InstanceId) == sdk.StringValue(instance.InstanceId) && sdk.StringValue(s.State) == "InService"
		}) {
			addresses = append(addresses, *instance.PrivateIpAddress)
		}
	}
	slices.Sort(addresses)
	return addresses, microerror.Mask(err)
}

// InterfacesInVPC lists the interfaces in a stack's VPC, which are the usual cause of a failed deletion.
func (c *Client) InterfacesInVPC(ctx context.Context, s *Stack) ([]hold.Ref, error) {
	vpc, err := c.MemberID(ctx, s, "VPC")
	if err != nil || vpc == "" {
		return nil, microerror.Mask(err)
	}
	var found []hold.Ref
	err = c.eachInterface(ctx, filter("vpc-id", vpc), func(i *ec2.NetworkInterface) {
		if sdk.StringValue(i.VpcId) == vpc {
			detail := strings.TrimSuffix("in "+sdk.StringValue(i.SubnetId)+": "+sdk.StringValue(i.Description), ": ")
			found = append(found, hold.Ref{Kind: "NetworkInterface", Name: sdk.StringValue(i.NetworkInterfaceId), Detail: detail})
		}
	})
	return found, microerror.Mask(err)
}
