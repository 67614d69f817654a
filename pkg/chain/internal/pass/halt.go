package pass

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// halt is why a pass did not get to its end.
type halt struct {
	hold   *status.Hold
	reason hold.Reason
	err    error
}

func (h *halt) isInterruption() bool { return h != nil && IsInterruption(h.err) }

func (p *Pass) waitingAt(step string, reason hold.Reason) *halt {
	reason.Code = cmp.Or(reason.Code, status.CodeCanceled)
	return &halt{hold: status.NewHold(step, reason, false, p.Now()), reason: reason}
}

func (p *Pass) failedAt(step string, err error) *halt {
	// SDKs do not all keep the cause of a refused write, so ask the fence itself.
	if fenced := p.mayWrite(); fenced != nil {
		return &halt{err: fenced}
	}
	reason := p.explain(err)
	// A reason that says what will end it is a wait, such as a throttled call.
	isWait := !reason.NeedsPerson && (reason.RetryAfter > 0 || reason.Watched)
	return &halt{hold: status.NewHold(step, reason, !isWait, p.Now()), reason: reason, err: err}
}

func (p *Pass) explain(err error) hold.Reason {
	if known, ok := errors.AsType[*hold.Error](err); ok {
		return known.Reason
	}
	if p.env.Chain.Explain != nil {
		if reason, ok := p.env.Chain.Explain(err); ok {
			return reason
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return hold.Reason{Code: status.CodeTimeout, Message: "The step ran out of time: " + err.Error()}
	}
	return hold.Reason{Code: status.CodeError, Message: err.Error(), NeedsPerson: apierrors.IsForbidden(err)}
}

// refusedWrite turns the failure of one of the runner's own writes into a hold.
func (p *Pass) refusedWrite(err error) *halt {
	if err == nil {
		return nil
	}
	reason := hold.Reason{
		Code:        status.CodeWriteRefused,
		Message:     "The object could not be written: " + err.Error(),
		NeedsPerson: apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err),
	}
	return &halt{hold: status.NewHold(status.RunnerStep, reason, true, p.Now()), reason: reason, err: err}
}
