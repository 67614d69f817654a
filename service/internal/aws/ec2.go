package aws

import (
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/giantswarm/microerror"
)

// ec2PageSize is within every call's limit. Without one, EC2 sends everything at once.
const ec2PageSize int64 = 500

// Volumes finds the EBS volumes that the cluster left.
func (c *Client) Volumes(ctx context.Context, site Site) (*Leftovers, error) {
	found := &Leftovers{}
	input := &ec2.DescribeVolumesInput{Filters: site.filter(), MaxResults: new(ec2PageSize)}
	err := c.ec2.DescribeVolumesPagesWithContext(ctx, input, func(page *ec2.DescribeVolumesOutput, _ bool) bool {
		for _, v := range page.Volumes {
			state := sdk.StringValue(v.State)
			if !site.left(ec2Tags(v.Tags)) || state == ec2.VolumeStateDeleted {
				continue
			}
			item := found.add("Volume", sdk.StringValue(v.VolumeId), func(ctx context.Context) error {
				return errOf(c.ec2.DeleteVolumeWithContext(ctx, &ec2.DeleteVolumeInput{VolumeId: v.VolumeId}))
			})
			if state != ec2.VolumeStateAvailable && state != ec2.VolumeStateError {
				item.Detail = state
			}
			for _, a := range v.Attachments {
				item.noteAttachment(a.InstanceId, a.State)
			}
		}
		return true
	})
	return found, microerror.Mask(err)
}

// noteAttachment leaves an attached thing to a person. The cluster's nodes are
// gone by now, so the instance is not one that holdfast knows to be finished with it.
func (l *Leftover) noteAttachment(instance, state *string) {
	if sdk.StringValue(instance) != "" && sdk.StringValue(state) == ec2.AttachmentStatusAttached {
		l.Detail, l.NeedsPerson = "attached to instance "+*instance, true
	}
}

// Interfaces finds the network interfaces that the cluster left. Those that an
// AWS service manages go with whatever they serve.
func (c *Client) Interfaces(ctx context.Context, site Site) (*Leftovers, error) {
	found := &Leftovers{}
	err := c.eachInterface(ctx, site.filter(), func(i *ec2.NetworkInterface) {
		if !site.left(ec2Tags(i.TagSet)) || sdk.BoolValue(i.RequesterManaged) {
			return
		}
		item := found.add("NetworkInterface", sdk.StringValue(i.NetworkInterfaceId), func(ctx context.Context) error {
			return errOf(c.ec2.DeleteNetworkInterfaceWithContext(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: i.NetworkInterfaceId}))
		})
		if status := sdk.StringValue(i.Status); status != ec2.NetworkInterfaceStatusAvailable {
			item.Detail = status
		}
		if a := i.Attachment; a != nil {
			item.noteAttachment(a.InstanceId, a.Status)
		}
	})
	return found, microerror.Mask(err)
}

func (c *Client) eachInterface(ctx context.Context, filters []*ec2.Filter, visit func(*ec2.NetworkInterface)) error {
	input := &ec2.DescribeNetworkInterfacesInput{Filters: filters, MaxResults: new(ec2PageSize)}
	return microerror.Mask(c.ec2.DescribeNetworkInterfacesPagesWithContext(ctx, input, func(page *ec2.DescribeNetworkInterfacesOutput, _ bool) bool {
		for _, i := range page.NetworkInterfaces {
			visit(i)
		}
		return true
	}))
}

// deadPeerings stay listed for a while, cannot be deleted, and block nothing.
var deadPeerings = []string{
	ec2.VpcPeeringConnectionStateReasonCodeDeleted, ec2.VpcPeeringConnectionStateReasonCodeRejected,
	ec2.VpcPeeringConnectionStateReasonCodeFailed, ec2.VpcPeeringConnectionStateReasonCodeExpired,
}

// Peerings finds the VPC peerings that the cluster left.
func (c *Client) Peerings(ctx context.Context, site Site) (*Leftovers, error) {
	found := &Leftovers{}
	input := &ec2.DescribeVpcPeeringConnectionsInput{Filters: site.filter(), MaxResults: new(ec2PageSize)}
	err := c.ec2.DescribeVpcPeeringConnectionsPagesWithContext(ctx, input, func(page *ec2.DescribeVpcPeeringConnectionsOutput, _ bool) bool {
		for _, p := range page.VpcPeeringConnections {
			var state string
			if p.Status != nil {
				state = sdk.StringValue(p.Status.Code)
			}
			if !site.left(ec2Tags(p.Tags)) || slices.Contains(deadPeerings, state) {
				continue
			}
			item := found.add("VPCPeering", sdk.StringValue(p.VpcPeeringConnectionId), func(ctx context.Context) error {
				return errOf(c.ec2.DeleteVpcPeeringConnectionWithContext(ctx, &ec2.DeleteVpcPeeringConnectionInput{VpcPeeringConnectionId: p.VpcPeeringConnectionId}))
			})
			if state == ec2.VpcPeeringConnectionStateReasonCodeDeleting {
				item.Detail = state
			}
		}
		return true
	})
	return found, microerror.Mask(err)
}
