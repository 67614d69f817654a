package aws

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/request"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/kms"
	"github.com/aws/aws-sdk-go/service/route53"
	"github.com/aws/aws-sdk-go/service/s3"
	"github.com/aws/aws-sdk-go/service/sts"
	"k8s.io/apimachinery/pkg/util/sets"
)

// errCodeInvalidReply is not one of AWS's codes, so nothing takes it for "not found" or for a refusal.
const errCodeInvalidReply = "InvalidReply"

// credentialSources are the clients that the SDK makes for itself, and that do not speak XML.
var credentialSources = []string{"ec2metadata", "CredentialsEndpoint", "SSO", "SSO OIDC"}

// checkReply fails a call whose reply is not the API's answer to it. The SDK
// decodes a proxy's web page, or no body at all, as a success that lists nothing.
func checkReply(r *request.Request) {
	if r.Error != nil || slices.Contains(credentialSources, r.ClientInfo.ServiceName) {
		return
	}
	received := r.HTTPResponse.Body
	defer received.Close()
	body, err := io.ReadAll(received)
	r.HTTPResponse.Body = io.NopCloser(bytes.NewReader(body))

	switch status := r.HTTPResponse.StatusCode; {
	case err != nil:
		r.Error = awserr.New(request.ErrCodeRead, "the reply broke off", err)
	case !isAnswer(r, body):
		// The body is left out: a proxy's page can quote the request, with its session token.
		r.Error = awserr.New(errCodeInvalidReply, fmt.Sprintf("HTTP %d with %s", status, describeBody(body)), nil)
	}
}

func isAnswer(r *request.Request, body []byte) bool {
	failed := r.HTTPResponse.StatusCode >= http.StatusMultipleChoices
	switch r.ClientInfo.ServiceID {
	case kms.ServiceID:
		return isKMSAnswer(r, body, failed)
	case s3.ServiceID:
		return isS3Answer(r, body, failed)
	}
	paths := outline(body, isListing(r) && !failed)
	if failed {
		return paths.HasAny("ErrorResponse/Error/Code", "Response/Errors/Error/Code", "InvalidChangeBatch", "ServiceUnavailableException")
	}
	response := r.Operation.Name + "Response"
	result := response + "/" + r.Operation.Name + "Result"
	switch service := r.ClientInfo.ServiceID; {
	case service == sts.ServiceID && strings.HasPrefix(r.Operation.Name, "AssumeRole"):
		return paths.Has(result + "/Credentials/Expiration") // the SDK would panic without it
	case service == ec2.ServiceID, service == route53.ServiceID, !hasMembers(r.Data):
		return paths.Has(response)
	default:
		return paths.Has(result)
	}
}

// isKMSAnswer has to accept an empty body for a call that has nothing to say, so such a write is confirmed by a read.
func isKMSAnswer(r *request.Request, body []byte, failed bool) bool {
	var members map[string]json.RawMessage
	err := json.Unmarshal(body, &members)
	switch {
	case failed:
		return members["__type"] != nil
	case !hasMembers(r.Data):
		return err == nil || len(body) == 0
	default:
		return slices.ContainsFunc(reflect.VisibleFields(reflect.TypeOf(r.Data).Elem()), func(f reflect.StructField) bool { return members[f.Name] != nil })
	}
}

// s3Roots are the root elements of the answers that have a body.
var s3Roots = map[string]string{
	"ListBuckets": "ListAllMyBucketsResult", "ListObjectVersions": "ListVersionsResult", "DeleteObjects": "DeleteResult",
	"GetBucketTagging": "Tagging", "GetBucketLogging": "BucketLoggingStatus", "GetBucketAcl": "AccessControlPolicy",
	"GetBucketLifecycleConfiguration": "LifecycleConfiguration", "GetBucketEncryption": "ServerSideEncryptionConfiguration",
	"GetPublicAccessBlock": "PublicAccessBlockConfiguration", "GetBucketLocation": "LocationConstraint",
}

// isS3Answer is like isKMSAnswer in that most writes have no body to check.
func isS3Answer(r *request.Request, body []byte, failed bool) bool {
	switch paths, root := outline(body, false), s3Roots[r.Operation.Name]; {
	case failed:
		return paths.Has("Error/Code")
	case root != "":
		return paths.Has(root)
	case r.Operation.Name == "GetBucketPolicy":
		return json.Valid(body)
	default:
		return len(body) == 0 || len(paths) > 0 && !paths.Has("html")
	}
}

// hasMembers is false for the output of a call that has nothing to say.
func hasMembers(output any) bool {
	return slices.ContainsFunc(reflect.VisibleFields(reflect.TypeOf(output).Elem()), reflect.StructField.IsExported)
}

const (
	// outlineDepth is that of the deepest element that isAnswer looks for.
	outlineDepth = 4
	// headBytes has room for those of a listing.
	headBytes = 2 << 10
)

// outline returns the paths of the outer elements, or nothing unless the body is one whole XML document.
// A page of a listing is skimmed, since reading all of it would double its cost.
func outline(body []byte, skim bool) sets.Set[string] {
	paths := sets.New[string]()
	var open []string
	for decoder := xml.NewDecoder(bytes.NewReader(body)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return paths
		} else if err != nil {
			return nil
		}
		if skim && decoder.InputOffset() > headBytes && len(open) > 1 && bytes.HasSuffix(bytes.TrimSpace(body), []byte("</"+open[0]+">")) {
			return paths // the SDK fails on any fault in between
		}
		switch element := token.(type) {
		case xml.StartElement:
			if len(open) == 0 && len(paths) > 0 {
				return nil
			}
			if open = append(open, element.Name.Local); len(open) <= outlineDepth {
				paths.Insert(strings.Join(open, "/"))
			}
		case xml.EndElement:
			open = open[:len(open)-1]
		}
	}
}

func describeBody(body []byte) string {
	if len(body) == 0 {
		return "an empty body"
	}
	mediaType, _, _ := strings.Cut(http.DetectContentType(body), ";")
	return "a body that looks like " + mediaType
}
