package awssim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
)

var ec2Operations = map[string]operation{
	"DescribeVpcs":                  op(reads, (*Region).describeVpcs),
	"DescribeSubnets":               op(reads, (*Region).describeSubnets),
	"DescribeSecurityGroups":        op(reads, (*Region).describeSecurityGroups),
	"DescribeNetworkInterfaces":     op(reads, (*Region).describeInterfaces),
	"DescribeVolumes":               op(reads, (*Region).describeVolumes),
	"DescribeVpcPeeringConnections": op(reads, (*Region).describePeerings),
	"DescribeInstances":             op(reads, (*Region).describeInstances),
	"DescribeRegions":               op(reads, (*Region).describeRegions),
	"CreateTags":                    op(writes, (*Region).createTags),
	"DescribeAddresses":             op(reads, (*Region).describeAddresses),
	"DescribeNatGateways":           op(reads, (*Region).describeNATGateways),
	"DescribeRouteTables":           op(reads, (*Region).describeRouteTables),
	"DetachNetworkInterface":        op(destroys, (*Region).detachInterface),
	"DetachVolume":                  op(destroys, (*Region).detachVolume),
	"DeleteVpcPeeringConnection":    op(destroys, (*Region).deletePeering),
	"DeleteSecurityGroup": op(destroys, func(r *Region, in *ec2.DeleteSecurityGroupInput) (*ec2.DeleteSecurityGroupOutput, *refusal) {
		return &ec2.DeleteSecurityGroupOutput{}, r.destroyByID(KindSecurityGroup, in.GroupId)
	}),
	"DeleteNetworkInterface": op(destroys, func(r *Region, in *ec2.DeleteNetworkInterfaceInput) (*ec2.DeleteNetworkInterfaceOutput, *refusal) {
		return &ec2.DeleteNetworkInterfaceOutput{}, r.destroyByID(KindInterface, in.NetworkInterfaceId)
	}),
	"DeleteVolume": op(destroys, (*Region).deleteVolume),
	"RevokeSecurityGroupIngress": op(destroys, func(r *Region, in *ec2.RevokeSecurityGroupIngressInput) (*ec2.RevokeSecurityGroupIngressOutput, *refusal) {
		return &ec2.RevokeSecurityGroupIngressOutput{Return: new(true)}, r.revoke(in.GroupId, kindIngress, in.IpPermissions)
	}),
	"RevokeSecurityGroupEgress": op(destroys, func(r *Region, in *ec2.RevokeSecurityGroupEgressInput) (*ec2.RevokeSecurityGroupEgressOutput, *refusal) {
		return &ec2.RevokeSecurityGroupEgressOutput{Return: new(true)}, r.revoke(in.GroupId, kindEgress, in.IpPermissions)
	}),
}

func (r *Region) createTags(in *ec2.CreateTagsInput) (*ec2.CreateTagsOutput, *refusal) {
	tags := each(in.Tags, func(t *ec2.Tag) tag { return tag{aws.StringValue(t.Key), aws.StringValue(t.Value)} })
	if err := checkTags(tags); err != nil {
		return nil, refuse("InvalidParameterValue", "%s", err.message)
	}
	var things []*thing
	for _, id := range aws.StringValueSlice(in.Resources) {
		t := r.store.things[id]
		if t == nil {
			prefix, _, _ := strings.Cut(id, "-")
			return nil, refuse(cmp.Or(map[string]string{"vpc": notFoundCodes[KindVPC]}[prefix], "InvalidID"), "The ID '%s' does not exist", id)
		}
		if len(only(overlay(tags, t.allTags()), func(t tag) bool { return !strings.HasPrefix(t.key, "aws:") })) > 50 {
			return nil, refuse("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")
		}
		things = append(things, t)
	}
	for _, t := range things {
		r.store.edit(t, func() { t.added = overlay(tags, t.added) })
	}
	return &ec2.CreateTagsOutput{}, nil
}

func (r *Region) destroyByID(kind Kind, id *string) *refusal {
	t, err := r.need(kind, aws.StringValue(id))
	if err != nil {
		return err
	}
	return r.destroy(t)
}

func (r *Region) detachInterface(in *ec2.DetachNetworkInterfaceInput) (*ec2.DetachNetworkInterfaceOutput, *refusal) {
	t := r.store.get(KindInterface, interfaceOfAttachment(*in.AttachmentId))
	if t == nil || t.state != "in-use" || t.id == *in.AttachmentId {
		return nil, refuse("InvalidAttachmentID.NotFound", "The attachment ID '%s' does not exist", *in.AttachmentId)
	}
	if t.implicit {
		return nil, refuse("OperationNotPermitted", "The network interface %s is a primary or managed one and cannot be detached.", t.id)
	}
	r.store.detach(t)
	return &ec2.DetachNetworkInterfaceOutput{}, nil
}

func (r *Region) detachVolume(in *ec2.DetachVolumeInput) (*ec2.VolumeAttachment, *refusal) {
	t, err := r.need(KindVolume, *in.VolumeId)
	if err != nil {
		return nil, err
	}
	if t.state != "in-use" {
		return nil, refuse("IncorrectState", "Volume '%s' is in the '%s' state.", t.id, t.state)
	}
	instance := first(t.uses)
	if in.InstanceId != nil && *in.InstanceId != instance {
		return nil, refuse("InvalidAttachment.NotFound", "The volume %s is not attached to instance %s", t.id, *in.InstanceId)
	}
	r.store.detach(t)
	return &ec2.VolumeAttachment{VolumeId: &t.id, InstanceId: &instance, State: new("detaching")}, nil
}

func (r *Region) deleteVolume(in *ec2.DeleteVolumeInput) (*ec2.DeleteVolumeOutput, *refusal) {
	t, takes := r.store.get(KindVolume, *in.VolumeId), r.sim.config.Deletions[KindVolume]
	if err := r.destroyByID(KindVolume, in.VolumeId); err != nil || takes == 0 {
		return &ec2.DeleteVolumeOutput{}, err
	}
	t.state = ec2.VolumeStateDeleting
	r.linger(t, takes)
	return &ec2.DeleteVolumeOutput{}, nil
}

func (r *Region) deletePeering(in *ec2.DeleteVpcPeeringConnectionInput) (*ec2.DeleteVpcPeeringConnectionOutput, *refusal) {
	t, err := r.need(KindPeering, *in.VpcPeeringConnectionId)
	if err != nil {
		return nil, err
	}
	if slices.Contains([]string{"failed", "rejected", "expired", "deleting", "deleted"}, t.state) {
		return nil, refuse("InvalidStateTransition", "Invalid state transition for %s, attempted to transition from %s to deleting", t.id, t.state)
	}
	t.state = "deleted" // and still listed, as on EC2
	if other := t.farSide(); other != nil {
		other.state = t.state
	}
	return &ec2.DeleteVpcPeeringConnectionOutput{Return: new(true)}, nil
}

// rule lets one range or one group through a security group.
type rule struct {
	protocol    string
	from, to    int64
	cidr, group string
}

func newRule(protocol string, from, to int64, cidr, group string) rule {
	if protocol == "-1" {
		from, to = 0, 0
	}
	return rule{protocol, from, to, cidr, group}
}

func (ru rule) thing(direction Kind) *thing {
	t := &thing{kind: direction, rule: &ru}
	if ru.group != "" {
		t.uses = []string{ru.group}
	}
	return t
}

// permissions gathers a group's rules by protocol and ports, as EC2 does.
func (r *Region) permissions(group *thing, direction Kind) []*ec2.IpPermission {
	var out []*ec2.IpPermission
	byPorts := map[rule]*ec2.IpPermission{}
	for _, t := range ofKind(r.store.children(group.id), direction) {
		ports := rule{protocol: t.rule.protocol, from: t.rule.from, to: t.rule.to}
		p := byPorts[ports]
		if p == nil {
			p = &ec2.IpPermission{IpProtocol: &ports.protocol}
			if ports.protocol != "-1" {
				p.FromPort, p.ToPort = &ports.from, &ports.to
			}
			byPorts[ports], out = p, append(out, p)
		}
		if t.rule.group != "" {
			p.UserIdGroupPairs = append(p.UserIdGroupPairs, &ec2.UserIdGroupPair{GroupId: &t.rule.group, UserId: &r.account.id})
		} else {
			p.IpRanges = append(p.IpRanges, &ec2.IpRange{CidrIp: &t.rule.cidr})
		}
	}
	return out
}

func (r *Region) revoke(groupID *string, direction Kind, permissions []*ec2.IpPermission) *refusal {
	group, err := r.need(KindSecurityGroup, aws.StringValue(groupID))
	if err != nil {
		return err
	}
	var unwanted []rule
	for _, p := range permissions {
		protocol, from, to := aws.StringValue(p.IpProtocol), aws.Int64Value(p.FromPort), aws.Int64Value(p.ToPort)
		for _, ipRange := range p.IpRanges {
			unwanted = append(unwanted, newRule(protocol, from, to, aws.StringValue(ipRange.CidrIp), ""))
		}
		for _, pair := range p.UserIdGroupPairs {
			unwanted = append(unwanted, newRule(protocol, from, to, "", aws.StringValue(pair.GroupId)))
		}
	}
	if len(unwanted) == 0 {
		return refuse("MissingParameter", "Either 'ipPermissions' or 'securityGroupRuleIds' should be provided.")
	}
	var doomed []*thing
	rules := ofKind(r.store.children(group.id), direction)
	for _, ru := range unwanted {
		matching := only(rules, func(t *thing) bool { return *t.rule == ru })
		if len(matching) == 0 {
			return refuse("InvalidPermission.NotFound", "The specified rule does not exist in this security group.")
		}
		doomed = append(doomed, matching...)
	}
	for _, t := range doomed {
		r.store.remove(t)
	}
	return nil
}
