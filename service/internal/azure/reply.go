package azure

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

// foreignReply is a reply from something that stands between us and Azure, such as a proxy.
// The SDK would decode many of those into an empty resource, or take them for an accepted write.
type foreignReply struct {
	status   int
	expected string
}

// Error leaves out the body, which may quote the request and its credentials.
func (r *foreignReply) Error() string {
	return fmt.Sprintf("a reply with HTTP status %d did not come from %s", r.status, r.expected)
}

// exchange passes a request on, and turns a reply that isGenuine does not recognise into an error.
func exchange(request *policy.Request, expected string, isGenuine func(*http.Response, []byte) bool) (*http.Response, error) {
	response, err := request.Next()
	if err != nil {
		return nil, err
	}
	body, err := runtime.Payload(response)
	if err != nil {
		return nil, err
	}
	// Backing off is right whoever asks for it.
	if response.StatusCode == http.StatusTooManyRequests || isGenuine(response, body) {
		return response, nil
	}
	foreign := &foreignReply{status: response.StatusCode, expected: expected}
	if x, ok := request.Raw().Context().Value(callInfoKey{}).(*callInfo); ok {
		x.foreign = foreign // the login library keeps only an error's text
	}
	return nil, foreign
}

// isFromARM requires of each reply what only the answer to this very call would have.
func (x *callInfo) isFromARM(response *http.Response, body []byte) bool {
	var reply struct {
		ID, Status string
		Error      struct{ Code string }
		Properties struct{ ProvisioningState string }
		Statuses   []struct{ Code string }
		Value      []struct{ ID string }
		NextLink   string
	}
	if len(body) > 0 && json.Unmarshal(body, &reply) != nil {
		return false
	}
	hasRequestID := response.Header.Get("x-ms-request-id")+response.Header.Get("x-ms-correlation-request-id") != ""
	isThePart := strings.EqualFold(reply.ID, x.part.ID) && reply.Properties.ProvisioningState != ""

	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return reply.Error.Code != ""
	case x.verb == follow:
		// A provider may have its own word for an operation that still runs.
		return slices.Contains([]string{"inprogress", "succeeded", "failed", "canceled"}, strings.ToLower(reply.Status)) || reply.Status != "" && hasRequestID
	case x.verb == diagnose:
		return len(reply.Statuses) > 0
	case x.verb == list:
		return reply.Value != nil && staysAt(response.Request.URL, reply.NextLink) &&
			!slices.ContainsFunc(reply.Value, func(item struct{ ID string }) bool { return item.ID == "" })
	case x.verb == read:
		return isThePart
	default:
		return isThePart || response.Header.Get("Azure-AsyncOperation") != "" || hasRequestID
	}
}

// isFromTokenService knows the two replies of a login: the tenant's endpoints, and the token.
func isFromTokenService(response *http.Response, body []byte) bool {
	var reply struct {
		Error    string `json:"error"`
		Token    string `json:"access_token"`
		Endpoint string `json:"token_endpoint"`
	}
	switch {
	case json.Unmarshal(body, &reply) != nil:
		return false
	case response.StatusCode >= http.StatusMultipleChoices:
		// An OAuth error is a code, where other services put a sentence.
		return reply.Error != "" && !strings.Contains(reply.Error, " ")
	default:
		return reply.Token+reply.Endpoint != ""
	}
}
