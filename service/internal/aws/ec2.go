package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// ec2PageSize is within every call's limit. Without one, EC2 sends everything at once.
const ec2PageSize int64 = 500

// Volumes finds the EBS volumes that the cluster left.
func (c *Client) Volumes(ctx context.Context, site Site) (*Leftovers, error) {
	found := &Leftovers{}
	volumes, err := c.volumes(ctx, site.Owner)
	for _, v := range volumes {
		id, state := sdk.StringValue(v.VolumeId), sdk.StringValue(v.State)
		if !found.claim(site, "Volume", id, ec2Tags(v.Tags)) {
			continue
		}
		if other, err := c.otherUser(ctx, site.Owner, v); err != nil {
			return nil, microerror.Mask(err)
		} else if other != "" {
			found.Kept = append(found.Kept, hold.Ref{Kind: "Volume", Name: id, Detail: "attached to an instance of cluster " + other})
			continue
		}
		item := found.add("Volume", id, func(ctx context.Context) error {
			return errOf(c.ec2().DeleteVolumeWithContext(ctx, &ec2.DeleteVolumeInput{VolumeId: v.VolumeId}))
		})
		if state != ec2.VolumeStateAvailable && state != ec2.VolumeStateError {
			item.Detail = state
		}
		for _, a := range v.Attachments {
			item.noteAttachment(a.InstanceId, a.State)
		}
	}
	return found, microerror.Mask(err)
}

// volumes are those with the ownership tag.
func (c *Client) volumes(ctx context.Context, owner Owner) (volumes []*ec2.Volume, err error) {
	input := &ec2.DescribeVolumesInput{Filters: owner.filter(), MaxResults: new(ec2PageSize)}
	err = c.ec2().DescribeVolumesPagesWithContext(ctx, input, func(page *ec2.DescribeVolumesOutput, _ bool) bool {
		volumes = append(volumes, slices.DeleteFunc(page.Volumes, func(v *ec2.Volume) bool { return sdk.StringValue(v.State) == ec2.VolumeStateDeleted })...)
		return true
	})
	return volumes, microerror.Mask(err)
}

// otherUser names the cluster whose instance has the volume, if that is another one.
func (c *Client) otherUser(ctx context.Context, owner Owner, v *ec2.Volume) (string, error) {
	for _, a := range v.Attachments {
		if a.InstanceId == nil {
			continue
		}
		instances, err := c.instances(ctx, filter("instance-id", *a.InstanceId))
		if err != nil {
			return "", microerror.Mask(err)
		}
		for _, instance := range instances {
			tags := ec2Tags(instance.Tags)
			if users := append(tags.clusters(), tags[clusterTag]); users[0] != "" && !slices.Contains(users, owner.Cluster) {
				return users[0], nil
			}
		}
	}
	return "", nil
}

func (c *Client) instances(ctx context.Context, filters []*ec2.Filter) (instances []*ec2.Instance, err error) {
	input := &ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(ec2PageSize)}
	err = c.ec2().DescribeInstancesPagesWithContext(ctx, input, func(page *ec2.DescribeInstancesOutput, _ bool) bool {
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
		return true
	})
	return instances, microerror.Mask(err)
}

// noteAttachment leaves an attached thing to a person. The cluster's nodes are
// gone by now, so the instance is not one that holdfast knows to be finished with it.
func (l *Leftover) noteAttachment(instance, state *string) {
	if sdk.StringValue(instance) != "" && sdk.StringValue(state) == ec2.AttachmentStatusAttached {
		l.Detail, l.NeedsPerson = "attached to instance "+*instance, true
	}
}

// Interfaces finds the network interfaces that the cluster left: those with its tag, and those
// that a CNI made in its VPC. Those that an AWS service manages go with whatever they serve.
func (c *Client) Interfaces(ctx context.Context, site Site) (*Leftovers, error) {
	found := &Leftovers{}
	vpc, err := c.vpcOf(ctx, site)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	err = c.eachInterface(ctx, site.filter(), func(i *ec2.NetworkInterface) { c.addInterface(found, site, i, false) })
	if err != nil || vpc == "" {
		return found, microerror.Mask(err)
	}
	err = c.eachInterface(ctx, filter("vpc-id", vpc), func(i *ec2.NetworkInterface) {
		if sdk.StringValue(i.VpcId) == vpc && !site.hasOwnedTag(ec2Tags(i.TagSet)) {
			c.addInterface(found, site, i, true)
		}
	})
	return found, microerror.Mask(err)
}

func (c *Client) addInterface(found *Leftovers, site Site, i *ec2.NetworkInterface, inVPC bool) {
	id, tags := sdk.StringValue(i.NetworkInterfaceId), ec2Tags(i.TagSet)
	if inVPC && isFromCNI(i, site.Owner) {
		tags[ownedTagPrefix+site.Cluster] = owned
	}
	if sdk.BoolValue(i.RequesterManaged) || !found.claim(site, "NetworkInterface", id, tags) {
		return
	}
	item := found.add("NetworkInterface", id, func(ctx context.Context) error {
		return errOf(c.ec2().DeleteNetworkInterfaceWithContext(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &id}))
	})
	if status := sdk.StringValue(i.Status); status != ec2.NetworkInterfaceStatusAvailable {
		item.Detail = status
	}
	if a := i.Attachment; a != nil {
		item.noteAttachment(a.InstanceId, a.Status)
	}
}

// isFromCNI goes by the description too, since a CNI can die before it has tagged an interface.
func isFromCNI(i *ec2.NetworkInterface, owner Owner) bool {
	tags, description := ec2Tags(i.TagSet), sdk.StringValue(i.Description)
	if cmp.Or(tags["io.cilium/cluster-name"], tags["cluster.k8s.amazonaws.com/name"], owner.Cluster) != owner.Cluster {
		return false
	}
	return tags["node.k8s.amazonaws.com/instance_id"] != "" || tags["io.cilium/cilium-managed"] == "true" ||
		strings.HasPrefix(description, "aws-K8S-") || strings.HasPrefix(description, "Cilium-CNI")
}

func (c *Client) eachInterface(ctx context.Context, filters []*ec2.Filter, visit func(*ec2.NetworkInterface)) error {
	input := &ec2.DescribeNetworkInterfacesInput{Filters: filters, MaxResults: new(ec2PageSize)}
	return microerror.Mask(c.ec2().DescribeNetworkInterfacesPagesWithContext(ctx, input, func(page *ec2.DescribeNetworkInterfacesOutput, _ bool) bool {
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
	err := c.ec2().DescribeVpcPeeringConnectionsPagesWithContext(ctx, input, func(page *ec2.DescribeVpcPeeringConnectionsOutput, _ bool) bool {
		for _, p := range page.VpcPeeringConnections {
			var state string
			if p.Status != nil {
				state = sdk.StringValue(p.Status.Code)
			}
			if slices.Contains(deadPeerings, state) || !found.claim(site, "VPCPeering", sdk.StringValue(p.VpcPeeringConnectionId), ec2Tags(p.Tags)) {
				continue
			}
			item := found.add("VPCPeering", sdk.StringValue(p.VpcPeeringConnectionId), func(ctx context.Context) error {
				return errOf(c.ec2().DeleteVpcPeeringConnectionWithContext(ctx, &ec2.DeleteVpcPeeringConnectionInput{VpcPeeringConnectionId: p.VpcPeeringConnectionId}))
			})
			if state == ec2.VpcPeeringConnectionStateReasonCodeDeleting {
				item.Detail = state
			}
		}
		return true
	})
	return found, microerror.Mask(err)
}
