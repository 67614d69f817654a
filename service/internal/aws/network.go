package aws

import (
	"context"
	"net/netip"
	"strings"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// VPCRange returns a VPC's primary range.
func (c *Client) VPCRange(ctx context.Context, vpc string) (string, error) {
	out, err := c.ec2.DescribeVpcsWithContext(ctx, &ec2.DescribeVpcsInput{VpcIds: []*string{&vpc}})
	if err != nil {
		return "", microerror.Mask(err)
	}
	for _, v := range out.Vpcs {
		if sdk.StringValue(v.VpcId) == vpc {
			return sdk.StringValue(v.CidrBlock), nil
		}
	}
	return "", microerror.Mask(&hold.Error{Reason: hold.Reason{Code: CodeCallFailed, Message: "AWS did not describe VPC " + vpc}})
}

// PublicSubnets returns the range of the stack's public subnet in each zone.
func (c *Client) PublicSubnets(ctx context.Context, s *Stack, vpc string) (map[string]netip.Prefix, error) {
	ranges := map[string]netip.Prefix{}
	input := &ec2.DescribeSubnetsInput{Filters: filter("vpc-id", vpc), MaxResults: new(ec2PageSize)}
	err := c.ec2.DescribeSubnetsPagesWithContext(ctx, input, func(page *ec2.DescribeSubnetsOutput, _ bool) bool {
		for _, subnet := range page.Subnets {
			if tags := ec2Tags(subnet.Tags); tags[stackIDTag] == s.ID && strings.HasPrefix(tags[logicalIDTag], "PublicSubnet") {
				// A range that does not parse fits no quarter of the VPC, which the caller reports.
				ranges[sdk.StringValue(subnet.AvailabilityZone)], _ = netip.ParsePrefix(sdk.StringValue(subnet.CidrBlock))
			}
		}
		return true
	})
	return ranges, microerror.Mask(err)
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
