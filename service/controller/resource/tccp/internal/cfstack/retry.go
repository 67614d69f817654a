package cfstack

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

const (
	maxAttempts = 3
	// retryAnnotation grants new attempts whenever its value changes.
	retryAnnotation = "holdfast.dev/tccp.retry"

	// firstBackoff is in poll intervals.
	firstBackoff = 5
	maxDoublings = 5
)

// Keys of the record. goalKey names what failuresKey counts the failures of.
// retryKey is when to try it again, and is empty while an attempt runs.
const (
	goalKey     = "goal"
	failuresKey = "failures"
	retryKey    = "retryAt"
)

// mayRetry holds unless another attempt at the wanted stack is due.
func (r *Resource) mayRetry(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, wanted goal, code string) (bool, error) {
	failures, wait, err := r.noteFailure(ctx, cc, digest(wanted.Tags[digestTag], cc.Cluster.Annotations[retryAnnotation]))
	if err != nil || failures < maxAttempts && wait <= 0 {
		return err == nil, microerror.Mask(err)
	}
	reason := hold.Reason{Code: code, Message: fmt.Sprintf("attempt %d of %d follows", failures+1, maxAttempts)}
	if failures >= maxAttempts {
		reason = hold.Reason{Code: code, NeedsPerson: true, Message: fmt.Sprintf(
			"that was the last of %d attempts; remove the cause, then give the annotation %s a new value", maxAttempts, retryAnnotation)}
	}
	return false, microerror.Mask(r.reportFailure(ctx, cc, stack, reason))
}

// reportFailure completes a reason with the stack's status and failed resources.
// It comes as an error, so that its event is a warning.
func (r *Resource) reportFailure(ctx context.Context, cc *controllercontext.TCCP, stack *aws.Stack, reason hold.Reason) (err error) {
	if reason.Blockers, err = r.stack.client(cc).Failures(ctx, stack); err != nil {
		return microerror.Mask(err)
	}
	reason.Message = "Stack " + stack.Name + " is " + stack.Status + "; " + reason.Message
	return microerror.Mask(&hold.Error{Reason: reason})
}

// noteFailure counts a failed attempt once, however many passes see it. It
// returns the count for this goal, and how long remains until the next attempt.
func (r *Resource) noteFailure(ctx context.Context, cc *controllercontext.TCCP, aim string) (failures int, wait time.Duration, err error) {
	sameGoal, counted := r.stack.recorded(ctx, goalKey) == aim, r.stack.recorded(ctx, retryKey) != ""
	if sameGoal {
		failures, _ = strconv.Atoi(r.stack.recorded(ctx, failuresKey)) // none or damaged counts as zero
	}
	if sameGoal && counted {
		return failures, r.stack.recordedTime(ctx, retryKey).Sub(chain.Now(ctx)), nil
	}
	// A failure that was counted against another goal leaves this one a fresh start.
	if !counted {
		failures = max(failures, 0) + 1
		wait = backoff(failures, cc.PollInterval)
	}
	err = r.stack.record(ctx, map[string]string{goalKey: aim, failuresKey: strconv.Itoa(failures), retryKey: stamp(chain.Now(ctx).Add(wait))})
	return failures, wait, microerror.Mask(err)
}

func backoff(failures int, pollInterval time.Duration) time.Duration {
	return firstBackoff * pollInterval << min(failures-1, maxDoublings)
}

// noteRetry comes after the call, so that one that did not get through is not counted as a failure.
func (r *Resource) noteRetry(ctx context.Context) error {
	return microerror.Mask(r.stack.record(ctx, map[string]string{retryKey: ""}))
}

func (r *Resource) forgetFailures(ctx context.Context) error {
	return microerror.Mask(r.stack.record(ctx, map[string]string{goalKey: "", failuresKey: "", retryKey: ""}))
}

// dismissFailure is for a failure that the stack goes on showing. It stays counted, but against no goal.
func (r *Resource) dismissFailure(ctx context.Context) error {
	return microerror.Mask(r.stack.record(ctx, map[string]string{goalKey: "", failuresKey: "", retryKey: stamp(time.Time{})}))
}
