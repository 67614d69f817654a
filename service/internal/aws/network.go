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

const vpcNotFound = "InvalidVpcID.NotFound"

// vpc asks by id and not by a filter, so that only an error can mean "not found".
func (c *Client) vpc(ctx context.Context, id string) (found *ec2.Vpc, err error) {
	err = c.ec2.DescribeVpcsPagesWithContext(ctx, &ec2.DescribeVpcsInput{VpcIds: []*string{&id}}, func(page *ec2.DescribeVpcsOutput, _ bool) bool {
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
	_, err := c.ec2.CreateTagsWithContext(ctx, &ec2.CreateTagsInput{Resources: []*string{&id}, Tags: []*ec2.Tag{{Key: new(markTag), Value: &mark}}})
	if hasCode(err, vpcNotFound) {
		return nil
	}
	return microerror.Mask(err)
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
