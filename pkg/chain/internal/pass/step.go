package pass

import (
	"context"
	"errors"

	"github.com/giantswarm/micrologger/loggermeta"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/finalizerskeptcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/reconciliationcanceledcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/resourcecanceledcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/updateallowedcontext"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/receipt"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/recovery"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func (p *Pass) takeSteps(ctx context.Context) *halt {
	ctx, cancel := context.WithTimeout(ctx, p.env.Timing.PassTimeout)
	defer cancel()
	ctx = updateallowedcontext.NewContext(hold.NewContext(ctx), make(chan struct{}))
	ahead := p.entry.Ahead
	p.entry.Ahead = nil

	steps, abandoned := p.env.Chain.Create, map[string]status.Abandonment(nil)
	if p.deleting {
		requests, ignored := p.abandonments()
		for _, why := range ignored {
			p.Event(ctx, corev1.EventTypeWarning, "AbandonIgnored", why)
		}
		steps, abandoned = p.env.Chain.Delete, requests
	}

	var kept *halt
	for i, s := range steps {
		if err := p.mayWrite(); err != nil {
			return &halt{err: err}
		}
		p.enter(s.Name())
		if request, ok := abandoned[s.Name()]; ok {
			if held := p.abandon(ctx, request); held != nil {
				return held
			}
			p.withoutSetup = p.withoutSetup || s.Setup
			continue
		}

		if held := p.takeStep(ctx, s); held != nil && p.deleting && s.Group != 0 && held.isPlainWait() {
			return p.goAhead(ctx, held, neighbours(steps, i), abandoned, ahead)
		} else if held != nil {
			return held
		}
		if kept == nil && p.deleting && finalizerskeptcontext.IsKept(ctx) {
			kept = p.waitingAt(s.Name(), hold.Reason{Code: status.CodeFinalizerKept, Message: "The step kept the finalizer and gave no reason"})
		}
	}
	return kept
}

func (p *Pass) takeStep(ctx context.Context, s Step) *halt {
	defer logAs(ctx, s.Name())()
	operation, ensure := "create", s.EnsureCreated
	if p.deleting {
		operation, ensure = "delete", s.EnsureDeleted
	}
	p.env.Reporter.Debug(ctx, operation+" step started")
	start := p.Now()
	err := recovery.Run(func() error { return ensure(resourcecanceledcontext.NewContext(ctx, make(chan struct{})), p.obj) })
	took := p.env.Clock.Since(start)
	p.hasActed = p.hasActed || !s.Setup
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
	case isNotOwner(err):
		held, result = p.waitingAt(s.Name(), p.explain(err)), "held"
		held.err = err
	case err != nil:
		held, result = p.failedAt(s.Name(), err), "failed"
	case hasReason:
		held, result = p.waitingAt(s.Name(), reason), "held"
	case reconciliationcanceledcontext.IsCanceled(ctx):
		held, result = p.waitingAt(s.Name(), hold.Reason{Message: "The step ended the pass and gave no reason"}), "held"
	case !finalizerskeptcontext.IsKept(ctx):
		p.note(func(r *v1alpha1.Receipt) { receipt.Confirm(r, s.Name()) })
	}
	p.env.Reporter.LogCtx(ctx, "level", "debug", "message", operation+" step "+result, "seconds", took.Seconds())
	p.env.Metrics.ObserveStep(p.env.Chain.Name, s.Name(), operation, took, held != nil && !held.isInterruption() && held.hold.Failed)
	return held
}

// logAs names a step in the pass's log lines, until the returned function is called.
func logAs(ctx context.Context, step string) func() {
	logged, _ := loggermeta.FromContext(ctx)
	logged.KeyVals["resource"] = step
	return func() { delete(logged.KeyVals, "resource") }
}
