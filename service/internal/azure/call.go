package azure

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/cloudmetrics"
)

// callInfo describes one request to the fence, the metrics and error messages.
type callInfo struct {
	verb verb
	part Part

	// fenced is why the fence stopped the request, if it did.
	fenced error
	// foreign is set if something other than Azure answered.
	foreign *foreignReply
}

type verb string

const (
	read     verb = "read"
	list     verb = "list"
	write    verb = "write"
	remove   verb = "delete"
	follow   verb = "follow"
	tag      verb = "tag"
	diagnose verb = "diagnose"
)

type callInfoKey struct{}

// call sends one request, unless the subscription is backing off, and returns
// the reply's header. An error reply comes back as a *hold.Error whose cause is a *apiError.
func (s *Session) call(ctx context.Context, v verb, part Part, send func(context.Context) error) (http.Header, error) {
	if resume, ok := cached[time.Time](s.pool.throttles, s.throttleKey()); ok {
		return nil, s.throttled(resume)
	}
	x := &callInfo{verb: v, part: part}
	var response *http.Response
	err := send(policy.WithCaptureResponse(context.WithValue(ctx, callInfoKey{}, x), &response))
	if x.fenced != nil {
		return nil, microerror.Mask(x.fenced)
	}
	if err == nil {
		return response.Header, nil
	}

	refused := apiErrorIn(err)
	switch {
	case x.foreign != nil:
		return nil, &hold.Error{Cause: x.foreign, Reason: hold.Reason{
			Code: CodeUnavailable, Message: x.failureMessage() + ": " + x.foreign.Error() + "; check the proxy and the --azure-* flags",
		}}
	case refused == nil:
		// The cause names ports and changes from try to try, so only the log gets it.
		return nil, &hold.Error{Cause: err, Reason: hold.Reason{Code: CodeUnavailable, Message: x.failureMessage() + ": no usable answer came from Azure; the operator's log has the cause"}}
	case refused.isThrottle():
		return nil, s.throttled(s.backOff(refused.retryAfter))
	case refused.status == http.StatusUnauthorized:
		// The credential would go on serving the refused token from its cache.
		s.pool.clients.Delete(s.clients.login)
	}
	return nil, refused.explain(x)
}

func (x *callInfo) failureMessage() string {
	if x.verb == list {
		return "Cannot list every " + x.part.title()
	}
	return "Cannot " + string(x.verb) + " " + x.part.title()
}

func (s *Session) throttleKey() string {
	return string(s.Cloud) + "/" + strings.ToLower(s.Subscription)
}

// backOff stops every call to the subscription, and returns until when.
func (s *Session) backOff(asked time.Duration) time.Time {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	resume := s.pool.clock.Now().Add(cmp.Or(asked, 10*s.pool.config.PollInterval))
	if later, ok := cached[time.Time](s.pool.throttles, s.throttleKey()); ok && later.After(resume) {
		return later
	}
	s.pool.throttles.Set(s.throttleKey(), resume, resume.Sub(s.pool.clock.Now()))
	return resume
}

func (s *Session) throttled(resume time.Time) error {
	return &hold.Error{Reason: hold.Reason{
		Code:       CodeThrottled,
		Message:    "Azure is throttling subscription " + s.Subscription + "; every call to it waits for as long as Azure asked",
		RetryAfter: wait.Jitter(max(resume.Sub(s.pool.clock.Now()), time.Millisecond), 0.2),
	}}
}

// fenceAndCount runs after the token was fetched, just before the request leaves.
// It refuses any request that did not come through call, with its pass's context.
func fenceAndCount(request *policy.Request) (*http.Response, error) {
	ctx := request.Raw().Context()
	x, ok := ctx.Value(callInfoKey{}).(*callInfo)
	if !ok {
		return nil, errors.New("a request bypassed Session.call")
	}
	if request.Raw().Method != http.MethodGet {
		if x.verb == list {
			return nil, errors.New("a scan changes nothing")
		}
		if x.fenced = chain.MayWrite(ctx); x.fenced != nil {
			return nil, x.fenced
		}
	}
	response, err := exchange(request, "Azure Resource Manager", x.isFromARM)
	cloudmetrics.Observe("azure", kinds[x.part.Kind].service(), string(x.verb)+string(x.part.Kind), resultOf(response))
	return response, err
}

func countLogin(request *policy.Request) (*http.Response, error) {
	response, err := exchange(request, "Azure's token service", isFromTokenService)
	cloudmetrics.Observe("azure", "login", strings.ToLower(request.Raw().Method), resultOf(response))
	return response, err
}

func resultOf(response *http.Response) cloudmetrics.Result {
	switch {
	case response == nil:
		return cloudmetrics.Failed
	case response.StatusCode < http.StatusBadRequest:
		return cloudmetrics.OK
	case apiErrorOf(response).isThrottle():
		return cloudmetrics.Throttled
	}
	return cloudmetrics.Failed
}

func retryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 16) // zero if there is none
	return time.Duration(seconds) * time.Second
}
