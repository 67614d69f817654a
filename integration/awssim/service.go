package awssim

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"reflect"
	"regexp"

	"github.com/aws/aws-sdk-go/private/protocol/xml/xmlutil"
)

type protocol int

const (
	queryProtocol protocol = iota
	ec2Protocol
	restProtocol
)

type service struct {
	name       string
	protocol   protocol
	operations map[string]operation
	// The service's codes for a rate limit, a failure of its own and a denial.
	throttled, failed, denied string
}

// services is keyed by signing name, which the two load balancer APIs share.
var services = map[string]*service{
	"sts":                  {"sts", queryProtocol, stsOperations, "Throttling", "InternalFailure", "AccessDenied"},
	"cloudformation":       {"cloudformation", queryProtocol, stackOperations, "Throttling", "InternalFailure", "AccessDenied"},
	"ec2":                  {"ec2", ec2Protocol, ec2Operations, "RequestLimitExceeded", "InternalError", "UnauthorizedOperation"},
	"elasticloadbalancing": {"elb", queryProtocol, classicOperations, "Throttling", "InternalFailure", "AccessDenied"},
	"route53":              {"route53", restProtocol, dnsOperations, "Throttling", "InternalFailure", "AccessDenied"},
}

var elbv2Service = &service{"elbv2", queryProtocol, balancerOperations, "Throttling", "InternalFailure", "AccessDenied"}

var restRoutes = map[string]*regexp.Regexp{
	"ListHostedZones":          regexp.MustCompile(`^GET /2013-04-01/hostedzone$`),
	"ListHostedZonesByName":    regexp.MustCompile(`^GET /2013-04-01/hostedzonesbyname$`),
	"GetHostedZone":            regexp.MustCompile(`^GET /2013-04-01/hostedzone/(?P<Id>[^/]+)$`),
	"ListResourceRecordSets":   regexp.MustCompile(`^GET /2013-04-01/hostedzone/(?P<Id>[^/]+)/rrset$`),
	"ChangeResourceRecordSets": regexp.MustCompile(`^POST /2013-04-01/hostedzone/(?P<Id>[^/]+)/rrset/?$`),
	"ListTagsForResource":      regexp.MustCompile(`^GET /2013-04-01/tags/(?P<ResourceType>[^/]+)/(?P<ResourceId>[^/]+)$`),
	"ListTagsForResources":     regexp.MustCompile(`^POST /2013-04-01/tags/(?P<ResourceType>[^/]+)$`),
}

// route names a request's action. A REST path's parameters join the form.
func (s *service) route(req *http.Request) string {
	if s.protocol == restProtocol {
		for action, pattern := range restRoutes {
			if match := pattern.FindStringSubmatch(req.Method + " " + req.URL.Path); match != nil {
				for i, name := range pattern.SubexpNames()[1:] {
					req.Form.Set(name, match[i+1])
				}
				return action
			}
		}
	}
	return req.Form.Get("Action")
}

func (s *service) decode(req *http.Request, input any) *refusal {
	if s.protocol == restProtocol && req.Method == http.MethodPost {
		if err := xmlutil.UnmarshalXML(input, xml.NewDecoder(req.Body), ""); err != nil {
			return invalid("Malformed body: %v", err)
		}
	}
	if err := newForm(req.Form).decode(reflect.ValueOf(input), "", s.protocol == ec2Protocol); err != nil {
		return err
	}
	if v, ok := input.(interface{ Validate() error }); ok {
		if err := v.Validate(); err != nil {
			return invalid("%v", err)
		}
	}
	return nil
}

func (s *service) reply(w http.ResponseWriter, action string, output any) (code string) {
	var b bytes.Buffer
	switch s.protocol {
	case queryProtocol:
		b.WriteString("<" + action + "Response>")
		encodeXML(&b, action+"Result", "", reflect.ValueOf(output))
		b.WriteString("</" + action + "Response>")
	default:
		encodeXML(&b, action+"Response", "", reflect.ValueOf(output))
	}
	_, _ = b.WriteTo(w) // w is the log's recorder
	return ""
}

func (s *service) reject(w http.ResponseWriter, e *refusal) (code string) {
	w.WriteHeader(cmp.Or(e.status, http.StatusBadRequest))
	detail := fmt.Sprintf("<Error><Code>%s</Code><Message>%s</Message></Error>", escape(e.code), escape(e.message))
	switch s.protocol {
	case ec2Protocol:
		_, _ = fmt.Fprintf(w, "<Response><Errors>%s</Errors><RequestID>%s</RequestID></Response>", detail, w.Header().Get(requestIDHeader))
	default:
		_, _ = fmt.Fprintf(w, "<ErrorResponse>%s<RequestId>%s</RequestId></ErrorResponse>", detail, w.Header().Get(requestIDHeader))
	}
	return e.code
}

func (s *service) throttle() *refusal {
	if s.protocol == ec2Protocol {
		return refuse(s.throttled, "Request limit exceeded.").withStatus(http.StatusServiceUnavailable)
	}
	return refuse(s.throttled, "Rate exceeded")
}
