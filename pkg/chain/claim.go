package chain

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func (l *loop) usesClaims() bool { return l.config.Lease != nil && !l.chain.Unclaimed }

func (l *loop) claimOn(obj metav1.Object) string {
	return obj.GetAnnotations()[OwnerAnnotation(l.chain.Name)]
}

func (l *loop) hasClaimed(obj metav1.Object) bool {
	return l.usesClaims() && l.claimOn(obj) == l.config.Lease.Claim()
}

// awaitHandover returns when to ask again, or zero if no live claim stands in
// the way. The status is still the other deployment's, so the wait is only an
// event and a metric.
func (l *loop) awaitHandover(ctx context.Context, obj metav1.Object) (time.Duration, error) {
	claim := l.claimOn(obj)
	if !l.usesClaims() || claim == "" || l.hasClaimed(obj) {
		return 0, nil
	}
	readCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lapsed, err := l.config.Lease.HasLapsed(readCtx, claim)
	if lapsed {
		return 0, nil
	}

	reason := hold.Reason{Code: CodeAwaitingHandover, Message: "Waiting for the holder of Lease " + claim + " to drop its claim, or for that Lease to expire"}
	if err != nil {
		reason.Message += "; the Lease cannot be read: " + err.Error()
	}
	l.noteHold(ctx, obj, newHold(RunnerStep, reason, err != nil))
	if err != nil {
		return 0, microerror.Mask(err)
	}
	return l.config.Lease.RetryPeriod(), nil
}

// dropClaim runs between passes, so no write of ours is in flight. The
// finalizer and the status stay for whoever serves the object next.
func (p *pass) dropClaim(ctx context.Context) error {
	if !p.hasClaimed(p.obj) {
		return nil
	}
	if err := p.writeMetadata(ctx, nil, annotationEdits{OwnerAnnotation(p.chain.Name): ""}); err != nil {
		return microerror.Mask(err)
	}
	p.info(ctx, "dropped the claim")
	return nil
}

// findStrayClaims queues objects whose label moved while no replica was
// watching. Their claims would otherwise stand for as long as the Lease does.
func (l *loop) findStrayClaims(ctx context.Context) {
	if !l.usesClaims() {
		return
	}
	// It fails only when the chain stops.
	_ = wait.PollUntilContextCancel(ctx, l.discoveryInterval(true), true, func(ctx context.Context) (bool, error) {
		err := l.eachLive(ctx, newMetadata(l.gvk), &client.ListOptions{}, func(obj client.Object) {
			if key := client.ObjectKeyFromObject(obj); l.hasClaimed(obj) && l.cached(key) == nil {
				l.queue.Add(reconcile.Request{NamespacedName: key})
			}
		})
		if err != nil {
			l.config.Logger.Debugf(ctx, "listing the claims of chain %s: %v", l.chain.Name, err)
		}
		return err == nil, nil
	})
}

// isPeersReason is true if another release has only stored its own hold on an
// object that all of them serve. Answering that would never end.
func (l *loop) isPeersReason(before, after metav1.Object) bool {
	key := StatusAnnotation(l.chain.Name)
	status := after.GetAnnotations()[key]
	return l.chain.AnyRelease && status != "" && status != before.GetAnnotations()[key] &&
		maps.Equal(labels.Merge(before.GetAnnotations(), labels.Set{key: status}), after.GetAnnotations()) &&
		maps.Equal(before.GetLabels(), after.GetLabels()) && slices.Equal(before.GetFinalizers(), after.GetFinalizers()) &&
		before.GetGeneration() == after.GetGeneration() && before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp())
}
