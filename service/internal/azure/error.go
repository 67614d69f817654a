package azure

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// apiError is an error that Azure gave, in a reply or as the end of an operation.
type apiError struct {
	Code    string `json:"code"`
	Message string `json:"message"`

	status     int
	retryAfter time.Duration
	atLogin    bool
}

func (r *apiError) Error() string { return fmt.Sprintf("status %d, code %q", r.status, r.Code) }

// apiErrorIn returns nil if Azure gave no answer.
func apiErrorIn(err error) *apiError {
	if failed, ok := errors.AsType[*azcore.ResponseError](err); ok && failed.RawResponse != nil {
		return apiErrorOf(failed.RawResponse)
	}
	failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if !ok || failed.RawResponse == nil {
		return nil
	}
	var body struct {
		Code        string `json:"error"`
		Description string `json:"error_description"`
	}
	_ = runtime.UnmarshalAsJSON(failed.RawResponse, &body) // the status alone will do
	// The description may quote what was sent, so only its number is kept.
	return &apiError{
		Code: body.Code, Message: loginErrorNumber.FindString(body.Description),
		status: failed.RawResponse.StatusCode, retryAfter: retryAfter(failed.RawResponse.Header), atLogin: true,
	}
}

func apiErrorOf(response *http.Response) *apiError {
	var body struct{ Error apiError }
	_ = runtime.UnmarshalAsJSON(response, &body) // the status alone will do
	body.Error.status, body.Error.retryAfter = response.StatusCode, retryAfter(response.Header)
	return &body.Error
}

// isThrottle tells a rate limit from a busy target, which is also a 429.
func (r *apiError) isThrottle() bool {
	return r.status == http.StatusTooManyRequests && !slices.Contains(azureCodes[CodeBusy], r.Code)
}

// IsAbsent is true only for the answers that speak of the resource or its
// group. An unknown subscription or a proxy also gives a 404.
func IsAbsent(err error) bool {
	r, ok := errors.AsType[*apiError](err)
	return ok && !r.atLogin && r.status == http.StatusNotFound &&
		slices.Contains([]string{"ResourceNotFound", "NotFound", "ResourceGroupNotFound"}, r.Code)
}

func (r *apiError) holdCode(x *callInfo) string {
	for code, members := range azureCodes {
		if slices.Contains(members, r.Code) {
			return code
		}
	}
	switch notAllowed := r.Code == "OperationNotAllowed"; {
	case notAllowed && x.verb == remove && x.part.Kind == Disk:
		return CodeInUse
	case notAllowed && strings.Contains(strings.ToLower(r.Message), "quota"):
		return CodeQuotaExceeded // compute has no code of its own for it
	case r.status >= http.StatusInternalServerError || r.status == http.StatusRequestTimeout:
		return CodeUnavailable
	case r.atLogin || r.status == http.StatusUnauthorized:
		return CodeUnauthenticated
	case r.status == http.StatusForbidden:
		return CodeUnauthorized
	case r.status == http.StatusBadRequest || r.status == http.StatusNotFound:
		return CodeRejected
	}
	return CodeFailed
}

func (r *apiError) explain(x *callInfo) *hold.Error {
	reason := hold.Reason{Code: r.holdCode(x), Message: x.failureMessage(), Blockers: []hold.Ref{x.part.Ref()}}
	if r.atLogin {
		reason.Message, reason.Blockers = "Cannot log in to Azure with the cloudprovider Secret", nil
	}
	if remedy, ok := remedies[reason.Code]; ok {
		reason.NeedsPerson, reason.Message = true, reason.Message+", and a person must "+remedy
	}
	if r.Code == "" {
		reason.Message += fmt.Sprintf(": HTTP %d", r.status)
	} else {
		reason.Message += strings.TrimSuffix(": "+r.Code+": "+stableMessage(r.Message), ": ")
	}
	if isWait(reason) {
		reason.RetryAfter = r.retryAfter
	}
	return &hold.Error{Reason: reason, Cause: r}
}

func isWait(reason hold.Reason) bool { return reason.Code == CodeBusy || reason.Code == CodeInUse }

var (
	loginErrorNumber = regexp.MustCompile(`AADSTS\d+`)
	idsAndTimes      = regexp.MustCompile(`(?i)(subscriptions/)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ]\d\d:[\d:.]+Z?`)
)

// stableMessage drops what differs between two tries, or each would rewrite the object.
func stableMessage(message string) string {
	return idsAndTimes.ReplaceAllStringFunc(strings.Join(strings.Fields(message), " "), func(found string) string {
		if strings.Contains(found, "/") {
			return found
		}
		return "..."
	})
}
