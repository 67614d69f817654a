package awssim

import (
	"cmp"
	"strings"

	"github.com/aws/aws-sdk-go/service/ec2"
)

const defaultVolumeGiB = 8

func ec2Tags(t *thing) []*ec2.Tag {
	return each(t.allTags(), func(t tag) *ec2.Tag { return &ec2.Tag{Key: &t.key, Value: &t.value} })
}

func (r *Region) describeVpcs(in *ec2.DescribeVpcsInput) (*ec2.DescribeVpcsOutput, *refusal) {
	found, next, err := r.search(query{KindVPC, in.VpcIds, in.Filters, in.MaxResults, in.NextToken})
	return &ec2.DescribeVpcsOutput{NextToken: next, Vpcs: each(found, func(t *thing) *ec2.Vpc {
		return &ec2.Vpc{
			VpcId: &t.id, CidrBlock: new(t.cidr.String()), CidrBlockAssociationSet: r.describeBlocks(t),
			State: new(t.state), IsDefault: new(false), OwnerId: &r.account.id, Tags: ec2Tags(t),
		}
	})}, err
}

func (r *Region) describeSubnets(in *ec2.DescribeSubnetsInput) (*ec2.DescribeSubnetsOutput, *refusal) {
	found, next, err := r.search(query{KindSubnet, in.SubnetIds, in.Filters, in.MaxResults, in.NextToken})
	return &ec2.DescribeSubnetsOutput{NextToken: next, Subnets: each(found, func(t *thing) *ec2.Subnet {
		return &ec2.Subnet{SubnetId: &t.id, VpcId: &t.vpc, CidrBlock: new(t.cidr.String()), AvailabilityZone: &t.zone, State: new(t.state), Tags: ec2Tags(t)}
	})}, err
}

func (r *Region) describeSecurityGroups(in *ec2.DescribeSecurityGroupsInput) (*ec2.DescribeSecurityGroupsOutput, *refusal) {
	found, next, err := r.search(query{KindSecurityGroup, in.GroupIds, in.Filters, in.MaxResults, in.NextToken})
	return &ec2.DescribeSecurityGroupsOutput{NextToken: next, SecurityGroups: each(found, func(t *thing) *ec2.SecurityGroup {
		return &ec2.SecurityGroup{
			GroupId: &t.id, GroupName: &t.name, Description: &t.description, VpcId: &t.vpc, OwnerId: &r.account.id, Tags: ec2Tags(t),
			IpPermissions: r.permissions(t, kindIngress), IpPermissionsEgress: r.permissions(t, kindEgress),
		}
	})}, err
}

func interfaceOfAttachment(id string) string { return strings.Replace(id, "eni-attach-", "eni-", 1) }

// managed reports an interface that belongs to an AWS service.
func (r *Region) managed(t *thing) bool {
	return t.implicit && len(r.store.used(t, KindInstance)) == 0
}

func (r *Region) describeInterfaces(in *ec2.DescribeNetworkInterfacesInput) (*ec2.DescribeNetworkInterfacesOutput, *refusal) {
	found, next, err := r.search(query{KindInterface, in.NetworkInterfaceIds, in.Filters, in.MaxResults, in.NextToken})
	return &ec2.DescribeNetworkInterfacesOutput{NextToken: next, NetworkInterfaces: each(found, func(t *thing) *ec2.NetworkInterface {
		out := &ec2.NetworkInterface{
			NetworkInterfaceId: &t.id, VpcId: &t.vpc, SubnetId: new(t.uses[0]), AvailabilityZone: &t.zone, Description: &t.name,
			Status: new(t.state), RequesterManaged: new(r.managed(t)), InterfaceType: new("interface"), OwnerId: &r.account.id, TagSet: ec2Tags(t),
			Groups: each(r.store.used(t, KindSecurityGroup), func(id string) *ec2.GroupIdentifier { return &ec2.GroupIdentifier{GroupId: &id} }),
		}
		switch {
		case t.implicit && strings.HasPrefix(t.name, "ELB net/"):
			out.InterfaceType = new("network_load_balancer")
		case t.implicit && strings.HasPrefix(t.name, "ELB "):
			out.RequesterId = new("amazon-elb")
		case r.managed(t):
			out.InterfaceType = new("nat_gateway")
		}
		if t.state == "in-use" {
			out.Attachment = &ec2.NetworkInterfaceAttachment{
				AttachmentId: new(strings.Replace(t.id, "eni-", "eni-attach-", 1)), Status: new("attached"),
				InstanceId: optional(first(r.store.used(t, KindInstance))),
			}
		}
		return out
	})}, err
}

func (r *Region) describeVolumes(in *ec2.DescribeVolumesInput) (*ec2.DescribeVolumesOutput, *refusal) {
	found, next, err := r.search(query{KindVolume, in.VolumeIds, in.Filters, in.MaxResults, in.NextToken})
	return &ec2.DescribeVolumesOutput{NextToken: next, Volumes: each(found, func(t *thing) *ec2.Volume {
		return &ec2.Volume{
			VolumeId: &t.id, State: new(t.state), AvailabilityZone: &t.zone, Tags: ec2Tags(t), KmsKeyId: optional(t.target),
			Size: new(cmp.Or(t.sizeGiB, defaultVolumeGiB)), CreateTime: new(t.created),
			Attachments: each(t.uses, func(instance string) *ec2.VolumeAttachment {
				return &ec2.VolumeAttachment{VolumeId: &t.id, InstanceId: &instance, State: new("attached"), Device: new("/dev/xvdf")}
			}),
		}
	})}, err
}

func (r *Region) describePeerings(in *ec2.DescribeVpcPeeringConnectionsInput) (*ec2.DescribeVpcPeeringConnectionsOutput, *refusal) {
	found, next, err := r.search(query{KindPeering, in.VpcPeeringConnectionIds, in.Filters, in.MaxResults, in.NextToken})
	return &ec2.DescribeVpcPeeringConnectionsOutput{NextToken: next, VpcPeeringConnections: each(found, func(t *thing) *ec2.VpcPeeringConnection {
		return &ec2.VpcPeeringConnection{
			VpcPeeringConnectionId: &t.id, Status: &ec2.VpcPeeringConnectionStateReason{Code: new(t.state)}, Tags: ec2Tags(t),
			RequesterVpcInfo: r.describePeer(t, t.uses[0]),
			AccepterVpcInfo:  r.describePeer(t, t.uses[1]),
		}
	})}, err
}

func (r *Region) describeInstances(in *ec2.DescribeInstancesInput) (*ec2.DescribeInstancesOutput, *refusal) {
	found, next, err := r.search(query{KindInstance, in.InstanceIds, in.Filters, in.MaxResults, in.NextToken})
	return &ec2.DescribeInstancesOutput{NextToken: next, Reservations: each(found, func(t *thing) *ec2.Reservation {
		return &ec2.Reservation{OwnerId: &r.account.id, Instances: []*ec2.Instance{{
			InstanceId: &t.id, VpcId: optional(t.vpc), SubnetId: optional(first(t.uses)), Tags: ec2Tags(t), LaunchTime: new(t.created),
			PrivateIpAddress: addressOf(t), Placement: &ec2.Placement{AvailabilityZone: optional(t.zone)},
			State: &ec2.InstanceState{Code: new(instanceStateCodes[instanceState(t)]), Name: new(instanceState(t))},
		}}}
	})}, err
}
