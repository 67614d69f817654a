package awssim

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go/service/route53"
)

// blocksOf lists a VPC and then its secondary blocks.
func (r *Region) blocksOf(vpc string) []*thing {
	t := r.store.get(KindVPC, vpc)
	if t == nil {
		return nil
	}
	return append([]*thing{t}, ofKind(r.store.inVPC(vpc), kindCIDRBlock)...)
}

func overlaps(blocks []*thing, cidr netip.Prefix) bool {
	return slices.ContainsFunc(blocks, func(b *thing) bool { return b.cidr.Overlaps(cidr) })
}

// homeOf is the region that holds one of a peering's VPCs.
func (r *Region) homeOf(peering *thing, vpc string) *Region {
	if r.store.things[vpc] != nil {
		return r
	}
	return peering.far
}

func (r *Region) blockConflict(t *thing) *refusal {
	own := r.blocksOf(t.vpc)
	if overlaps(own, t.cidr) {
		return refuse("CidrConflict", "The CIDR '%s' conflicts with another block of the vpc %s", t.cidr, t.vpc)
	}
	// A VPC cannot mix the three private ranges, which differ in their first byte.
	if primary := own[0].cidr.Addr(); t.cidr.Addr().IsPrivate() && (!primary.IsPrivate() || primary.As4()[0] != t.cidr.Addr().As4()[0]) {
		return refuse("InvalidVpc.Range", "The CIDR '%s' is restricted. Use a CIDR from the same private address range as the current VPC CIDR, or use a publicly-routable CIDR.", t.cidr)
	}
	for _, peering := range ofKind(r.store.users(t.vpc), KindPeering) {
		for _, vpc := range peering.uses {
			if home := r.homeOf(peering, vpc); home != nil && peering.state == "active" && overlaps(home.blocksOf(vpc), t.cidr) {
				return refuse("CidrConflict", "The CIDR '%s' overlaps the vpc %s, which is peered through %s", t.cidr, vpc, peering.id)
			}
		}
	}
	return nil
}

// acceptPeering does the far side's part of a stack's peering.
func (r *Region) acceptPeering(t *thing, p map[string]any) *refusal {
	far := r.sim.Region(cmp.Or(text(p["PeerOwnerId"]), r.account.id), cmp.Or(text(p["PeerRegion"]), r.name))
	who, theirs := t.stack.caller, far.blocksOf(t.uses[1])
	if _, err := r.need(KindVPC, t.uses[0]); err != nil {
		return err
	}
	switch {
	case theirs == nil && who.arn == "":
		return nil // a seed may be peered with a VPC that is not simulated
	case theirs == nil:
		return refuse("InvalidVpcID.NotFound", "The peering failed due to incorrect VPC-ID, Account ID, or overlapping CIDR range: %s has no vpc %s", far.Scope(), t.uses[1])
	case slices.ContainsFunc(r.blocksOf(t.uses[0]), func(b *thing) bool { return overlaps(theirs, b.cidr) }):
		return refuse("InvalidVpcPeeringConnection.Failed", "The peering failed due to incorrect VPC-ID, Account ID, or overlapping CIDR range: the ranges overlap")
	}
	if far != r {
		t.far = far
	}
	if far.account == r.account || who.arn == "" {
		return nil
	}
	arn := text(p["PeerRoleArn"])
	if accountOfRole(arn) != far.account.id {
		return refuse("OperationNotPermitted", "User %s cannot accept peering with %s", r.account.id, t.uses[1])
	}
	if err := far.permit(who, ask{action: "sts:AssumeRole", resource: arn}.with("aws:calledvia", "cloudformation.amazonaws.com")); err != nil {
		return err
	}
	if r.sim.role(arn) == nil || !r.sim.trusts(arn, who, "") {
		return cannotAssume(who, arn)
	}
	accepter := session{account: far.account.id, role: arn, arn: arn}
	return far.permit(accepter, ask{action: "ec2:AcceptVpcPeeringConnection", resource: far.arnOf(theirs[0])})
}

// farSide is a peering as the other account sees it: the same id, with tags of its own.
func (t *thing) farSide() *thing {
	if t.far == nil {
		return nil
	}
	return t.far.store.things[t.id]
}

func draftRoute(t *thing, p map[string]any) *refusal {
	targets := present(text(p["GatewayId"]), text(p["NatGatewayId"]), text(p["VpcPeeringConnectionId"]))
	if len(targets) != 1 {
		return refuse("InvalidParameterCombination", "The request must contain exactly one of gatewayId, natGatewayId or vpcPeeringConnectionId")
	}
	cidr, err := netip.ParsePrefix(text(p["DestinationCidrBlock"]))
	if err != nil {
		return refuse("InvalidParameterValue", "Value (%s) for parameter destinationCidrBlock is invalid.", text(p["DestinationCidrBlock"]))
	}
	t.parent, t.target, t.cidr = text(p["RouteTableId"]), targets[0], cidr.Masked()
	return nil
}

func (r *Region) checkRouteTarget(t *thing) *refusal {
	target := r.store.things[t.target]
	switch {
	case (target == nil || target.state == "deleted") && strings.HasPrefix(t.target, "pcx-"):
		return refuse(notFoundCodes[KindPeering], "The vpcPeeringConnection ID '%s' does not exist", t.target)
	case target == nil:
		return refuse("InvalidGatewayID.NotFound", "The gateway ID '%s' does not exist", t.target)
	case target.kind == KindPeering && !slices.Contains(target.uses, t.vpc), target.kind == KindNATGateway && target.vpc != t.vpc:
		return refuse("InvalidParameterValue", "route table %s and network gateway %s belong to different networks", t.parent, t.target)
	}
	return nil
}

func (r *Region) routeConflict(t *thing) *refusal {
	if slices.ContainsFunc(r.store.children(t.parent), func(other *thing) bool { return other.cidr == t.cidr }) {
		return refuse("RouteAlreadyExists", "The route identified by %s already exists.", t.cidr)
	}
	if slices.ContainsFunc(r.blocksOf(t.vpc), func(b *thing) bool { return b.cidr.Overlaps(t.cidr) && b.cidr.Bits() <= t.cidr.Bits() }) {
		return refuse("InvalidParameterValue", "The destination CIDR block %s is equal to or more specific than one of this VPC's CIDR blocks.", t.cidr)
	}
	return r.checkRouteTarget(t)
}

func (ru rule) check() *refusal {
	if (ru.cidr == "") == (ru.group == "") {
		return invalid("A rule needs exactly one of a range and a security group")
	}
	if cidr, err := netip.ParsePrefix(ru.cidr); ru.cidr != "" && (err != nil || !cidr.Addr().Is4()) {
		return refuse("InvalidParameterValue", "CIDR block %s is malformed", ru.cidr)
	}
	return nil
}

func (r *Region) ruleConflict(t *thing) *refusal {
	if t.stack != nil && slices.ContainsFunc(ofKind(r.store.children(t.parent), t.kind), func(other *thing) bool { return *other.rule == *t.rule }) {
		return refuse("InvalidPermission.Duplicate", "the specified rule \"peer: %s, protocol: %s, ALLOW\" already exists", t.rule.cidr+t.rule.group, t.rule.protocol)
	}
	return nil
}

// zoneOfRecord finds the zone that a record set names by id or by name.
func (r *Region) zoneOfRecord(p map[string]any) (string, *refusal) {
	id, name := strings.TrimPrefix(text(p["HostedZoneId"]), "/hostedzone/"), text(p["HostedZoneName"])
	if (id == "") == (name == "") {
		return "", invalid("Exactly one of HostedZoneId and HostedZoneName must be given.")
	}
	if id != "" {
		_, err := r.need(KindHostedZone, id)
		return id, err
	}
	zones := r.account.dns.find(KindHostedZone, "name", name)
	if len(zones) != 1 {
		return "", refuse(route53.ErrCodeNoSuchHostedZone, "Found %d hosted zones named %s", len(zones), name)
	}
	return zones[0].id, nil
}

// settle gives a new thing what AWS would: an address, or a side in another account.
func (r *Region) settle(t *thing) {
	switch {
	case t.kind == KindAddress:
		// From the reserved 240.0.0.0/4, so that none is anybody's.
		t.address = netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, 240<<24|uint32(r.sim.serial.Add(1)))))
	case t.kind == KindInstance && len(t.uses) > 0:
		neighbours := r.store.users(t.uses[0])
		// AWS keeps a subnet's first four addresses.
		t.address = r.store.things[t.uses[0]].cidr.Addr().Next().Next().Next().Next()
		for slices.ContainsFunc(neighbours, func(n *thing) bool { return n.address == t.address }) {
			t.address = t.address.Next()
		}
	case t.kind == KindClassicLoadBalancer && t.stack != nil:
		r.account.hasBalancerRole = true
	case t.far != nil:
		t.far.store.add(&thing{kind: t.kind, id: t.id, state: t.state, uses: t.uses, far: r})
	}
}
