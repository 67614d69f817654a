package awssim

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/aws/aws-sdk-go/service/route53"
)

// resourceType says how to read a template's resource. Property lists are space-separated.
type resourceType struct {
	prefix     string
	required   string
	uses       string // properties that name what the resource keeps from being deleted
	name       string // the property that holds its name
	attributes []string
}

var resourceTypes = map[Kind]resourceType{
	KindVPC:           {prefix: "vpc", required: "CidrBlock", attributes: []string{"VpcId", "CidrBlock", "DefaultSecurityGroup"}},
	kindCIDRBlock:     {prefix: "vpc-cidr-assoc", required: "VpcId CidrBlock"},
	KindSubnet:        {prefix: "subnet", required: "VpcId CidrBlock", attributes: []string{"SubnetId", "VpcId", "CidrBlock", "AvailabilityZone"}},
	kindAttachment:    {prefix: "igw-attach", required: "VpcId InternetGatewayId", uses: "InternetGatewayId"},
	KindNATGateway:    {prefix: "nat", required: "SubnetId", uses: "SubnetId AllocationId", attributes: []string{"NatGatewayId"}},
	KindSecurityGroup: {prefix: "sg", required: "GroupDescription VpcId", name: "GroupName", attributes: []string{"GroupId", "VpcId"}},
	kindIngress:       {prefix: "sgr", required: "GroupId IpProtocol"},
	kindEgress:        {prefix: "sgr", required: "GroupId IpProtocol"},
	KindInterface:     {prefix: "eni", required: "SubnetId", uses: "SubnetId GroupSet", name: "Description", attributes: []string{"Id"}},
	KindVolume:        {prefix: "vol", required: "AvailabilityZone", attributes: []string{"VolumeId"}},
	KindInstance:      {prefix: "i", required: "SubnetId", uses: "SubnetId SecurityGroupIds", attributes: []string{"InstanceId"}},
	KindPeering:       {prefix: "pcx", required: "VpcId PeerVpcId", uses: "VpcId PeerVpcId", attributes: []string{"Id"}},
	KindHostedZone:    {required: "Name", attributes: []string{"Id", "NameServers"}},
	KindRecord:        {required: "Name Type"},
	KindRole:          {required: "AssumeRolePolicyDocument", name: "RoleName", attributes: []string{"Arn", "RoleId"}},
	KindClassicLoadBalancer: {
		required: "Listeners Subnets", uses: "Subnets SecurityGroups", name: "LoadBalancerName",
		attributes: []string{"DNSName", "CanonicalHostedZoneName", "CanonicalHostedZoneNameID"},
	},

	kindGateway:     {prefix: "igw", attributes: []string{"InternetGatewayId"}},
	KindAddress:     {prefix: "eipalloc", attributes: []string{"AllocationId", "PublicIp"}},
	KindRouteTable:  {prefix: "rtb", required: "VpcId", attributes: []string{"RouteTableId"}},
	KindRoute:       {required: "RouteTableId", uses: "RouteTableId"},
	kindAssociation: {prefix: "rtbassoc", required: "RouteTableId SubnetId", uses: "RouteTableId SubnetId"},
	kindEndpoint:    {prefix: "vpce", required: "VpcId ServiceName", uses: "RouteTableIds", attributes: []string{"Id"}},
}

// draft turns evaluated properties into a thing, and a group's inline rules.
func (r *Region) draft(s *stack, logicalID string, kind Kind, p map[string]any) (t *thing, rules []*thing, err *refusal) {
	spec := resourceTypes[kind]
	for name := range strings.FieldsSeq(spec.required) {
		if len(list(p[name])) == 0 || p[name] == "" {
			return nil, nil, invalid("Property %s cannot be empty.", name)
		}
	}
	t = &thing{
		kind: kind, stack: s, logicalID: logicalID, inherited: s.tags, state: "available",
		name: text(p[spec.name]), vpc: text(p["VpcId"]), zone: text(p["AvailabilityZone"]),
	}
	for name := range strings.FieldsSeq(spec.uses) {
		t.uses = append(t.uses, texts(p[name])...)
	}
	for _, entry := range append(list(p["Tags"]), list(p["HostedZoneTags"])...) {
		pair, _ := entry.(map[string]any)
		t.tags = append(t.tags, tag{text(pair["Key"]), text(pair["Value"])})
	}
	if err := checkTags(t.tags); err != nil {
		return nil, nil, err
	}
	if block := text(p["CidrBlock"]); block != "" {
		cidr, parseErr := netip.ParsePrefix(block)
		if parseErr != nil || !cidr.Addr().Is4() {
			return nil, nil, refuse("InvalidParameterValue", "Value (%s) for parameter cidrBlock is invalid.", block)
		}
		t.cidr = cidr.Masked()
	}

	switch kind {
	case KindSubnet:
		t.zone = cmp.Or(t.zone, r.name+"a")
	case KindNATGateway:
		t.public = true
	case KindRoute:
		err = draftRoute(t, p)
	case KindRole:
		err = draftRole(t, p)
	case KindPeering:
		t.vpc, t.state = "", "active"
	case KindClassicLoadBalancer:
		t.name = cmp.Or(t.name, fmt.Sprintf("%.20s-%x", logicalID, s.serial))
		t.public = p["Scheme"] != "internal"
	case KindSecurityGroup:
		t.name, t.description = cmp.Or(t.name, s.name+"-"+logicalID), text(p["GroupDescription"])
		for _, direction := range []Kind{kindIngress, kindEgress} {
			for _, entry := range list(p[direction.short()]) {
				properties, _ := entry.(map[string]any)
				rules = append(rules, ruleFrom(properties).thing(direction))
				err = cmp.Or(err, ruleFrom(properties).check())
			}
		}
	case kindIngress, kindEgress:
		drafted := ruleFrom(p).thing(kind)
		t.parent, t.rule, t.uses = text(p["GroupId"]), drafted.rule, drafted.uses
		err = t.rule.check()
	case KindHostedZone:
		t.name, t.public = dnsName(text(p["Name"])), p["VPCs"] == nil
		t.zone = reversed(t.name)
	case KindRecord:
		t.record = recordFrom(p)
		t.parent, err = r.zoneOfRecord(p)
		t.name = recordID(t.parent, t.record)
	}
	return t, rules, err
}

func ruleFrom(p map[string]any) rule {
	return newRule(text(p["IpProtocol"]), number(p["FromPort"]), number(p["ToPort"]), text(p["CidrIp"]),
		cmp.Or(text(p["SourceSecurityGroupId"]), text(p["DestinationSecurityGroupId"])))
}

func recordFrom(p map[string]any) *route53.ResourceRecordSet {
	set := &route53.ResourceRecordSet{Name: new(text(p["Name"])), Type: new(text(p["Type"]))}
	if alias, ok := p["AliasTarget"].(map[string]any); ok {
		set.AliasTarget = &route53.AliasTarget{
			DNSName: new(text(alias["DNSName"])), HostedZoneId: new(text(alias["HostedZoneId"])),
			EvaluateTargetHealth: new(text(alias["EvaluateTargetHealth"]) == "true"),
		}
	}
	if p["TTL"] != nil {
		set.TTL = new(number(p["TTL"]))
	}
	for _, value := range texts(p["ResourceRecords"]) {
		set.ResourceRecords = append(set.ResourceRecords, &route53.ResourceRecord{Value: &value})
	}
	return canonicalRecord(set)
}

// attribute answers Fn::GetAtt, or Ref when the name is empty.
func (r *Region) attribute(t *thing, name string) any {
	switch name {
	case "VpcId":
		return cmp.Or(t.vpc, t.id)
	case "Arn", "AllocationId":
		return t.id
	case "RoleId":
		return roleID(t)
	case "CidrBlock":
		return t.cidr.String()
	case "AvailabilityZone":
		return t.zone
	case "DefaultSecurityGroup":
		if group := first(r.store.children(t.id)); group != nil {
			return group.id
		}
	case "DNSName", "CanonicalHostedZoneName":
		return r.balancerHost(t)
	case "CanonicalHostedZoneNameID":
		return balancerZoneID
	case "NameServers":
		return each(nameServers, func(s string) any { return s })
	}
	return t.physicalID()
}

func (t *thing) physicalID() string {
	switch t.kind {
	case KindRecord:
		return strings.TrimSuffix(*t.record.Name, ".")
	case KindAddress:
		return t.address.String()
	case KindRole:
		return t.name
	}
	return t.id
}
