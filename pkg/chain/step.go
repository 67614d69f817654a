package chain

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger/loggermeta"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/finalizerskeptcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/reconciliationcanceledcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/resourcecanceledcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/updateallowedcontext"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// halt is why a pass did not get to its end.
type halt struct {
	hold   *Hold
	reason hold.Reason
	err    error
}

func waitingAt(step string, reason hold.Reason) *halt {
	if reason.Code == "" {
		reason.Code = CodeCanceled
	}
	return &halt{hold: newHold(step, reason, false), reason: reason}
}

// isInterruption is true if the pass lost its object or its right to write. That
// says nothing about the object, so it is not reported there.
func (h *halt) isInterruption() bool {
	return h != nil && (errors.Is(h.err, staleError) || errors.Is(h.err, fencedError))
}

func (p *pass) takeSteps(ctx context.Context) *halt {
	ctx, cancel := context.WithTimeout(ctx, p.config.PassTimeout)
	defer cancel()
	ctx = updateallowedcontext.NewContext(hold.NewContext(ctx), make(chan struct{}))
	logged, _ := loggermeta.FromContext(ctx)
	defer delete(logged.KeyVals, "resource")

	steps, abandoned := p.createSteps, map[string]Abandonment(nil)
	if p.deleting {
		if request, forced := p.forced(); forced {
			return p.abandon(ctx, request)
		}
		requests, ignored := p.abandonments()
		for _, why := range ignored {
			Event(ctx, corev1.EventTypeWarning, "AbandonIgnored", why)
		}
		steps, abandoned = p.deleteSteps, requests
	}

	var kept *halt
	for _, s := range steps {
		logged.KeyVals["resource"] = s.Name()
		if err := p.mayWrite(); err != nil {
			return &halt{err: err}
		}
		if request, ok := abandoned[s.Name()]; ok {
			if held := p.abandon(ctx, request); held != nil {
				return held
			}
			p.withoutSetup = p.withoutSetup || s.setup
			continue
		}

		if held := p.takeStep(ctx, s); held != nil {
			return held
		}
		if kept == nil && p.deleting && finalizerskeptcontext.IsKept(ctx) {
			kept = waitingAt(s.Name(), hold.Reason{Code: CodeFinalizerKept, Message: "The step kept the finalizer and gave no reason"})
		}
	}
	return kept
}

func (p *pass) takeStep(ctx context.Context, s step) *halt {
	operation, ensure := "create", s.EnsureCreated
	if p.deleting {
		operation, ensure = "delete", s.EnsureDeleted
	}
	p.config.Logger.Debug(ctx, operation+" step started")
	start := time.Now()
	err := recovering(func() error { return ensure(resourcecanceledcontext.NewContext(ctx, make(chan struct{})), p.obj) })
	took := time.Since(start)
	if err == nil {
		// A step that outlived its context may have taken a failed read for an empty one.
		err = ctx.Err()
	}

	var held *halt
	result := "finished"
	reason, hasReason := hold.FromContext(ctx)
	switch {
	case errors.Is(err, ErrNeedsSetup) && p.withoutSetup:
		result = "skipped"
	case err != nil:
		held, result = p.failedAt(s.Name(), err), "failed"
	case hasReason:
		held, result = waitingAt(s.Name(), reason), "held"
	case reconciliationcanceledcontext.IsCanceled(ctx):
		held, result = waitingAt(s.Name(), hold.Reason{Message: "The step ended the pass and gave no reason"}), "held"
	}
	p.config.Logger.LogCtx(ctx, "level", "debug", "message", operation+" step "+result, "seconds", took.Seconds())
	p.metrics.observeStep(p.chain.Name, s.Name(), operation, took, held != nil && !held.isInterruption() && held.hold.Failed)
	return held
}

func (p *pass) failedAt(step string, err error) *halt {
	// SDKs do not all keep the cause of a refused write, so ask the fence itself.
	if fenced := p.mayWrite(); fenced != nil {
		return &halt{err: fenced}
	}
	reason := p.explain(err)
	// A reason that says what will end it is a wait, such as a throttled call.
	isWait := !reason.NeedsPerson && (reason.RetryAfter > 0 || reason.Watched)
	return &halt{hold: newHold(step, reason, !isWait), reason: reason, err: err}
}

func (p *pass) explain(err error) hold.Reason {
	if known, ok := errors.AsType[*hold.Error](err); ok {
		return known.Reason
	}
	if p.chain.Explain != nil {
		if reason, ok := p.chain.Explain(err); ok {
			return reason
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return hold.Reason{Code: CodeTimeout, Message: "The step ran out of time: " + err.Error()}
	}
	return hold.Reason{Code: CodeError, Message: err.Error(), NeedsPerson: apierrors.IsForbidden(err)}
}

// ownWrite turns the failure of one of the runner's own writes into a hold.
func (p *pass) ownWrite(err error) *halt {
	if err == nil {
		return nil
	}
	reason := hold.Reason{
		Code:        CodeWriteRefused,
		Message:     "The object could not be written: " + err.Error(),
		NeedsPerson: apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err),
	}
	return &halt{hold: newHold(RunnerStep, reason, true), reason: reason, err: err}
}

// recovering keeps the panic's value out of the reason, as it could hold anything.
func recovering(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = microerror.Mask(&hold.Error{
				Reason: hold.Reason{Code: CodePanic, Message: "The step panicked; the operator's log has the stack", NeedsPerson: true},
				Cause:  fmt.Errorf("%v\n%s", value, debug.Stack()),
			})
		}
	}()
	return f()
}
