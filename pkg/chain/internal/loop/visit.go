package loop

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger/loggermeta"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/cachekeycontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// reconcile visits one object. It does its own backoff and logging, so it never returns an error.
func (l *Loop) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	// Hanging up does not stop a request in flight. So a stopping chain lets it
	// finish while the Lease is still held, and the fence refuses the next.
	ctx = l.PassContext(context.WithoutCancel(ctx), key)

	after, err := l.visit(ctx, key)
	if apierrors.IsForbidden(err) {
		l.shared.OnForbidden()
	}
	switch {
	case pass.IsInterruption(err):
		l.shared.Logger.Debugf(ctx, "pass ended early: %v", err)
		return l.shared.Timing.Requeue(l.backoff.Conflicts.When(key)), nil
	case err != nil:
		l.shared.Logger.Error(ctx, err, "pass failed")
		if after == 0 {
			after = l.backoff.Failures.When(key)
		}
	default:
		l.backoff.Failures.Forget(key)
	}
	l.backoff.Conflicts.Forget(key)
	return l.shared.Timing.Requeue(after), nil
}

// PassContext adds what operatorkit's resources and the log expect of a pass.
func (l *Loop) PassContext(ctx context.Context, key types.NamespacedName) context.Context {
	number := strconv.FormatUint(l.Chain.Passes.Add(1), 10)
	logged := loggermeta.New()
	logged.KeyVals["controller"] = l.Chain.Name
	logged.KeyVals["object"] = key.String()
	logged.KeyVals["loop"] = number
	return cachekeycontext.NewContext(loggermeta.NewContext(l.shared.Scope.Into(ctx), logged), l.Chain.Name+"-"+number)
}

// Read starts a pass. Outside the loop's own workers, it may only be asked for a plan.
func (l *Loop) Read(ctx context.Context, key types.NamespacedName) (*pass.Pass, error) {
	return pass.Read(ctx, l.env, key)
}

// visit decides whether the object is due a pass, and returns when to come back.
func (l *Loop) visit(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
	// The cache may say "not now" and save a read. Only a fresh read says "go".
	cached, claims := l.cached(key), l.env.Claims()
	switch {
	case cached == nil && !claims.InUse() && l.env.Inventories == nil:
		l.env.Tracker.Forget(key)
		return l.reportMissing(ctx, key)
	case cached != nil && !l.Chain.HasWork(cached) && !claims.IsOurs(cached):
		l.env.Tracker.Forget(key)
		return 0, nil
	case l.hasJustLetGo(key, cached):
		return l.reportMissing(ctx, key)
	case cached != nil && l.Chain.HasWork(cached):
		if after, err := l.awaitHandover(ctx, cached); after > 0 || err != nil {
			return after, microerror.Mask(err)
		}
		if left := l.debounceBlocked(cached); left > 0 {
			return left, nil
		}
	}

	l.letGo.Delete(key)                // from here on, the name may be a successor's
	defer l.proven.proofs.Outdate(key) // the next pass must see what this one writes
	p, err := l.Read(ctx, key)
	if err != nil {
		return 0, microerror.Mask(err)
	}
	if p == nil {
		l.env.Tracker.Forget(key)
		if err := l.noteVanished(ctx, key); err != nil {
			return 0, microerror.Mask(err)
		}
		return l.reportMissing(ctx, key)
	}

	obj := p.Object()
	switch _, unreadable := p.Status(); {
	case !l.Chain.Serves(obj) || !l.Chain.HasWork(obj):
		defer l.env.Tracker.Forget(key)
		if err := p.DropClaim(ctx); err != nil || l.Chain.Serves(obj) {
			return 0, microerror.Mask(err)
		}
		return l.reportMissing(ctx, key)
	case l.Chain.IsPaused(obj):
		l.reportOnly(ctx, obj, hold.Reason{Code: status.CodePaused, Message: "The object is paused"}, false)
		return 0, nil
	case errors.Is(unreadable, status.ErrTooNew):
		l.reportOnly(ctx, obj, hold.Reason{Code: status.CodeStatusTooNew, Message: unreadable.Error(), NeedsPerson: true}, true)
		return 0, nil
	}
	if after, err := l.awaitHandover(ctx, obj); after > 0 || err != nil {
		return after, microerror.Mask(err)
	}
	result := p.Run(ctx, l.backoff.Conflicts.NumRequeues(key))
	if result.LetGo && !l.Chain.HasWork(obj) {
		l.letGo.Set(key, obj.GetUID(), l.shared.Timing.ProofLife)
	}
	return result.After, result.Err
}

// hasJustLetGo spares a read to the wake-up that came during an object's last pass. cached may be nil.
func (l *Loop) hasJustLetGo(key types.NamespacedName, cached metav1.Object) bool {
	uid, found := l.letGo.Get(key)
	return found && (cached == nil || cached.GetUID() == uid)
}

// reportOnly tells of a hold on an object whose status is not ours to write.
func (l *Loop) reportOnly(ctx context.Context, obj metav1.Object, reason hold.Reason, failed bool) {
	l.env.Reporter.Hold(ctx, l.env.Tracker.Track(obj), obj, status.NewHold(status.RunnerStep, reason, failed, l.env.Clock.Now()))
}

// debounceBlocked returns how long to skip a pass because the cache still shows a blocking
// dependent, for which the pass could only wait. Claims and people's requests are not put off.
func (l *Loop) debounceBlocked(cached metav1.Object) time.Duration {
	if cached.GetDeletionTimestamp() == nil || l.env.Claims().IsWanted(cached) || pass.HasRequests(cached, l.Chain.Name) {
		return 0
	}
	if !slices.ContainsFunc(l.Chain.Dependents, func(k *dependents.Kind) bool { return k.Blocks && l.dependents.AnyCached(k, cached) }) {
		return 0
	}
	return l.env.Tracker.Track(cached).Debounce.Left(l.env.Clock.Now(), l.shared.Timing.StatusDebounce)
}
