package awssim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/elb"
)

func addressOf(t *thing) *string {
	if !t.address.IsValid() {
		return nil
	}
	return new(t.address.String())
}

func (r *Region) describeBlocks(vpc *thing) []*ec2.VpcCidrBlockAssociation {
	return each(r.blocksOf(vpc.id), func(b *thing) *ec2.VpcCidrBlockAssociation {
		id := b.id
		if b == vpc {
			id = fmt.Sprintf("vpc-cidr-assoc-%017x", b.serial)
		}
		return &ec2.VpcCidrBlockAssociation{AssociationId: &id, CidrBlock: new(b.cidr.String()), CidrBlockState: &ec2.VpcCidrBlockState{State: new("associated")}}
	})
}

func (r *Region) describePeer(peering *thing, vpc string) *ec2.VpcPeeringConnectionVpcInfo {
	info := &ec2.VpcPeeringConnectionVpcInfo{VpcId: &vpc}
	if home := r.homeOf(peering, vpc); home != nil {
		info.OwnerId, info.Region = &home.account.id, &home.name
		info.CidrBlockSet = each(home.blocksOf(vpc), func(b *thing) *ec2.CidrBlock { return &ec2.CidrBlock{CidrBlock: new(b.cidr.String())} })
		if len(info.CidrBlockSet) > 0 {
			info.CidrBlock = info.CidrBlockSet[0].CidrBlock
		}
	}
	return info
}

// describeAddresses has no pages.
func (r *Region) describeAddresses(in *ec2.DescribeAddressesInput) (*ec2.DescribeAddressesOutput, *refusal) {
	out, q := &ec2.DescribeAddressesOutput{}, query{kind: KindAddress, ids: in.AllocationIds, filters: in.Filters}
	if len(in.PublicIps) > 0 {
		q.filters = append(slices.Clone(q.filters), &ec2.Filter{Name: new("public-ip"), Values: in.PublicIps})
	}
	for {
		found, next, err := r.search(q)
		for _, t := range found {
			address := &ec2.Address{AllocationId: &t.id, PublicIp: addressOf(t), Domain: new(ec2.DomainTypeVpc), Tags: ec2Tags(t)}
			if user := first(r.store.users(t.id)); user != nil {
				address.AssociationId = new(fmt.Sprintf("eipassoc-%017x", user.serial))
			}
			out.Addresses = append(out.Addresses, address)
		}
		if q.token = next; next == nil {
			return out, err
		}
	}
}

func (r *Region) describeNATGateways(in *ec2.DescribeNatGatewaysInput) (*ec2.DescribeNatGatewaysOutput, *refusal) {
	found, next, err := r.search(query{KindNATGateway, in.NatGatewayIds, in.Filter, in.MaxResults, in.NextToken})
	return &ec2.DescribeNatGatewaysOutput{NextToken: next, NatGateways: each(found, func(t *thing) *ec2.NatGateway {
		return &ec2.NatGateway{
			NatGatewayId: &t.id, VpcId: &t.vpc, SubnetId: new(t.uses[0]), State: new(t.state), Tags: ec2Tags(t), CreateTime: new(t.created),
			NatGatewayAddresses: each(r.store.used(t, KindAddress), func(id string) *ec2.NatGatewayAddress {
				return &ec2.NatGatewayAddress{AllocationId: &id, PublicIp: addressOf(r.store.things[id])}
			}),
		}
	})}, err
}

func (r *Region) describeRouteTables(in *ec2.DescribeRouteTablesInput) (*ec2.DescribeRouteTablesOutput, *refusal) {
	if in.MaxResults != nil && *in.MaxResults > 100 {
		return nil, refuse("InvalidParameterValue", "Value ( %d ) for parameter maxResults is invalid. Expecting a value between 5 and 100.", *in.MaxResults)
	}
	found, next, err := r.search(query{KindRouteTable, in.RouteTableIds, in.Filters, in.MaxResults, in.NextToken})
	return &ec2.DescribeRouteTablesOutput{NextToken: next, RouteTables: each(found, func(t *thing) *ec2.RouteTable {
		local := each(r.blocksOf(t.vpc), func(b *thing) *ec2.Route {
			return &ec2.Route{DestinationCidrBlock: new(b.cidr.String()), GatewayId: new("local"), State: new(ec2.RouteStateActive), Origin: new(ec2.RouteOriginCreateRouteTable)}
		})
		return &ec2.RouteTable{
			RouteTableId: &t.id, VpcId: &t.vpc, OwnerId: &r.account.id, Tags: ec2Tags(t),
			Routes: append(local, each(r.store.children(t.id), r.describeRoute)...),
			Associations: each(ofKind(r.store.users(t.id), kindAssociation), func(a *thing) *ec2.RouteTableAssociation {
				return &ec2.RouteTableAssociation{RouteTableAssociationId: &a.id, RouteTableId: &t.id, SubnetId: new(a.uses[1]), Main: new(false)}
			}),
		}
	})}, err
}

func (r *Region) describeRoute(t *thing) *ec2.Route {
	route := &ec2.Route{DestinationCidrBlock: new(t.cidr.String()), State: new(ec2.RouteStateActive), Origin: new(ec2.RouteOriginCreateRoute)}
	if target := r.store.things[t.target]; target == nil || target.state == "deleted" {
		route.State = new(ec2.RouteStateBlackhole)
	}
	switch kindOfID("ec2", t.target) {
	case KindPeering:
		route.VpcPeeringConnectionId = &t.target
	case KindNATGateway:
		route.NatGatewayId = &t.target
	default:
		route.GatewayId = &t.target
	}
	return route
}

var instanceStateCodes = map[string]int64{"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopping": 64, "stopped": 80}

func instanceState(t *thing) string {
	if t.state == "available" {
		return ec2.InstanceStateNameRunning
	}
	return t.state
}

// SetInstanceState puts an instance in a state such as "stopped".
func (r *Region) SetInstanceState(id, state string) {
	defer r.lock()()
	r.must(KindInstance, id).state = state
}

// RegisterInstance puts an instance behind a classic load balancer, or changes whether it passes the health check.
func (r *Region) RegisterInstance(balancer, instance string, healthy bool) {
	defer r.lock()()
	serial := r.must(KindClassicLoadBalancer, balancer).serial
	if r.health[serial] == nil {
		r.health[serial] = map[string]bool{}
	}
	r.health[serial][r.must(KindInstance, instance).id] = healthy
}

func (r *Region) describeInstanceHealth(in *elb.DescribeInstanceHealthInput) (*elb.DescribeInstanceHealthOutput, *refusal) {
	balancer, err := r.need(KindClassicLoadBalancer, *in.LoadBalancerName)
	if err != nil {
		return nil, err
	}
	health := r.health[balancer.serial]
	ids := each(in.Instances, func(i *elb.Instance) string { return stringField(i, "InstanceId") })
	if len(ids) == 0 {
		ids = only(slices.Sorted(maps.Keys(health)), func(id string) bool { return r.store.things[id] != nil })
	}
	out := &elb.DescribeInstanceHealthOutput{}
	for _, id := range ids {
		t := r.store.get(KindInstance, id)
		if t == nil {
			return nil, refuse(elb.ErrCodeInvalidEndPointException, "Could not find EC2 instance %s.", id)
		}
		state := &elb.InstanceState{InstanceId: &id, State: new("OutOfService"), ReasonCode: new("Instance")}
		if health[id] && instanceState(t) == ec2.InstanceStateNameRunning {
			state.State, state.ReasonCode = new("InService"), new("N/A")
		}
		out.InstanceStates = append(out.InstanceStates, state)
	}
	return out, nil
}

// describeRegions lists the enabled ones, as EC2 does unless it is asked for all. It has no pages.
func (r *Region) describeRegions(in *ec2.DescribeRegionsInput) (*ec2.DescribeRegionsOutput, *refusal) {
	if in.AllRegions != nil || len(in.Filters)+len(in.RegionNames) > 0 {
		return nil, refuse("InvalidParameterValue", "The simulator lists only all enabled regions")
	}
	names := slices.Concat(r.sim.config.Regions, each(r.sim.regionsOf(r.account.id), func(other *Region) string { return other.name }))
	slices.Sort(names)
	return &ec2.DescribeRegionsOutput{Regions: each(slices.Compact(names), func(name string) *ec2.Region {
		return &ec2.Region{RegionName: &name, OptInStatus: new("opt-in-not-required")}
	})}, nil
}
