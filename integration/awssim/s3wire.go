package awssim

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/private/protocol/xml/xmlutil"
	"github.com/aws/aws-sdk-go/service/s3"
)

const bucketARN = "arn:aws:s3:::"

// s3Call names a request, and the permission that it needs if that has another name.
type s3Call struct{ action, permission string }

// s3Routes is keyed by method, path and subresource.
var s3Routes = map[string]s3Call{
	"GET /":                         {"ListBuckets", "ListAllMyBuckets"},
	"PUT /bucket":                   {"CreateBucket", ""},
	"HEAD /bucket":                  {"HeadBucket", "ListBucket"},
	"DELETE /bucket":                {"DeleteBucket", ""},
	"GET /bucket?location":          {"GetBucketLocation", ""},
	"GET /bucket?list-type":         {"ListObjectsV2", "ListBucket"},
	"GET /bucket?versions":          {"ListObjectVersions", "ListBucketVersions"},
	"POST /bucket?delete":           {"DeleteObjects", ""},
	"PUT /bucket/key":               {"PutObject", ""},
	"GET /bucket/key":               {"GetObject", ""},
	"DELETE /bucket/key":            {"DeleteObject", ""},
	"PUT /bucket?acl":               {"PutBucketAcl", ""},
	"GET /bucket?acl":               {"GetBucketAcl", ""},
	"PUT /bucket?tagging":           {"PutBucketTagging", ""},
	"GET /bucket?tagging":           {"GetBucketTagging", ""},
	"PUT /bucket?logging":           {"PutBucketLogging", ""},
	"GET /bucket?logging":           {"GetBucketLogging", ""},
	"PUT /bucket?policy":            {"PutBucketPolicy", ""},
	"GET /bucket?policy":            {"GetBucketPolicy", ""},
	"DELETE /bucket?policy":         {"DeleteBucketPolicy", ""},
	"PUT /bucket?versioning":        {"PutBucketVersioning", ""},
	"GET /bucket?versioning":        {"GetBucketVersioning", ""},
	"PUT /bucket?ownershipControls": {"PutBucketOwnershipControls", ""},
	"GET /bucket?ownershipControls": {"GetBucketOwnershipControls", ""},
	"PUT /bucket?lifecycle":         {"PutBucketLifecycleConfiguration", "PutLifecycleConfiguration"},
	"GET /bucket?lifecycle":         {"GetBucketLifecycleConfiguration", "GetLifecycleConfiguration"},
	"PUT /bucket?encryption":        {"PutBucketEncryption", "PutEncryptionConfiguration"},
	"GET /bucket?encryption":        {"GetBucketEncryption", "GetEncryptionConfiguration"},
	"PUT /bucket?publicAccessBlock": {"PutPublicAccessBlock", "PutBucketPublicAccessBlock"},
	"GET /bucket?publicAccessBlock": {"GetPublicAccessBlock", "GetBucketPublicAccessBlock"},
}

func bucketAsks(action string, input any) []ask {
	a := ask{action: "s3:" + action, resource: "*"}
	for _, call := range s3Routes {
		if call.action == action {
			a.action = "s3:" + cmp.Or(call.permission, action)
		}
	}
	if name := stringField(input, "Bucket"); name != "" {
		a.resource = bucketARN + strings.Join(present(name, stringField(input, "Key")), "/")
	}
	if stringField(input, "VersionId") != "" {
		a.action += "Version"
	}
	switch in := input.(type) {
	case *s3.DeleteObjectsInput:
		return nil // each object is judged by itself
	case *s3.CreateBucketInput:
		if in.ObjectOwnership != nil {
			return []ask{a, {action: "s3:PutBucketOwnershipControls", resource: a.resource}}
		}
	}
	return []ask{a}
}

// routeS3 reads a path-style request. An unknown subresource is no plain request on the bucket.
func routeS3(req *http.Request) string {
	name, key, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	route := req.Method + " /"
	if key != "" {
		route += "bucket/key"
	} else if name != "" {
		route += "bucket"
	}
	req.Form.Set("Bucket", name)
	req.Form.Set("Key", key)
	plain := s3Routes[route].action
	for parameter := range req.URL.Query() {
		if call, known := s3Routes[route+"?"+parameter]; known {
			return call.action
		}
		if parameter != "versionId" {
			plain = ""
		}
	}
	return plain
}

// payloadOf is the member that is a message's whole body, if it has one.
func payloadOf(message reflect.Value) reflect.Value {
	traits, _ := message.Type().FieldByName("_")
	return message.FieldByName(traits.Tag.Get("payload"))
}

func decodeS3(req *http.Request, input any) *refusal {
	v := reflect.ValueOf(input).Elem()
	for _, member := range fieldsOf(v.Type()) {
		value := req.Form.Get(member.name)
		if member.loc == "header" {
			value = req.Header.Get(member.name)
		}
		if f := v.Field(member.index); member.loc != "" && value != "" && f.Kind() == reflect.Pointer {
			if err := (&form{value: value}).decode(f, "", false); err != nil {
				return err
			}
		}
	}
	body, err := io.ReadAll(req.Body)
	switch payload := payloadOf(v); {
	case err != nil:
		return refuse("IncompleteBody", "%v", err)
	case !payload.IsValid():
	case payload.Kind() == reflect.Interface:
		payload.Set(reflect.ValueOf(bytes.NewReader(body)))
	case len(body) == 0:
	case payload.Type() == reflect.TypeFor[*string]():
		payload.Set(reflect.ValueOf(new(string(body))))
	case xmlutil.UnmarshalXML(input, xml.NewDecoder(bytes.NewReader(body)), "") != nil:
		return malformedXML()
	}
	// The SDK sends no body at all for the empty status that turns logging off.
	if in, ok := input.(*s3.PutBucketLoggingInput); ok && in.BucketLoggingStatus == nil {
		in.BucketLoggingStatus = &s3.BucketLoggingStatus{}
	}
	return nil
}

func malformedXML() *refusal {
	return refuse("MalformedXML", "The XML you provided was not well-formed or did not validate against our published schema")
}

// s3Roots are the root elements that are not named after their call.
var s3Roots = map[string]string{
	"ListBuckets": "ListAllMyBucketsResult", "ListObjectsV2": "ListBucketResult", "ListObjectVersions": "ListVersionsResult", "DeleteObjects": "DeleteResult",
	"GetBucketAcl": "AccessControlPolicy", "GetBucketTagging": "Tagging", "GetBucketLogging": "BucketLoggingStatus", "GetBucketVersioning": "VersioningConfiguration",
	"GetBucketOwnershipControls": "OwnershipControls", "GetBucketLifecycleConfiguration": "LifecycleConfiguration",
	"GetBucketEncryption": "ServerSideEncryptionConfiguration", "GetPublicAccessBlock": "PublicAccessBlockConfiguration",
}

func encodeS3(w http.ResponseWriter, b *bytes.Buffer, action string, output any) {
	if location, ok := output.(*s3.GetBucketLocationOutput); ok { // its one member is the root
		b.WriteString("<LocationConstraint>" + escape(aws.StringValue(location.LocationConstraint)) + "</LocationConstraint>")
		return
	}
	v := reflect.ValueOf(output).Elem()
	hasBody := false
	for _, member := range fieldsOf(v.Type()) {
		hasBody = hasBody || member.loc == ""
		if f := v.Field(member.index); member.loc == "header" && !f.IsNil() {
			w.Header().Set(member.name, fmt.Sprint(f.Elem()))
		}
	}
	if payload := payloadOf(v); payload.IsValid() {
		v = payload
	}
	switch body := v.Interface().(type) {
	case *string:
		b.WriteString(*body)
	case io.Reader:
		_, _ = b.ReadFrom(body) // it is in memory
	default:
		if hasBody {
			encodeXML(b, cmp.Or(s3Roots[action], action+"Result"), "", v)
		}
	}
}

// attributesOf spells the one XML attribute that these APIs have.
func attributesOf(v reflect.Value) string {
	if v.Type() != reflect.TypeFor[s3.Grantee]() {
		return ""
	}
	return ` xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="` + escape(*v.Interface().(s3.Grantee).Type) + `"`
}
