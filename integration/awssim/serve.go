package awssim

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/elbv2"
	"github.com/aws/aws-sdk-go/service/route53"
	"github.com/aws/aws-sdk-go/service/sts"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

const requestIDHeader = "X-Amzn-Requestid"

type effect int

const (
	reads effect = iota
	writes
	destroys
)

// operation ties an action to the SDK's input and output structs.
type operation struct {
	effect effect
	input  func() any
	output func() any
	run    func(r *Region, input any) (any, *refusal)
}

func op[I, O any](e effect, run func(*Region, *I) (*O, *refusal)) operation {
	return operation{
		effect: e,
		input:  func() any { return new(I) },
		output: func() any { return new(O) },
		run: func(r *Region, input any) (any, *refusal) {
			return run(r, input.(*I))
		},
	}
}

var credentialScope = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/aws4_request`)

func (s *Sim) serve(caller string, w http.ResponseWriter, req *http.Request) {
	scope := credentialScope.FindStringSubmatch(req.Header.Get("Authorization"))
	if scope == nil || services[scope[3]] == nil || req.ParseForm() != nil {
		services["sts"].reject(w, refuse("IncompleteSignature", "The request is not signed for a simulated service").withStatus(http.StatusForbidden))
		return
	}
	who, svc := s.session(scope[1]), services[scope[3]]
	if svc.name == "elb" && req.Form.Get("Version") == "2015-12-01" {
		svc = elbv2Service
	}
	action := svc.route(req)
	region := s.Region(who.account, scope[2])
	call := sim.Call{Caller: caller, Action: svc.name + ":" + action}

	var input any
	malformed := refuse("InvalidAction", "The action %s is not valid for this web service.", action)
	operation, known := svc.operations[action]
	if known {
		input = operation.input()
		malformed = svc.decode(req, input)
		call.Target = region.loggedTarget(input)
		call.Write = operation.effect != reads
		call.Destructive = operation.effect == destroys || malformed == nil && region.removes(input)
	}
	if _, assumes := input.(*sts.AssumeRoleInput); assumes {
		region = s.Region(cmp.Or(accountOfRole(call.Target), who.account), scope[2])
	}
	call.Scope = region.Scope()

	requestID := fmt.Sprintf("00000000-0000-4000-8000-%012x", s.serial.Add(1))
	s.config.Log.Serve(w, sim.Exchange{
		Call:      call,
		Request:   req,
		Latency:   s.config.Latency,
		EmptyPage: svc.emptyPage(action, input, requestID),
		Apply: func(w http.ResponseWriter) string {
			w.Header().Set(requestIDHeader, requestID)
			if err := cmp.Or(s.authorize(who, svc, call.Action), region.admit(svc), malformed); err != nil {
				return svc.reject(w, err)
			}
			output, err := region.perform(who, call.Action, operation, input)
			if err != nil {
				return svc.reject(w, err)
			}
			if identity, ok := output.(*sts.GetCallerIdentityOutput); ok {
				identity.Arn = &who.arn
			}
			return svc.reply(w, action, output)
		},
		Reject: func(w http.ResponseWriter, f sim.Fault) string {
			w.Header().Set(requestIDHeader, requestID)
			switch f.Effect {
			case sim.Throttle:
				return svc.reject(w, svc.throttle())
			case sim.Refuse:
				return svc.reject(w, &refusal{status: f.Status, code: cmp.Or(f.Code, svc.denied), message: f.Message})
			default:
				return svc.reject(w, refuse(svc.failed, "An internal error has occurred").withStatus(http.StatusInternalServerError))
			}
		},
	})
}

// admit takes a token from the region's bucket, which STS does not draw on.
func (r *Region) admit(svc *service) *refusal {
	if limiter := r.limiter.Load(); limiter != nil && svc.name != "sts" && !limiter.Allow() {
		return svc.throttle()
	}
	return nil
}

var targetFields = []string{
	"StackName", "RoleArn", "GroupId", "NetworkInterfaceId", "VolumeId", "VpcPeeringConnectionId",
	"LoadBalancerName", "LoadBalancerArn", "TargetGroupArn", "HostedZoneId", "Id", "ResourceId",
	"Bucket", "AliasName", "KeyId",
}

func targetOf(input any) string {
	if tagging, ok := input.(*ec2.CreateTagsInput); ok {
		return aws.StringValue(first(tagging.Resources))
	}
	v := reflect.ValueOf(input).Elem()
	if f := v.FieldByName("AttachmentId"); f.IsValid() && !f.IsNil() {
		return interfaceOfAttachment(f.Elem().String())
	}
	for _, name := range targetFields {
		if f := v.FieldByName(name); f.IsValid() && !f.IsNil() {
			return f.Elem().String()
		}
	}
	return ""
}

// removes judges the writes that are destructive only with some arguments.
func (r *Region) removes(input any) bool {
	switch in := input.(type) {
	case *cloudformation.UpdateTerminationProtectionInput:
		return !aws.BoolValue(in.EnableTerminationProtection)
	case *cloudformation.UpdateStackInput:
		return r.dropsResources(in)
	case *cloudformation.ExecuteChangeSetInput:
		return r.executesRemoval(in)
	case *elbv2.ModifyLoadBalancerAttributesInput:
		return slices.ContainsFunc(in.Attributes, func(a *elbv2.LoadBalancerAttribute) bool {
			return aws.StringValue(a.Key) == protectionAttribute && aws.StringValue(a.Value) == "false"
		})
	case *route53.ChangeResourceRecordSetsInput:
		return slices.ContainsFunc(in.ChangeBatch.Changes, func(c *route53.Change) bool { return *c.Action == route53.ChangeActionDelete })
	}
	return false
}
