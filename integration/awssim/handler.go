package awssim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// handler is what CloudFormation does for a resource type. Lists are space-separated.
//
// The create-only properties are those of AWS's resource schemas. So are the permissions
// of VPCs, peerings, NAT gateways, route tables, their routes and associations, egress
// rules and hosted zones, less those that only a property outside this table calls for.
// The other types' permissions are the API calls that their properties stand for.
type handler struct {
	service                 string
	createOnly, conditional string
	read, create, remove    string
	tag, untag              string
	// set is needed at creation if the property is there, and change when it changes.
	set, change map[string]string
}

type needs = map[string]string

func taggedEC2(h handler) handler {
	h.tag, h.untag = "CreateTags", "DeleteTags"
	return h
}

var handlers = map[Kind]handler{
	KindVPC: taggedEC2(handler{
		createOnly: "CidrBlock", conditional: "InstanceTenancy", read: "DescribeVpcs", create: "CreateVpc ModifyVpcAttribute", remove: "DeleteVpc",
		change: needs{"EnableDnsSupport": "ModifyVpcAttribute", "EnableDnsHostnames": "ModifyVpcAttribute", "InstanceTenancy": "ModifyVpcTenancy"},
	}),
	kindCIDRBlock: {createOnly: "VpcId CidrBlock", read: "DescribeVpcs", create: "AssociateVpcCidrBlock", remove: "DisassociateVpcCidrBlock"},
	KindSubnet: taggedEC2(handler{
		createOnly: "VpcId AvailabilityZone AvailabilityZoneId CidrBlock", read: "DescribeSubnets", create: "CreateSubnet ModifySubnetAttribute", remove: "DeleteSubnet",
		change: needs{"MapPublicIpOnLaunch": "ModifySubnetAttribute"},
	}),
	kindGateway: taggedEC2(handler{read: "DescribeInternetGateways", create: "CreateInternetGateway", remove: "DeleteInternetGateway"}),
	kindAttachment: {
		createOnly: "VpcId", read: "DescribeInternetGateways", create: "AttachInternetGateway", remove: "DetachInternetGateway",
		change: needs{"InternetGatewayId": "AttachInternetGateway DetachInternetGateway"},
	},
	KindAddress: taggedEC2(handler{createOnly: "NetworkBorderGroup TransferAddress IpamPoolId Address", read: "DescribeAddresses", create: "AllocateAddress", remove: "ReleaseAddress"}),
	KindNATGateway: taggedEC2(handler{
		createOnly: "SubnetId ConnectivityType AllocationId PrivateIpAddress", read: "DescribeNatGateways", create: "CreateNatGateway", remove: "DeleteNatGateway",
	}),
	KindRouteTable: taggedEC2(handler{createOnly: "VpcId", read: "DescribeRouteTables", create: "CreateRouteTable", remove: "DeleteRouteTable"}),
	KindRoute: {
		createOnly: "RouteTableId DestinationCidrBlock", read: "DescribeRouteTables", create: "CreateRoute", remove: "DeleteRoute",
		change: needs{"GatewayId": "ReplaceRoute", "NatGatewayId": "ReplaceRoute", "VpcPeeringConnectionId": "ReplaceRoute"},
	},
	kindAssociation: {
		createOnly: "SubnetId RouteTableId", read: "DescribeSubnets DescribeRouteTables",
		create: "AssociateRouteTable ReplaceRouteTableAssociation", remove: "DisassociateRouteTable",
	},
	kindEndpoint: taggedEC2(handler{
		createOnly: "ServiceName VpcEndpointType VpcId", read: "DescribeVpcEndpoints", create: "CreateVpcEndpoint", remove: "DeleteVpcEndpoints",
		change: needs{"RouteTableIds": "ModifyVpcEndpoint", "PolicyDocument": "ModifyVpcEndpoint"},
	}),
	KindPeering: taggedEC2(handler{
		createOnly: "PeerRegion PeerOwnerId PeerVpcId PeerRoleArn VpcId", read: "DescribeVpcPeeringConnections",
		create: "CreateVpcPeeringConnection AcceptVpcPeeringConnection", remove: "DeleteVpcPeeringConnection",
	}),
	KindSecurityGroup: taggedEC2(handler{
		createOnly: "GroupDescription GroupName VpcId", read: "DescribeSecurityGroups", create: "CreateSecurityGroup", remove: "DeleteSecurityGroup",
		set: needs{"SecurityGroupIngress": "AuthorizeSecurityGroupIngress", "SecurityGroupEgress": "AuthorizeSecurityGroupEgress RevokeSecurityGroupEgress"},
		change: needs{
			"SecurityGroupIngress": "AuthorizeSecurityGroupIngress RevokeSecurityGroupIngress UpdateSecurityGroupRuleDescriptionsIngress",
			"SecurityGroupEgress":  "AuthorizeSecurityGroupEgress RevokeSecurityGroupEgress UpdateSecurityGroupRuleDescriptionsEgress",
		},
	}),
	kindIngress: {
		createOnly: "GroupId GroupName IpProtocol FromPort ToPort CidrIp CidrIpv6 SourcePrefixListId SourceSecurityGroupId SourceSecurityGroupName SourceSecurityGroupOwnerId",
		read:       "DescribeSecurityGroupRules", create: "AuthorizeSecurityGroupIngress", remove: "RevokeSecurityGroupIngress",
		change: needs{"Description": "UpdateSecurityGroupRuleDescriptionsIngress"},
	},
	kindEgress: {
		createOnly: "GroupId IpProtocol FromPort ToPort CidrIp CidrIpv6 DestinationPrefixListId DestinationSecurityGroupId",
		read:       "DescribeSecurityGroupRules", create: "AuthorizeSecurityGroupEgress RevokeSecurityGroupEgress", remove: "RevokeSecurityGroupEgress",
		change: needs{"Description": "UpdateSecurityGroupRuleDescriptionsEgress"},
	},
	KindInterface: taggedEC2(handler{
		createOnly: "PrivateIpAddress InterfaceType SubnetId", read: "DescribeNetworkInterfaces", create: "CreateNetworkInterface", remove: "DeleteNetworkInterface",
		change: needs{"GroupSet": "ModifyNetworkInterfaceAttribute"},
	}),
	KindVolume: taggedEC2(handler{read: "DescribeVolumes", create: "CreateVolume", remove: "DeleteVolume", change: needs{"Size": "ModifyVolume"}}),
	KindInstance: taggedEC2(handler{
		createOnly: "AvailabilityZone ImageId KeyName PrivateIpAddress SubnetId", conditional: "InstanceType SecurityGroupIds UserData",
		read: "DescribeInstances", create: "RunInstances", remove: "TerminateInstances",
	}),
	KindClassicLoadBalancer: {
		service: "elasticloadbalancing", createOnly: "LoadBalancerName Scheme", conditional: "AvailabilityZones HealthCheck Subnets",
		read: "DescribeLoadBalancers", create: "CreateLoadBalancer", remove: "DeleteLoadBalancer", tag: "AddTags", untag: "RemoveTags",
		set: needs{"HealthCheck": "ConfigureHealthCheck", "CrossZone": "ModifyLoadBalancerAttributes", "ConnectionSettings": "ModifyLoadBalancerAttributes"},
		change: needs{
			"HealthCheck": "ConfigureHealthCheck", "CrossZone": "ModifyLoadBalancerAttributes", "ConnectionSettings": "ModifyLoadBalancerAttributes",
			"Subnets": "AttachLoadBalancerToSubnets DetachLoadBalancerFromSubnets", "SecurityGroups": "ApplySecurityGroupsToLoadBalancer",
			"Listeners": "CreateLoadBalancerListeners DeleteLoadBalancerListeners",
		},
	},
	KindHostedZone: {
		service: "route53", createOnly: "Name", read: "GetChange", create: "CreateHostedZone", remove: "DeleteHostedZone ListQueryLoggingConfigs",
		tag: "ChangeTagsForResource ListTagsForResource", untag: "ChangeTagsForResource",
		set:    needs{"VPCs": "AssociateVPCWithHostedZone ec2:DescribeVpcs"},
		change: needs{"HostedZoneConfig": "UpdateHostedZoneComment", "VPCs": "AssociateVPCWithHostedZone DisassociateVPCFromHostedZone ec2:DescribeVpcs"},
	},
	KindRecord: {
		service: "route53", createOnly: "HostedZoneId HostedZoneName Name", read: "GetHostedZone ListResourceRecordSets GetChange",
		create: "ChangeResourceRecordSets", remove: "ChangeResourceRecordSets", set: needs{"HostedZoneName": "ListHostedZones"},
		change: needs{"TTL": "ChangeResourceRecordSets", "ResourceRecords": "ChangeResourceRecordSets", "AliasTarget": "ChangeResourceRecordSets"},
	},
	KindRole: {
		service: "iam", createOnly: "Path RoleName", read: "GetRole", create: "CreateRole", tag: "TagRole", untag: "UntagRole",
		remove: "DeleteRole DeleteRolePolicy ListRolePolicies ListAttachedRolePolicies",
		set:    needs{"Policies": "PutRolePolicy GetRolePolicy", "ManagedPolicyArns": "AttachRolePolicy"},
		change: needs{
			"Policies": "PutRolePolicy DeleteRolePolicy", "AssumeRolePolicyDocument": "UpdateAssumeRolePolicy",
			"ManagedPolicyArns": "AttachRolePolicy DetachRolePolicy", "Description": "UpdateRole",
		},
	},
}

func listed(names, name string) bool { return slices.Contains(strings.Fields(names), name) }

// permitHandler checks CloudFormation's own calls, which it makes as whoever started the operation.
func (r *Region) permitHandler(s *stack, t *thing, actions ...string) *refusal {
	if s.caller.arn == "" {
		return nil
	}
	h, subject := handlers[t.kind], t
	// Rules, routes and records have no ARN: their calls act on what holds them.
	if ec2ResourceNames[t.kind] == "" && h.service == "" || t.kind == KindRecord {
		subject = cmp.Or(r.thing(cmp.Or(t.parent, first(t.uses), t.vpc)), t)
	}
	base := ask{resource: r.arnOf(subject), resourceTags: subject.allTags(), requestTags: t.allTags()}.with("aws:calledvia", "cloudformation.amazonaws.com")
	var asks []ask
	for action := range strings.FieldsSeq(strings.Join(actions, " ") + " " + h.read) {
		a := base
		if a.action = action; !strings.Contains(action, ":") {
			a.action = cmp.Or(h.service, "ec2") + ":" + action
		}
		switch {
		case action == "GetChange":
			a.resource = "arn:aws:route53:::change/*"
		case strings.Contains(action, "Describe") || listed("CreateHostedZone ListHostedZones", action):
			a.resource, a.resourceTags = "*", nil
		}
		asks = append(asks, a)
	}
	// An account's first load balancer makes the service's role.
	if t.kind == KindClassicLoadBalancer && t.id == "" && !r.account.hasBalancerRole {
		const service = "elasticloadbalancing.amazonaws.com"
		linked := ask{action: "iam:CreateServiceLinkedRole", resource: r.roleARN("/aws-service-role/"+service+"/", "AWSServiceRoleForElasticLoadBalancing")}
		asks = append(asks, linked.with("iam:awsservicename", service))
	}
	return r.permit(s.caller, asks...)
}

func (r *Region) permitCreate(t *thing, properties map[string]any) *refusal {
	h := handlers[t.kind]
	actions := []string{h.create, h.tag}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		actions = append(actions, h.set[name])
	}
	return r.permitHandler(t.stack, t, actions...)
}

func (r *Region) permitUpdate(t, old *thing, changed []string) *refusal {
	h := handlers[t.kind]
	actions := each(changed, func(name string) string { return h.change[name] })
	before, after := tagMap(old.allTags()), tagMap(t.allTags())
	if !maps.Equal(before, after) {
		actions = append(actions, h.tag)
	}
	for key := range before {
		if _, kept := after[key]; !kept {
			actions = append(actions, h.untag)
		}
	}
	if len(present(actions...)) == 0 {
		return nil
	}
	return r.permitHandler(t.stack, old, actions...)
}

func (r *Region) destroyMember(s *stack, m *member) *refusal {
	if m.thing == nil {
		return nil
	}
	if err := r.permitHandler(s, m.thing, handlers[m.kind].remove); err != nil {
		return err
	}
	return r.destroy(m.thing)
}
