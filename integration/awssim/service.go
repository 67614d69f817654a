package awssim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go/private/protocol/json/jsonutil"
	"github.com/aws/aws-sdk-go/private/protocol/xml/xmlutil"
)

type protocol int

const (
	queryProtocol protocol = iota
	ec2Protocol
	restProtocol
	jsonProtocol
	s3Protocol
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

	"iam": {"iam", queryProtocol, iamOperations, "Throttling", "ServiceFailure", "AccessDenied"},
	"kms": {"kms", jsonProtocol, keyOperations, "ThrottlingException", "KMSInternalException", "AccessDeniedException"},
	"s3":  {"s3", s3Protocol, bucketOperations, "SlowDown", "InternalError", "AccessDenied"},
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
	switch s.protocol {
	case s3Protocol:
		return routeS3(req)
	case jsonProtocol:
		return strings.TrimPrefix(req.Header.Get("X-Amz-Target"), "TrentService.")
	case restProtocol:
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
	if err := s.decodeMembers(req, input); err != nil {
		return err
	}
	if v, ok := input.(interface{ Validate() error }); ok {
		if err := v.Validate(); err != nil {
			return invalid("%v", err)
		}
	}
	return nil
}

func (s *service) decodeMembers(req *http.Request, input any) *refusal {
	switch s.protocol {
	case s3Protocol:
		return decodeS3(req, input)
	case jsonProtocol:
		if err := jsonutil.UnmarshalJSON(input, req.Body); err != nil {
			return refuse("SerializationException", "%v", err)
		}
		// A fault tells one request from another by its form, since the body has been read.
		req.PostForm = url.Values{s.route(req): {fmt.Sprint(input)}}
		return nil
	}
	return newForm(req.Form).decode(reflect.ValueOf(input), "", s.protocol == ec2Protocol)
}

func (s *service) reply(w http.ResponseWriter, action string, output any) (code string) {
	var b bytes.Buffer
	switch s.protocol {
	case s3Protocol:
		encodeS3(w, &b, action, output)
	case jsonProtocol:
		body, _ := jsonutil.BuildJSON(output) // the SDK's outputs are plain data
		b.Write(body)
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
	case s3Protocol:
		_, _ = fmt.Fprint(w, detail)
	case jsonProtocol:
		_ = json.NewEncoder(w).Encode(map[string]string{"__type": e.code, "message": e.message})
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
	if s.protocol == s3Protocol {
		return refuse(s.throttled, "Please reduce your request rate.").withStatus(http.StatusServiceUnavailable)
	}
	return refuse(s.throttled, "Rate exceeded")
}
