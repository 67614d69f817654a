package aws

import (
	"cmp"
	"context"
	"path"
	"slices"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/giantswarm/microerror"
)

// These listings have no filter: what uses a cluster's key or runs in its VPC need have no tag.

func (c *Client) surveyVPCs(ctx context.Context, s *Survey) error {
	vpcs, err := c.vpcs(ctx, nil)
	for _, vpc := range vpcs {
		s.add(KindVPC, vpc.VpcId, ec2Tags(vpc.Tags), Resource{VPCs: idsOf(vpc.VpcId)})
	}
	return microerror.Mask(err)
}

// surveySubnets is for the "shared" tags, which are usually on subnets.
func (c *Client) surveySubnets(ctx context.Context, s *Survey) error {
	input := &ec2.DescribeSubnetsInput{MaxResults: new(ec2PageSize)}
	return microerror.Mask(c.ec2().DescribeSubnetsPagesWithContext(ctx, input, func(page *ec2.DescribeSubnetsOutput, _ bool) bool {
		for _, subnet := range page.Subnets {
			s.add(KindSubnet, subnet.SubnetId, ec2Tags(subnet.Tags), Resource{VPCs: idsOf(subnet.VpcId)})
		}
		return true
	}))
}

func (c *Client) surveyInstances(ctx context.Context, s *Survey) error {
	instances, err := c.instances(ctx, nil)
	for _, i := range instances {
		state := sdk.StringValue(cmp.Or(i.State, &ec2.InstanceState{}).Name)
		if state != ec2.InstanceStateNameTerminated && state != ec2.InstanceStateNameShuttingDown {
			s.add(KindInstance, i.InstanceId, ec2Tags(i.Tags), Resource{VPCs: idsOf(i.VpcId), Created: sdk.TimeValue(i.LaunchTime), Running: state != ec2.InstanceStateNameStopped})
		}
	}
	return microerror.Mask(err)
}

func (c *Client) surveyNATGateways(ctx context.Context, s *Survey) error {
	input := &ec2.DescribeNatGatewaysInput{MaxResults: new(ec2PageSize)}
	return microerror.Mask(c.ec2().DescribeNatGatewaysPagesWithContext(ctx, input, func(page *ec2.DescribeNatGatewaysOutput, _ bool) bool {
		for _, g := range page.NatGateways {
			if state := sdk.StringValue(g.State); state != ec2.NatGatewayStateDeleted && state != ec2.NatGatewayStateFailed {
				s.add(KindNATGateway, g.NatGatewayId, ec2Tags(g.Tags), Resource{VPCs: idsOf(g.VpcId), Created: sdk.TimeValue(g.CreateTime)})
			}
		}
		return true
	}))
}

func (c *Client) surveyAddresses(ctx context.Context, s *Survey) error {
	out, err := c.ec2().DescribeAddressesWithContext(ctx, &ec2.DescribeAddressesInput{})
	for _, a := range out.Addresses {
		s.add(KindAddress, a.AllocationId, ec2Tags(a.Tags), Resource{})
	}
	return microerror.Mask(err)
}

func (c *Client) surveyVolumes(ctx context.Context, s *Survey) error {
	input := &ec2.DescribeVolumesInput{MaxResults: new(ec2PageSize)}
	return microerror.Mask(c.ec2().DescribeVolumesPagesWithContext(ctx, input, func(page *ec2.DescribeVolumesOutput, _ bool) bool {
		for _, v := range page.Volumes {
			if sdk.StringValue(v.State) == ec2.VolumeStateDeleted {
				continue
			}
			r := Resource{Created: sdk.TimeValue(v.CreateTime), SizeGiB: sdk.Int64Value(v.Size)}
			if v.KmsKeyId != nil {
				r.Key = path.Base(*v.KmsKeyId)
			}
			for _, a := range v.Attachments {
				r.UsedBy = append(r.UsedBy, cmp.Or(sdk.StringValue(a.InstanceId), "an AWS service"))
			}
			s.add(KindVolume, v.VolumeId, ec2Tags(v.Tags), r)
		}
		return true
	}))
}

// surveyInterfaces leaves out those that an AWS service manages, which go with whatever they serve.
func (c *Client) surveyInterfaces(ctx context.Context, s *Survey) error {
	return c.eachInterface(ctx, nil, func(i *ec2.NetworkInterface) {
		if sdk.BoolValue(i.RequesterManaged) {
			return
		}
		r := Resource{VPCs: idsOf(i.VpcId), FromCNI: isFromCNI(i, Owner{})}
		if sdk.StringValue(i.Status) != ec2.NetworkInterfaceStatusAvailable {
			r.UsedBy = []string{cmp.Or(sdk.StringValue(cmp.Or(i.Attachment, &ec2.NetworkInterfaceAttachment{}).InstanceId), "an AWS service")}
		}
		s.add(KindInterface, i.NetworkInterfaceId, ec2Tags(i.TagSet), r)
	})
}

func (c *Client) surveyGroups(ctx context.Context, s *Survey) error {
	input := &ec2.DescribeSecurityGroupsInput{MaxResults: new(ec2PageSize)}
	return microerror.Mask(c.ec2().DescribeSecurityGroupsPagesWithContext(ctx, input, func(page *ec2.DescribeSecurityGroupsOutput, _ bool) bool {
		for _, g := range page.SecurityGroups {
			if sdk.StringValue(g.GroupName) != "default" { // it goes only with its VPC
				s.add(KindSecurityGroup, g.GroupId, ec2Tags(g.Tags), Resource{VPCs: idsOf(g.VpcId)})
			}
		}
		return true
	}))
}

func (c *Client) surveyPeerings(ctx context.Context, s *Survey) error {
	input := &ec2.DescribeVpcPeeringConnectionsInput{MaxResults: new(ec2PageSize)}
	return microerror.Mask(c.ec2().DescribeVpcPeeringConnectionsPagesWithContext(ctx, input, func(page *ec2.DescribeVpcPeeringConnectionsOutput, _ bool) bool {
		none := &ec2.VpcPeeringConnectionVpcInfo{}
		for _, p := range page.VpcPeeringConnections {
			if p.Status == nil || !slices.Contains(deadPeerings, sdk.StringValue(p.Status.Code)) {
				s.add(KindPeering, p.VpcPeeringConnectionId, ec2Tags(p.Tags), Resource{VPCs: idsOf(cmp.Or(p.RequesterVpcInfo, none).VpcId, cmp.Or(p.AccepterVpcInfo, none).VpcId)})
			}
		}
		return true
	}))
}
