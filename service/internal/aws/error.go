package aws

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/credentials/stscreds"
	"github.com/aws/aws-sdk-go/aws/request"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	// CodeAccountBusy holds a pass until others of its account and region have ended.
	CodeAccountBusy = "AWSAccountBusy"
	// CodeListing holds a pass until a slow, shared listing is complete.
	CodeListing = "AWSListing"
	// CodeThrottled means that AWS kept refusing a call for its rate.
	CodeThrottled = "AWSThrottled"
	// CodeAccessDenied means that the role cannot be assumed, or lacks a permission.
	CodeAccessDenied = "AWSAccessDenied"
	// CodeNoCredentials means that the operator has no identity of its own.
	CodeNoCredentials = "AWSNoCredentials"
	// CodeUnreachable means that a call got no answer.
	CodeUnreachable = "AWSUnreachable"
	// CodeReplyInvalid means that a call was answered by something other than the API, such as a proxy.
	CodeReplyInvalid = "AWSReplyInvalid"
	// CodeCallFailed is any other error from AWS.
	CodeCallFailed = "AWSCallFailed"
)

const validationError = "ValidationError"

var deniedCodes = []string{
	"AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "AuthFailure", "OptInRequired",
	"InvalidClientTokenId", "SignatureDoesNotMatch", "RegionDisabledException",
}

// callError is an error of the SDK with the call that met it.
type callError struct {
	call  string
	cause awserr.Error
}

func (e *callError) Error() string { return e.call + ": " + dropSignedRequest(e.cause.Error()) }
func (e *callError) Unwrap() error { return e.cause }

// Explain fits chain.Chain.Explain.
func (p *Pool) Explain(err error) (hold.Reason, bool) {
	cause, ok := errors.AsType[awserr.Error](err)
	if !ok {
		return hold.Reason{}, false
	}
	call := "a call"
	if failed, ok := errors.AsType[*callError](err); ok {
		call = failed.call
	}
	detail := fmt.Sprintf("%s (%s): %s", call, cause.Code(), scrub(cause.Message()))

	switch code := cause.Code(); {
	case IsThrottled(cause):
		return hold.Reason{Code: CodeThrottled, Message: "AWS is throttling this account, so its calls have been slowed", RetryAfter: wait.Jitter(2*p.config.PollInterval, 1)}, true
	case slices.Contains(deniedCodes, code):
		return hold.Reason{Code: CodeAccessDenied, Message: "AWS denied " + detail, NeedsPerson: true}, true
	case code == "NoCredentialProviders", code == stscreds.ErrCodeWebIdentity:
		return hold.Reason{Code: CodeNoCredentials, Message: "The operator has no working AWS credentials of its own; give it keys or a web identity", NeedsPerson: true}, true
	case code == errCodeInvalidReply:
		return hold.Reason{Code: CodeReplyInvalid, Message: "The reply to " + call + " is not AWS's, so it proves nothing: " + cause.Message()}, true
	case code == request.ErrCodeRequestError, code == request.ErrCodeRead, code == request.CanceledErrorCode, code == request.ErrCodeResponseTimeout:
		return hold.Reason{Code: CodeUnreachable, Message: "AWS did not answer " + call}, true
	default:
		return hold.Reason{Code: CodeCallFailed, Message: "AWS failed " + detail, NeedsPerson: WasRefused(err)}, true
	}
}

// WasRefused reports that AWS answered a call by turning it down, so that it had no effect.
func WasRefused(err error) bool {
	failure, ok := errors.AsType[awserr.RequestFailure](err)
	return ok && failure.StatusCode() >= http.StatusBadRequest && failure.StatusCode() < http.StatusInternalServerError &&
		failure.StatusCode() != http.StatusRequestTimeout && failure.Code() != request.ErrCodeSerialization
}

// IsBusy reports that Admit turned the pass away.
func IsBusy(err error) bool {
	held, ok := errors.AsType[*hold.Error](err)
	return ok && held.Reason.Code == CodeAccountBusy
}

// IsThrottled reports that AWS refused a call for its rate.
func IsThrottled(err error) bool {
	cause, ok := errors.AsType[awserr.Error](err)
	return ok && (request.IsErrorThrottle(cause) || cause.Code() == "SlowDown") // the SDK knows S3's only by its status
}

// incomplete is the error for a well-formed reply that lacks what it was asked for.
func incomplete(message string) error {
	return &hold.Error{Reason: hold.Reason{Code: CodeCallFailed, Message: message}}
}

func hasCode(err error, codes ...string) bool {
	cause, ok := errors.AsType[awserr.Error](err)
	return ok && slices.Contains(codes, cause.Code())
}

// says is for CloudFormation, which has one code for almost every refusal.
func says(err error, fragment string) bool {
	cause, ok := errors.AsType[awserr.Error](err)
	return ok && cause.Code() == validationError && strings.Contains(cause.Message(), fragment)
}

var perRequest = regexp.MustCompile(`(?i) ?\(request ?(id|token): [\w-]+\)|request ?token: [\w-]+, |([;,] )?(extended )?request ?(id|token): [\w+/=-]+| ?encoded authorization failure message: \S+`)

// scrub removes what differs from one request to the next.
func scrub(message string) string {
	return strings.TrimSpace(perRequest.ReplaceAllString(dropSignedRequest(message), ""))
}

// dropSignedRequest cuts what AWS can append when it rejects a signature: the
// request's headers, with the session token.
func dropSignedRequest(message string) string {
	before, _, _ := strings.Cut(message, "The Canonical String")
	return strings.TrimSpace(before)
}
