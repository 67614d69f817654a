package chain

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger/loggermeta"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/cachekeycontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Reconcile visits one object. It does its own backoff and logging, so it never returns an error.
func (l *loop) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	// Hanging up does not stop a request in flight. So a stopping chain lets it
	// finish while the Lease is still held, and the fence refuses the next.
	ctx = l.newPassContext(context.WithoutCancel(ctx), key)

	after, err := l.visit(ctx, key)
	switch {
	case errors.Is(err, staleError), errors.Is(err, fencedError):
		l.config.Logger.Debugf(ctx, "pass ended early: %v", err)
		return l.comeBack(l.conflicts.When(key)), nil
	case err != nil:
		l.config.Logger.Error(ctx, err, "pass failed")
		if after == 0 {
			after = l.failures.When(key)
		}
	default:
		l.failures.Forget(key)
	}
	l.conflicts.Forget(key)
	return l.comeBack(after), nil
}

func (l *loop) newPassContext(ctx context.Context, key types.NamespacedName) context.Context {
	number := strconv.FormatUint(l.passes.Add(1), 10)
	logged := loggermeta.New()
	logged.KeyVals["controller"] = l.chain.Name
	logged.KeyVals["object"] = key.String()
	logged.KeyVals["loop"] = number
	return cachekeycontext.NewContext(loggermeta.NewContext(ctx, logged), l.chain.Name+"-"+number)
}

// visit decides whether the object is due a pass, and returns when to come back.
func (l *loop) visit(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
	// The cache may say "not now" and save a read. Only the live object says "go".
	cached := l.cached(key)
	switch {
	case cached == nil && !l.usesClaims(), cached != nil && !l.chain.HasWork(cached) && !l.hasClaimed(cached):
		l.objects.forget(key)
		return 0, nil
	case cached != nil && l.chain.HasWork(cached):
		if after, err := l.awaitHandover(ctx, cached); after > 0 || err != nil {
			return after, microerror.Mask(err)
		}
		if patience := l.patienceWithBlockers(ctx, key, cached); patience > 0 {
			return patience, nil
		}
	}

	p, err := l.newPass(ctx, key)
	if apierrors.IsNotFound(err) {
		l.objects.forget(key)
		return 0, nil
	} else if err != nil {
		return 0, microerror.Mask(err)
	}
	p.tracked = l.objects.track(key, p.obj.GetUID())
	ctx = p.into(ctx)

	switch {
	case !l.serves(p.obj) || !l.chain.HasWork(p.obj):
		defer l.objects.forget(key)
		return 0, microerror.Mask(p.dropClaim(ctx))
	case l.chain.IsPaused(p.obj):
		l.noteHold(ctx, p.obj, newHold(RunnerStep, hold.Reason{Code: CodePaused, Message: "The object is paused"}, false))
		return 0, nil
	case errors.Is(p.statusErr, newerStatusError):
		l.noteHold(ctx, p.obj, newHold(RunnerStep, hold.Reason{Code: CodeStatusTooNew, Message: p.statusErr.Error(), NeedsPerson: true}, true))
		return 0, nil
	}
	if after, err := l.awaitHandover(ctx, p.obj); after > 0 || err != nil {
		return after, microerror.Mask(err)
	}
	return p.run(ctx)
}
