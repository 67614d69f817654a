package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/arn"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/util/sets"
)

// PoolBlockers finds the cluster's load balancers and detached interfaces that use a subnet
// or a security group of a node stack whose deletion has begun, and so keep it from finishing.
func (c *Client) PoolBlockers(ctx context.Context, site Site) (balancers, interfaces *Leftovers, _ error) {
	balancers, interfaces = &Leftovers{}, &Leftovers{}
	vpc, err := c.vpcOf(ctx, site)
	if err != nil || vpc == "" {
		return balancers, interfaces, microerror.Mask(err)
	}
	doomed, err := c.doomedParts(ctx, site, vpc)
	if err != nil || len(doomed) == 0 {
		return balancers, interfaces, microerror.Mask(err)
	}

	classic, modern := sets.New[string](), sets.New[string]()
	err = c.eachInterface(ctx, filter("vpc-id", vpc), func(i *ec2.NetworkInterface) {
		if !doomed.Has(sdk.StringValue(i.SubnetId)) && !slices.ContainsFunc(i.Groups, func(g *ec2.GroupIdentifier) bool { return doomed.Has(sdk.StringValue(g.GroupId)) }) {
			return
		}
		// Only its description ties an interface to its load balancer: "ELB name", or "ELB net/name/id".
		switch name, isBalancers := strings.CutPrefix(sdk.StringValue(i.Description), "ELB "); {
		case isBalancers && strings.Contains(name, "/"):
			modern.Insert(c.balancerARN(name))
		case isBalancers:
			classic.Insert(name)
		case sdk.StringValue(i.Status) == ec2.NetworkInterfaceStatusAvailable:
			c.addInterface(interfaces, site, i, true)
		}
	})
	if err == nil {
		err = c.addBalancing(ctx, site, balancers, c.classicKind(), sets.List(classic))
	}
	if err == nil {
		err = c.addBalancing(ctx, site, balancers, c.balancerKind(), sets.List(modern))
	}
	if err == nil {
		err = c.noteProtection(ctx, balancers)
	}
	return balancers, interfaces, microerror.Mask(err)
}

func (c *Client) balancerARN(name string) string {
	role, _ := arn.Parse(c.role) // it has been assumed
	return arn.ARN{Partition: role.Partition, Service: "elasticloadbalancing", Region: c.region, AccountID: c.account, Resource: "loadbalancer/" + name}.String()
}

// doomedParts goes by tags, so that it needs no permission on the nodes' stacks but to describe them.
func (c *Client) doomedParts(ctx context.Context, site Site, vpc string) (sets.Set[string], error) {
	byStack := map[string][]string{}
	note := func(id *string, list []*ec2.Tag) {
		if tags := ec2Tags(list); slices.Contains(parentsOf(tags["aws:cloudformation:stack-name"]), site.Cluster) {
			byStack[tags[stackIDTag]] = append(byStack[tags[stackIDTag]], sdk.StringValue(id))
		}
	}
	groups, err := c.groups(ctx, filter("vpc-id", vpc))
	if err != nil {
		return nil, microerror.Mask(err)
	}
	for _, g := range groups {
		note(g.GroupId, g.Tags)
	}
	if err := c.eachSubnet(ctx, vpc, func(s *ec2.Subnet) { note(s.SubnetId, s.Tags) }); err != nil {
		return nil, microerror.Mask(err)
	}

	doomed := sets.New[string]()
	for _, id := range slices.Sorted(maps.Keys(byStack)) {
		stack, err := c.Stack(ctx, id)
		if err != nil {
			return nil, microerror.Mask(err)
		}
		if stack.State() == Deleting || stack.State() == DeleteFailed {
			doomed.Insert(byStack[id]...)
		}
	}
	return doomed, nil
}
