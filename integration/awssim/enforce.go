package awssim

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/sts"
)

type binding struct {
	principals string
	policies   []*Policy
}

// Enforce attaches policies to the users and roles whose ARN matches a pattern,
// in which * is a wildcard. From then on they may do only what their policies
// allow. Principals that no pattern matches may do anything.
func (s *Sim) Enforce(principals string, policies ...*Policy) {
	s.state.Lock()
	defer s.state.Unlock()
	s.bindings = append(s.bindings, binding{principals, policies})
}

func (s *Sim) policiesOf(who session) (policies []*Policy, bound bool) {
	for _, b := range s.bindings {
		if glob(b.principals, who.principal()) {
			policies, bound = append(policies, b.policies...), true
		}
	}
	if role := s.role(who.role); role != nil {
		policies, bound = append(policies, role.role.policies...), true
	}
	return policies, bound
}

// perform runs an operation for a caller, if the caller may.
func (r *Region) perform(who session, action string, o operation, input any) (any, *refusal) {
	defer r.lock()()
	r.caller = who
	defer func() { r.caller = session{} }()
	if err := r.permit(who, r.asks(action, input)...); err != nil {
		return nil, err
	}
	return o.run(r, input)
}

// permit refuses the first request that the caller's policies do not allow. Seeds have no caller.
func (r *Region) permit(who session, asks ...ask) *refusal {
	if who.arn == "" {
		return nil
	}
	policies, bound := r.sim.policiesOf(who)
	if !bound {
		return nil
	}
	for _, a := range asks {
		a.who = who
		owner := r.account.id
		if home := r.sim.homeOfBucket(strings.TrimPrefix(a.resource, bucketARN)); home != nil {
			owner = home.account.id
		}
		switch allowed, denied := judge(a.with("aws:requestedregion", r.name).with("aws:resourceaccount", owner), policies...); {
		case denied:
			return denial(a, "with an explicit deny in an identity-based policy")
		case !allowed:
			r.violate("no policy of %s allows %s on %s", who.principal(), a.action, a.resource)
			return denial(a, "because no identity-based policy allows the "+a.action+" action")
		}
	}
	return nil
}

func denial(a ask, why string) *refusal {
	message := fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s %s", a.who.arn, a.action, a.resource, why)
	switch service, _, _ := strings.Cut(a.action, ":"); service {
	case "ec2":
		return refuse("UnauthorizedOperation", "You are not authorized to perform this operation. %s", message).withStatus(http.StatusForbidden)
	case "kms":
		return refuse("AccessDeniedException", "%s", message)
	}
	return refuse("AccessDenied", "%s", message).withStatus(http.StatusForbidden)
}

// stringField reads a member of an SDK input, which is empty if the input has none.
func stringField(input any, name string) string {
	if f := reflect.ValueOf(input).Elem().FieldByName(name); f.IsValid() {
		value, _ := f.Interface().(*string)
		return aws.StringValue(value)
	}
	return ""
}

// asks lists what a call, named as in the log, needs.
func (r *Region) asks(action string, input any) []ask {
	service, name, _ := strings.Cut(action, ":")
	a := ask{action: action, resource: "*"}
	switch service {
	case "sts":
		in, assumes := input.(*sts.AssumeRoleInput)
		if !assumes {
			return nil // GetCallerIdentity cannot be denied
		}
		a.resource = *in.RoleArn
		return []ask{a.with("sts:externalid", aws.StringValue(in.ExternalId))}
	case "s3":
		return bucketAsks(name, input)
	case "kms":
		return r.keyAsks(a, input)
	case "cloudformation":
		return r.stackAsks(a, input)
	case "elb", "elbv2":
		a.action = "elasticloadbalancing:" + name
	}
	// The Describe calls of EC2 and of load balancing have no resource-level permissions.
	if target := cmp.Or(r.idOf(input), targetOf(input)); target != "" && !strings.HasPrefix(name, "Describe") {
		t := r.thing(target)
		if t == nil {
			t = &thing{id: target, kind: kindOfID(service, target)}
		}
		a.resource, a.resourceTags = r.arnOf(t), t.allTags()
	}
	return []ask{a}
}

func (r *Region) stackAsks(a ask, input any) []ask {
	name := cmp.Or(r.idOf(input), stringField(input, "StackName"))
	if s := r.findStack(name); s != nil {
		a.resource, a.resourceTags = s.id, s.tags
	} else if strings.HasPrefix(name, "arn:") {
		a.resource = name
	} else if name != "" {
		a.resource = r.arn("cloudformation", "stack/"+name+"/*")
	}
	switch in := input.(type) {
	case *cfn.CreateStackInput:
		a.requestTags = stackTags(in.Tags)
	case *cfn.UpdateStackInput:
		a.requestTags = stackTags(in.Tags)
	case *cfn.CreateChangeSetInput:
		a.requestTags = stackTags(in.Tags)
	case *cfn.DescribeStacksInput:
		if name == "" {
			return []ask{a, {action: "cloudformation:ListStacks", resource: "*"}}
		}
	}
	return []ask{a}
}

// idOf is the id of what a call names in another way: by a key's alias or ARN,
// a role's name, or the ARN of a stack's change set.
func (r *Region) idOf(input any) string {
	if key := stringField(input, "KeyId"); key != "" {
		if t, err := r.findKey(key, true); err == nil {
			return t.id
		}
	}
	if name := stringField(input, "RoleName"); name != "" {
		if t := r.roleNamed(name); t != nil {
			return t.id
		}
		return r.roleARN("/", name)
	}
	if c := r.changeSets[stringField(input, "ChangeSetName")]; c != nil {
		return c.stack.id
	}
	return ""
}

// loggedTarget names a call's target as Inventory does.
func (r *Region) loggedTarget(input any) string {
	defer r.lock()()
	return cmp.Or(r.idOf(input), targetOf(input))
}

var ec2ResourceNames = map[Kind]string{
	KindVPC: "vpc", KindSubnet: "subnet", KindSecurityGroup: "security-group", KindInterface: "network-interface",
	KindVolume: "volume", KindInstance: "instance", KindPeering: "vpc-peering-connection", KindRouteTable: "route-table",
	KindAddress: "elastic-ip", KindNATGateway: "natgateway", kindGateway: "internet-gateway", kindEndpoint: "vpc-endpoint",
}

// kindOfID tells what a missing thing would have been.
func kindOfID(service, id string) Kind {
	switch service {
	case "route53":
		return KindHostedZone
	case "elb":
		return KindClassicLoadBalancer
	}
	prefix, _, _ := strings.Cut(id, "-")
	for kind := range ec2ResourceNames {
		if resourceTypes[kind].prefix == prefix {
			return kind
		}
	}
	return ""
}

func (r *Region) arnOf(t *thing) string {
	id := cmp.Or(t.id, "*")
	switch {
	case strings.HasPrefix(id, "arn:"):
		return id
	case t.kind == KindRole:
		return r.roleARN(t.role.path, t.name)
	case t.kind == KindKey:
		return r.arn("kms", "key/"+id)
	case t.kind == KindHostedZone:
		return "arn:aws:route53:::hostedzone/" + id
	case t.kind == KindClassicLoadBalancer:
		return r.arn("elasticloadbalancing", "loadbalancer/"+cmp.Or(t.name, id))
	}
	return r.arn("ec2", ec2ResourceNames[t.kind]+"/"+id)
}
