package azure

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// attempt is the latest write to a part. Progress is read from the part itself;
// the operation is asked only when the part did not end up as intended. Its URL
// stays in memory, where no user can point it elsewhere.
type attempt struct {
	// intent tells different writes to one part apart.
	intent     string
	sent       bool
	url        string
	retryAfter time.Duration

	failures  int
	cause     *apiError
	notBefore time.Time
}

type attemptKey struct {
	verb verb
	id   string
}

func keyOf(v verb, part Part) attemptKey { return attemptKey{v, strings.ToLower(part.ID)} }

// NeedsWrite reports whether a part is absent, failed or not as wanted. While
// Azure is still changing the part, it holds the pass and reports false.
func (s *Session) NeedsWrite(ctx context.Context, part Part, asWanted bool) bool {
	switch {
	case part.Deleting():
		s.holdFor(ctx, remove, part)
	case part.changing():
		s.holdFor(ctx, write, part)
	case part.Succeeded() && asWanted:
		s.pool.attempts.Delete(keyOf(write, part))
	default:
		return true
	}
	return false
}

// ConfirmAbsent is for a part that Get did not find. Reads can lag behind a
// write, so it holds the pass while a create is recent or a write still runs.
func (s *Session) ConfirmAbsent(ctx context.Context, part Part) error {
	if s.createIsPending(ctx, part) {
		hold.Until(ctx, hold.Reason{
			Code:     CodeWorking,
			Message:  "Azure does not show " + part.title() + ", but a recent request to create it may yet take effect",
			Blockers: []hold.Ref{part.Ref()},
		})
		return nil
	}
	if last, _ := cached[attempt](s.pool.attempts, keyOf(write, part)); last.url != "" {
		running, _, err := s.pollOperation(ctx, part, last.url)
		if err != nil {
			return microerror.Mask(err)
		}
		// Even an operation that has ended holds this pass: the read came before its end.
		s.holdFor(ctx, write, part)
		if running {
			return nil
		}
	}
	s.pool.attempts.Delete(keyOf(write, part))
	s.pool.attempts.Delete(keyOf(remove, part))
	return nil
}

func (s *Session) holdFor(ctx context.Context, v verb, part Part) {
	last, _ := cached[attempt](s.pool.attempts, keyOf(v, part))
	hold.Until(ctx, hold.Reason{
		Code:       CodeWorking,
		Message:    "Waiting for Azure to " + map[verb]string{write: "provision", remove: "delete"}[v] + " " + part.title(),
		Blockers:   []hold.Ref{part.Ref()},
		RetryAfter: last.retryAfter,
	})
}

// start sends a write, unless the last one still runs or has just failed.
// Without an error, it always holds the pass.
func (s *Session) start(ctx context.Context, v verb, part Part, intent string, send func(context.Context) error) error {
	last, mayRetry, err := s.checkLastAttempt(ctx, v, part, intent)
	if !mayRetry {
		return microerror.Mask(err)
	}

	var header http.Header
	call := func() (err error) {
		header, err = s.call(ctx, v, part, send)
		return err
	}
	if v == write && !part.Exists {
		err = s.sendCreate(ctx, part, call)
	} else {
		err = call()
	}
	if refused, ok := errors.AsType[*hold.Error](err); ok && isWait(refused.Reason) {
		hold.Until(ctx, refused.Reason)
		return nil
	}
	next := attempt{intent: intent, sent: true, failures: last.failures}
	if !last.sent {
		// With nothing to wait for, the next pass may come at once. If its
		// read does not show the write, the runner spaces out the repeats.
		next.retryAfter = s.pool.config.PollInterval / 20
	}
	switch {
	case v == remove && IsAbsent(err):
	case err != nil:
		return microerror.Mask(err)
	case header.Get("Azure-AsyncOperation")+header.Get("Location") != "":
		next.url, next.retryAfter = header.Get("Azure-AsyncOperation"), retryAfter(header)
	}
	s.pool.attempts.Set(keyOf(v, part), next, idleTTL)
	s.holdFor(ctx, v, part)
	return nil
}

// checkLastAttempt finds out how the last attempt ended, and whether another may
// be sent. A failure is returned until its backoff has passed.
func (s *Session) checkLastAttempt(ctx context.Context, v verb, part Part, intent string) (last attempt, mayRetry bool, err error) {
	last, _ = cached[attempt](s.pool.attempts, keyOf(v, part))
	if last.intent != intent {
		return attempt{}, true, nil
	}
	if last.url != "" {
		running, cause, err := s.pollOperation(ctx, part, last.url)
		if err != nil {
			return last, false, microerror.Mask(err)
		}
		if running {
			s.holdFor(ctx, v, part)
			return last, false, nil
		}
		if cause == unknownCause {
			if cause, err = s.failureOf(ctx, v, part); err != nil {
				return last, false, microerror.Mask(err)
			}
		}
		last = s.recordResult(v, part, last, cause)
	}
	if s.pool.clock.Now().Before(last.notBefore) {
		return last, false, last.cause.explainFailedOperation(v, part)
	}
	return last, true, nil
}

// recordResult doubles the backoff with each failure, from 10 poll intervals up to 320.
func (s *Session) recordResult(v verb, part Part, a attempt, cause *apiError) attempt {
	a.url, a.cause = "", cause
	if cause != nil {
		a.notBefore = s.pool.clock.Now().Add(10 * s.pool.config.PollInterval << min(a.failures, 5))
		a.failures++
	}
	s.pool.attempts.Set(keyOf(v, part), a, idleTTL)
	return a
}

// explainFailedOperation never gives a wait, since the operation is over whatever its code says.
func (r *apiError) explainFailedOperation(v verb, part Part) error {
	failure := r.explain(&callInfo{verb: v, part: part})
	if isWait(failure.Reason) {
		failure.Reason.Code = CodeFailed
	}
	return failure
}

// unknownCause stands for the cause of an operation that has expired or is not ours to read.
var unknownCause = &apiError{}

// pollOperation gives no cause for an operation that succeeded or was superseded.
//
// The SDK's poller does not fit here. It keeps the credentials that started the
// operation, which may be rotated between passes, and it sends their token to
// whichever host the reply named.
func (s *Session) pollOperation(ctx context.Context, part Part, address string) (running bool, cause *apiError, err error) {
	// The request carries our token, so it goes to the configured endpoint or nowhere.
	if u, err := url.Parse(address); err != nil || u.Scheme != "https" || !strings.EqualFold(u.Host, s.clients.endpoint.Host) {
		return false, unknownCause, nil
	}
	var operation struct {
		Status string
		Error  apiError
	}
	_, err = s.call(ctx, follow, part, func(ctx context.Context) error {
		request, err := runtime.NewRequest(ctx, http.MethodGet, address)
		if err != nil {
			return err
		}
		response, err := s.clients.raw.Pipeline().Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusBadRequest {
			return runtime.NewResponseError(response)
		}
		return runtime.UnmarshalAsJSON(response, &operation)
	})
	if refused, ok := errors.AsType[*apiError](err); ok && !refused.atLogin && refused.status < http.StatusInternalServerError {
		return false, unknownCause, nil
	} else if err != nil {
		return false, nil, microerror.Mask(err)
	}

	switch strings.ToLower(operation.Status) {
	case "succeeded", "canceled":
		return false, nil, nil
	case "failed":
		return false, &operation.Error, nil
	}
	return true, nil, nil
}

// ReportFailedVM returns why a machine failed, until it is time to replace it.
// The machine keeps its own cause, so that survives a restart.
func (s *Session) ReportFailedVM(ctx context.Context, vm Part) (replace bool, err error) {
	if _, known := cached[attempt](s.pool.attempts, keyOf(write, vm)); !known {
		cause, err := s.failureOf(ctx, write, vm)
		if err != nil {
			return false, microerror.Mask(err)
		}
		s.recordResult(write, vm, attempt{}, cause)
	}
	_, replace, err = s.checkLastAttempt(ctx, write, vm, "")
	return replace, microerror.Mask(err)
}

// failureOf reads why a write failed from the part itself. It is nil if the part has not failed.
func (s *Session) failureOf(ctx context.Context, v verb, part Part) (*apiError, error) {
	if v != write || !part.Failed() {
		return nil, nil
	}
	cause := &apiError{Code: "Failed", Message: "Azure gives no cause."}
	if part.Kind != VM {
		return cause, nil
	}
	_, err := s.call(ctx, diagnose, part, func(ctx context.Context) error {
		view, err := s.clients.machines.InstanceView(ctx, s.ResourceGroup, part.Name, nil)
		for _, status := range view.Statuses {
			if code, ok := strings.CutPrefix(value(status.Code), "ProvisioningState/failed/"); ok {
				cause = &apiError{Code: code, Message: value(status.Message)}
			}
		}
		return err
	})
	return cause, microerror.Mask(err)
}
