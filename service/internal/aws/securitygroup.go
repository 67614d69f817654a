package aws

import (
	"context"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// SecurityGroups finds the groups that the cluster left. A rule that names a
// group pins it, so deleting them first revokes such rules from the cluster's
// groups. That includes the rules that Kubernetes adds to the stack's groups.
func (c *Client) SecurityGroups(ctx context.Context, site Site) (*Leftovers, error) {
	var ours []*ec2.SecurityGroup
	var toDelete []string
	found := &Leftovers{}
	groups, err := c.taggedGroups(ctx, site)
	for _, g := range groups {
		id, tags := sdk.StringValue(g.GroupId), ec2Tags(g.Tags)
		isLeft := found.claim(site, "SecurityGroup", id, tags)
		if ofStack := site.Stack != nil && tags[stackIDTag] == site.Stack.ID; ofStack || isLeft {
			ours = append(ours, g)
		}
		// A VPC's default group goes only with the VPC.
		if isLeft && sdk.StringValue(g.GroupName) != "default" {
			toDelete = append(toDelete, id)
		}
	}

	for _, g := range ours {
		if rules := naming(g.IpPermissions, toDelete); len(rules) > 0 {
			found.deletes = append(found.deletes, func(ctx context.Context) error {
				return ignoreNotFound(errOf(c.ec2().RevokeSecurityGroupIngressWithContext(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: g.GroupId, IpPermissions: rules})))
			})
		}
		if rules := naming(g.IpPermissionsEgress, toDelete); len(rules) > 0 {
			found.deletes = append(found.deletes, func(ctx context.Context) error {
				return ignoreNotFound(errOf(c.ec2().RevokeSecurityGroupEgressWithContext(ctx, &ec2.RevokeSecurityGroupEgressInput{GroupId: g.GroupId, IpPermissions: rules})))
			})
		}
	}
	for _, id := range toDelete {
		group := found.add("SecurityGroup", id, func(ctx context.Context) error {
			return errOf(c.ec2().DeleteSecurityGroupWithContext(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &id}))
		})
		found.deletes = append(found.deletes, func(ctx context.Context) error {
			if group.Detail == "" {
				return nil
			}
			return c.notePins(ctx, group)
		})
	}
	return found, microerror.Mask(err)
}

// taggedGroups have the ownership tag, or are in the cluster's VPC and have the controller's.
func (c *Client) taggedGroups(ctx context.Context, site Site) ([]*ec2.SecurityGroup, error) {
	vpc, err := c.vpcOf(ctx, site)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	groups, err := c.groups(ctx, site.filter())
	if err != nil || vpc == "" {
		return groups, microerror.Mask(err)
	}
	more, err := c.groups(ctx, filter("tag:"+controllerTag, site.Cluster))
	return append(groups, slices.DeleteFunc(more, func(g *ec2.SecurityGroup) bool {
		return sdk.StringValue(g.VpcId) != vpc || site.hasOwnedTag(ec2Tags(g.Tags))
	})...), microerror.Mask(err)
}

// GroupsInOtherVPCs finds the groups that have the cluster's ownership tag in another VPC.
// The tag holds only a name, and these are the sign that another cluster uses it too.
func (c *Client) GroupsInOtherVPCs(ctx context.Context, site Site) (found []hold.Ref, err error) {
	home, err := c.vpcOf(ctx, site)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	groups, err := c.groups(ctx, site.filter())
	for _, g := range groups {
		if vpc := sdk.StringValue(g.VpcId); vpc != home && site.hasOwnedTag(ec2Tags(g.Tags)) {
			found = append(found, hold.Ref{Kind: "SecurityGroup", Name: sdk.StringValue(g.GroupId), Detail: "in " + vpc})
		}
	}
	return found, microerror.Mask(err)
}

// notePins names what keeps a group in use. Only an interface that AWS manages,
// such as a deleted load balancer's, can go by itself.
func (c *Client) notePins(ctx context.Context, group *Leftover) error {
	err := c.eachInterface(ctx, filter("group-id", group.Name), func(i *ec2.NetworkInterface) {
		if !group.NeedsPerson {
			group.Detail = strings.TrimSuffix("used by "+sdk.StringValue(i.NetworkInterfaceId)+": "+sdk.StringValue(i.Description), ": ")
			group.NeedsPerson = !sdk.BoolValue(i.RequesterManaged)
		}
	})
	for _, rules := range []string{"ip-permission.group-id", "egress.ip-permission.group-id"} {
		if err != nil || group.NeedsPerson {
			break
		}
		var others []*ec2.SecurityGroup
		others, err = c.groups(ctx, filter(rules, group.Name))
		for _, other := range others {
			if id := sdk.StringValue(other.GroupId); id != group.Name {
				group.Detail, group.NeedsPerson = "named in a rule of "+id, true
			}
		}
	}
	return microerror.Mask(err)
}

func (c *Client) groups(ctx context.Context, filters []*ec2.Filter) ([]*ec2.SecurityGroup, error) {
	var groups []*ec2.SecurityGroup
	input := &ec2.DescribeSecurityGroupsInput{Filters: filters, MaxResults: new(ec2PageSize)}
	err := c.ec2().DescribeSecurityGroupsPagesWithContext(ctx, input, func(page *ec2.DescribeSecurityGroupsOutput, _ bool) bool {
		groups = append(groups, page.SecurityGroups...)
		return true
	})
	return groups, microerror.Mask(err)
}

// naming picks the rules that name one of the groups. EC2 reports all rules for
// the same ports as one permission, and the others in it must stay.
func naming(permissions []*ec2.IpPermission, groups []string) []*ec2.IpPermission {
	var rules []*ec2.IpPermission
	for _, p := range permissions {
		for _, pair := range p.UserIdGroupPairs {
			if slices.Contains(groups, sdk.StringValue(pair.GroupId)) {
				rules = append(rules, &ec2.IpPermission{
					IpProtocol: p.IpProtocol, FromPort: p.FromPort, ToPort: p.ToPort,
					UserIdGroupPairs: []*ec2.UserIdGroupPair{{GroupId: pair.GroupId}},
				})
			}
		}
	}
	return rules
}
