package awssim

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

var notFoundCodes = map[Kind]string{
	KindVPC:                 "InvalidVpcID.NotFound",
	KindSubnet:              "InvalidSubnetID.NotFound",
	KindSecurityGroup:       "InvalidGroup.NotFound",
	KindInterface:           "InvalidNetworkInterfaceID.NotFound",
	KindVolume:              "InvalidVolume.NotFound",
	KindInstance:            "InvalidInstanceID.NotFound",
	KindPeering:             "InvalidVpcPeeringConnectionID.NotFound",
	KindClassicLoadBalancer: "LoadBalancerNotFound",
	KindLoadBalancer:        "LoadBalancerNotFound",
	KindTargetGroup:         "TargetGroupNotFound",
	KindAddress:             "InvalidAllocationID.NotFound",
	KindNATGateway:          "NatGatewayNotFound",
	KindRouteTable:          "InvalidRouteTableID.NotFound",
}

func (k Kind) short() string { return string(k[strings.LastIndex(string(k), ":")+1:]) }

func (r *Region) storeOf(kind Kind) *store {
	if kind == KindHostedZone || kind == KindRecord || kind == KindRole {
		return r.account.dns
	}
	return r.store
}

func (r *Region) need(kind Kind, id string) (*thing, *refusal) {
	if t := r.storeOf(kind).get(kind, id); t != nil {
		return t, nil
	}
	if kind == KindHostedZone {
		return nil, refuse("NoSuchHostedZone", "No hosted zone found with ID: %s", id).withStatus(http.StatusNotFound)
	}
	return nil, refuse(notFoundCodes[kind], "The %s '%s' does not exist", kind.short(), id)
}

func (r *Region) needAll(kind Kind, ids []*string) ([]*thing, *refusal) {
	var found []*thing
	for _, id := range ids {
		t, err := r.need(kind, *id)
		if err != nil {
			return nil, err
		}
		found = append(found, t)
	}
	slices.SortFunc(found, bySerial)
	return slices.Compact(found), nil
}

// create checks a thing, names it, and adds it along with what AWS makes for it.
func (r *Region) create(t *thing) *refusal {
	if err := r.place(t); err != nil {
		return err
	}
	if err := r.conflict(t); err != nil {
		return err
	}
	switch t.kind {
	case KindClassicLoadBalancer:
		t.id = t.name
	case KindLoadBalancer:
		t.id = r.arn("elasticloadbalancing", fmt.Sprintf("loadbalancer/net/%s/%016x", t.name, r.sim.serial.Add(1)))
	case KindTargetGroup:
		t.id = r.arn("elasticloadbalancing", fmt.Sprintf("targetgroup/%s/%016x", t.name, r.sim.serial.Add(1)))
	case KindHostedZone:
		t.id = fmt.Sprintf("Z%019X", r.sim.serial.Add(1))
	case KindRecord:
		t.id = recordID(t.parent, t.record)
	case KindRole:
		t.id = r.roleARN(t.role.path, t.name)
	default:
		t.id = r.newID(cmp.Or(resourceTypes[t.kind].prefix, strings.ToLower(t.kind.short())))
	}
	r.settle(t)
	r.storeOf(t.kind).add(t)
	for _, part := range r.partsOf(t) {
		r.addPart(t, part)
	}
	return nil
}

func (r *Region) addPart(parent, part *thing) {
	part.parent, part.stack, part.implicit = parent.id, parent.stack, true
	if part.id == "" {
		part.id = r.newID(resourceTypes[part.kind].prefix)
	}
	r.storeOf(part.kind).add(part)
}

// place checks that all that t names exists, and that its subnets and groups share its VPC.
func (r *Region) place(t *thing) *refusal {
	if t.parent != "" && r.storeOf(t.kind).things[t.parent] == nil {
		return refuse("InvalidID.NotFound", "The ID '%s' does not exist", t.parent)
	}
	for _, id := range t.uses {
		used := r.store.things[id]
		switch {
		case used == nil && t.kind != KindPeering:
			return refuse("InvalidID.NotFound", "The ID '%s' does not exist", id)
		case used == nil || used.vpc == "" || t.rule != nil || t.kind == KindVolume:
		case t.vpc != "" && t.vpc != used.vpc:
			return refuse("InvalidParameterValue", "%s belongs to a different network than %s", id, t.vpc)
		default:
			t.vpc, t.zone = used.vpc, cmp.Or(t.zone, used.zone)
		}
	}
	if t.vpc == "" {
		return nil
	}
	_, err := r.need(KindVPC, t.vpc)
	return err
}

var (
	balancerNamePattern = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?$`)
	zoneSuffixPattern   = regexp.MustCompile(`^[a-f]$`)
)

// conflict says why a new thing cannot exist next to those that do.
func (r *Region) conflict(t *thing) *refusal {
	switch t.kind {
	case KindVPC, kindCIDRBlock:
		if bits := t.cidr.Bits(); bits < 16 || bits > 28 {
			return refuse("InvalidVpc.Range", "The CIDR '%s' is invalid.", t.cidr)
		}
		if t.kind == kindCIDRBlock {
			return r.blockConflict(t)
		}
	case KindRoute:
		return r.routeConflict(t)
	case kindIngress, kindEgress:
		return r.ruleConflict(t)
	case KindRole:
		if r.roleNamed(t.name) != nil {
			return refuse("EntityAlreadyExists", "Role with name %s already exists.", t.name).withStatus(http.StatusConflict)
		}
	case KindSubnet:
		return r.subnetConflict(t)
	case KindSecurityGroup:
		if slices.ContainsFunc(ofKind(r.store.inVPC(t.vpc), t.kind), func(g *thing) bool { return g.name == t.name }) {
			return refuse("InvalidGroup.Duplicate", "The security group '%s' already exists for VPC '%s'", t.name, t.vpc)
		}
	case KindClassicLoadBalancer, KindLoadBalancer, KindTargetGroup:
		if !balancerNamePattern.MatchString(t.name) {
			return invalid("Name '%s' must be at most 32 letters, digits and inner hyphens", t.name)
		}
		if len(r.store.find(t.kind, "name", t.name)) > 0 {
			return refuse("Duplicate"+t.kind.short()+"Name", "%s already exists", t.name)
		}
	case KindRecord:
		return r.recordConflict(r.account.dns.things[t.parent], t.record)
	}
	return nil
}

func (r *Region) subnetConflict(t *thing) *refusal {
	if suffix, ok := strings.CutPrefix(t.zone, r.name); !ok || !zoneSuffixPattern.MatchString(suffix) {
		return refuse("InvalidParameterValue", "Value (%s) for parameter availabilityZone is invalid.", t.zone)
	}
	ranges := append(ofKind(r.store.inVPC(t.vpc), kindCIDRBlock), r.store.things[t.vpc])
	holds := func(block *thing) bool {
		return block != nil && block.cidr.Contains(t.cidr.Addr()) && block.cidr.Bits() <= t.cidr.Bits()
	}
	if t.cidr.Bits() > 28 || !slices.ContainsFunc(ranges, holds) {
		return refuse("InvalidSubnet.Range", "The CIDR '%s' is invalid.", t.cidr)
	}
	if slices.ContainsFunc(ofKind(r.store.inVPC(t.vpc), KindSubnet), func(s *thing) bool { return s.cidr.Overlaps(t.cidr) }) {
		return refuse("InvalidSubnet.Conflict", "The CIDR '%s' conflicts with another subnet", t.cidr)
	}
	return nil
}

// partsOf lists what AWS makes along with t.
func (r *Region) partsOf(t *thing) []*thing {
	switch t.kind {
	case KindVPC:
		return []*thing{{kind: KindSecurityGroup, name: "default", vpc: t.id}}
	case KindHostedZone:
		return apexRecords(t)
	case KindClassicLoadBalancer:
		return r.interfacesOf(t, "ELB "+t.name)
	case KindLoadBalancer:
		_, name, _ := strings.Cut(t.id, "loadbalancer/")
		return r.interfacesOf(t, "ELB "+name)
	case KindNATGateway:
		return r.interfacesOf(t, "Interface for NAT Gateway "+t.id)
	case KindInstance:
		return r.interfacesOf(t, "")
	}
	return nil
}

func (r *Region) interfacesOf(t *thing, description string) []*thing {
	shared := r.store.used(t, KindSecurityGroup)
	if t.kind == KindInstance {
		shared = append(shared, t.id)
	}
	return each(r.store.used(t, KindSubnet), func(subnet string) *thing {
		return &thing{
			kind: KindInterface, name: description, vpc: t.vpc, zone: r.store.things[subnet].zone,
			state: "in-use", public: t.public, uses: append([]string{subnet}, shared...),
		}
	})
}

// destroy deletes a thing, unless AWS would refuse.
func (r *Region) destroy(t *thing) *refusal {
	if t == nil || r.storeOf(t.kind).things[t.id] != t {
		return nil
	}
	if err := r.obstacle(t); err != nil {
		return err
	}
	r.storeOf(t.kind).remove(t)
	return nil
}

func (r *Region) obstacle(t *thing) *refusal {
	const violation = "DependencyViolation"
	used := slices.ContainsFunc(r.store.users(t.id), func(u *thing) bool {
		return u.parent != t.id && (u.kind != KindPeering || u.state == "active")
	})
	inVPC := func(vpc string, match func(*thing) bool) bool { return slices.ContainsFunc(r.store.inVPC(vpc), match) }
	switch {
	case t.kind == KindVPC && (used || inVPC(t.id, func(u *thing) bool { return u.parent != t.id && u.kind != KindTargetGroup })):
		return refuse(violation, "The vpc '%s' has dependencies and cannot be deleted.", t.id)
	case t.kind == KindSubnet && used:
		return refuse(violation, "The subnet '%s' has dependencies and cannot be deleted.", t.id)
	case t.kind == KindSecurityGroup && t.implicit:
		return refuse("CannotDelete", "the specified group: %q name: \"default\" cannot be deleted by a user", t.id)
	case t.kind == kindAttachment && inVPC(t.vpc, func(u *thing) bool { return u.public }):
		return refuse(violation, "Network %s has some mapped public address(es). Please unmap those public address(es) before detaching the gateway.", t.vpc)
	case t.kind == kindCIDRBlock && inVPC(t.vpc, func(u *thing) bool { return u.kind == KindSubnet && u.cidr.Overlaps(t.cidr) }):
		return refuse("InvalidCidrBlock.InUse", "The vpc %s currently has a subnet within CIDR block %s", t.vpc, t.cidr)
	case t.kind == KindInterface && t.state == "in-use":
		return refuse("InvalidNetworkInterface.InUse", "Interface: [%s] in use.", t.id)
	case t.kind == KindVolume && t.state == "in-use":
		return refuse("VolumeInUse", "Volume %s is currently attached to %s", t.id, first(t.uses))
	case t.kind == KindTargetGroup && used:
		return refuse("ResourceInUse", "Target group '%s' is currently in use by a listener or a rule", t.id)
	case t.protected:
		return refuse("OperationNotPermitted", "Load balancer '%s' cannot be deleted because deletion protection is enabled", t.id)
	case t.kind == KindHostedZone && slices.ContainsFunc(r.account.dns.children(t.id), func(u *thing) bool { return !u.implicit }):
		return refuse("HostedZoneNotEmpty", "The specified hosted zone contains non-required resource record sets and so cannot be deleted.")
	case used && t.kind != KindInstance && t.kind != KindPeering:
		return refuse(violation, "resource %s has a dependent object", t.id)
	}
	return nil
}
