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
	cause     *refusal
	notBefore time.Time
}

type attemptKey struct {
	verb verb
	id   string
}

func keyOf(v verb, part Part) attemptKey { return attemptKey{v, strings.ToLower(part.ID)} }

// NeedsWrite reports whether a part is absent, failed or not as wanted. While
// Azure is still changing the part, it holds the pass and reports false.
func (s *Site) NeedsWrite(ctx context.Context, part Part, asWanted bool) bool {
	switch {
	case part.Deleting():
		s.await(ctx, remove, part)
	case part.changing():
		s.await(ctx, write, part)
	case part.succeeded() && asWanted:
		s.pool.attempts.Delete(keyOf(write, part))
	default:
		return true
	}
	return false
}

// ConfirmAbsent is for a part that a look did not find. Reads can lag behind a
// write, so it holds the pass while a create is recent or a write still runs.
func (s *Site) ConfirmAbsent(ctx context.Context, part Part) error {
	if s.mayYetShow(ctx, part) {
		hold.Until(ctx, hold.Reason{
			Code:     CodeWorking,
			Message:  "Azure does not show " + part.title() + ", but a recent request to create it may yet take effect",
			Blockers: []hold.Ref{part.Ref()},
		})
		return nil
	}
	if last, _ := recall[attempt](s.pool.attempts, keyOf(write, part)); last.url != "" {
		running, _, err := s.follow(ctx, part, last.url)
		if err != nil {
			return microerror.Mask(err)
		}
		if s.await(ctx, write, part); running {
			return nil
		}
	}
	s.pool.attempts.Delete(keyOf(write, part))
	s.pool.attempts.Delete(keyOf(remove, part))
	return nil
}

func (s *Site) await(ctx context.Context, v verb, part Part) {
	last, _ := recall[attempt](s.pool.attempts, keyOf(v, part))
	hold.Until(ctx, hold.Reason{
		Code:       CodeWorking,
		Message:    "Waiting for Azure to " + map[verb]string{write: "provision", remove: "delete"}[v] + " " + part.title(),
		Blockers:   []hold.Ref{part.Ref()},
		RetryAfter: last.retryAfter,
	})
}

// start sends a write, unless the last one still runs or has just failed.
// Without an error, it always holds the pass.
func (s *Site) start(ctx context.Context, v verb, part Part, intent string, send func(context.Context) error) error {
	last, free, err := s.settle(ctx, v, part, intent)
	if !free {
		return microerror.Mask(err)
	}

	var header http.Header
	call := func() (err error) {
		header, err = s.call(ctx, v, part, send)
		return err
	}
	if v == write && !part.Exists {
		err = sendCreate(ctx, part, call)
	} else {
		err = call()
	}
	if refused, ok := errors.AsType[*hold.Error](err); ok && isWait(refused.Reason) {
		hold.Until(ctx, refused.Reason)
		return nil
	}
	next := attempt{intent: intent, sent: true, failures: last.failures}
	if !last.sent {
		// With nothing to wait for, the next look may come at once. If that
		// look does not show the write, the runner spaces out the repeats.
		next.retryAfter = s.pool.config.PollInterval / 20
	}
	switch {
	case v == remove && IsAbsent(err):
	case err != nil:
		return microerror.Mask(err)
	case header.Get("Azure-AsyncOperation")+header.Get("Location") != "":
		next.url, next.retryAfter = header.Get("Azure-AsyncOperation"), retryAfter(header)
	}
	s.pool.attempts.Set(keyOf(v, part), next, idleTime)
	s.await(ctx, v, part)
	return nil
}

// settle finds out how the last attempt ended, and whether the way is free for
// another. A failure is returned for longer each time, which spaces out the tries.
func (s *Site) settle(ctx context.Context, v verb, part Part, intent string) (last attempt, free bool, err error) {
	last, _ = recall[attempt](s.pool.attempts, keyOf(v, part))
	if last.intent != intent {
		return attempt{}, true, nil
	}
	if last.url != "" {
		running, cause, err := s.follow(ctx, part, last.url)
		if err != nil {
			return last, false, microerror.Mask(err)
		}
		if running {
			s.await(ctx, v, part)
			return last, false, nil
		}
		if cause == unreadable {
			if cause, err = s.ownCause(ctx, v, part); err != nil {
				return last, false, microerror.Mask(err)
			}
		}
		last = s.ended(v, part, last, cause)
	}
	if time.Now().Before(last.notBefore) {
		return last, false, last.cause.explainEnd(v, part)
	}
	return last, true, nil
}

func (s *Site) ended(v verb, part Part, a attempt, cause *refusal) attempt {
	a.url, a.cause = "", cause
	if cause != nil {
		a.notBefore = time.Now().Add(10 * s.pool.config.PollInterval << min(a.failures, 5))
		a.failures++
	}
	s.pool.attempts.Set(keyOf(v, part), a, idleTime)
	return a
}

// explainEnd never gives a wait, since the operation is over whatever its code says.
func (r *refusal) explainEnd(v verb, part Part) error {
	failure := r.explain(&exchange{verb: v, part: part})
	if isWait(failure.Reason) {
		failure.Reason.Code = CodeFailed
	}
	return failure
}

// unreadable stands for the cause of an operation that has expired or is not ours to read.
var unreadable = &refusal{}

// follow gives no cause for an operation that succeeded or was overtaken.
func (s *Site) follow(ctx context.Context, part Part, address string) (running bool, cause *refusal, err error) {
	// The request carries our token, so it goes to the configured endpoint or nowhere.
	if u, err := url.Parse(address); err != nil || u.Scheme != "https" || !strings.EqualFold(u.Host, s.clients.endpoint.Host) {
		return false, unreadable, nil
	}
	var operation struct {
		Status string
		Error  refusal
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
	if refused, ok := errors.AsType[*refusal](err); ok && !refused.atLogin && refused.status < http.StatusInternalServerError {
		return false, unreadable, nil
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
func (s *Site) ReportFailedVM(ctx context.Context, vm Part) (replace bool, err error) {
	if _, known := recall[attempt](s.pool.attempts, keyOf(write, vm)); !known {
		cause, err := s.ownCause(ctx, write, vm)
		if err != nil {
			return false, microerror.Mask(err)
		}
		s.ended(write, vm, attempt{}, cause)
	}
	_, replace, err = s.settle(ctx, write, vm, "")
	return replace, microerror.Mask(err)
}

// ownCause is what a part itself tells of a write that failed, or nil if it shows none.
func (s *Site) ownCause(ctx context.Context, v verb, part Part) (*refusal, error) {
	if v != write || !part.Failed() {
		return nil, nil
	}
	cause := &refusal{Code: "Failed", Message: "Azure gives no cause."}
	if part.Kind != VM {
		return cause, nil
	}
	_, err := s.call(ctx, read, part, func(ctx context.Context) error {
		view, err := s.clients.machines.InstanceView(ctx, s.ResourceGroup, part.Name, nil)
		for _, status := range view.Statuses {
			if code, ok := strings.CutPrefix(value(status.Code), "ProvisioningState/failed/"); ok {
				cause = &refusal{Code: code, Message: value(status.Message)}
			}
		}
		return err
	})
	return cause, microerror.Mask(err)
}
