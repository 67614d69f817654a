package loop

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

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// awaitHandover returns when to ask again, or zero if no live claim stands in
// the way. The status is still the other deployment's, so the wait is only an
// event and a metric.
func (l *Loop) awaitHandover(ctx context.Context, obj metav1.Object) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	rival, err := l.env.Claims().Rival(ctx, obj)
	if rival == "" {
		return 0, nil
	}

	reason := hold.Reason{Code: status.CodeAwaitingHandover, Message: "Waiting for the holder of Lease " + rival + " to drop its claim, or for that Lease to expire"}
	if err != nil {
		reason.Message += "; the Lease cannot be read: " + err.Error()
	}
	l.reportOnly(ctx, obj, reason, err != nil)
	if err != nil {
		return 0, microerror.Mask(err)
	}
	return l.shared.Lease.RetryPeriod(), nil
}

// findStrayClaims queues objects whose label moved while no replica was
// watching. Their claims would otherwise stand for as long as the Lease does.
func (l *Loop) findStrayClaims(ctx context.Context) {
	claims := l.env.Claims()
	if !claims.InUse() {
		return
	}
	// It fails only when the chain stops.
	_ = wait.PollUntilContextCancel(ctx, 5*l.shared.Timing.PollInterval, true, func(ctx context.Context) (bool, error) {
		err := l.shared.Live().EachPaged(ctx, kinds.Metadata(l.Chain.Kind), &client.ListOptions{}, func(obj client.Object) {
			if key := client.ObjectKeyFromObject(obj); claims.IsOurs(obj) && l.cached(key) == nil {
				l.wake(key)
			}
		})
		if err != nil {
			l.shared.Logger.Debugf(ctx, "listing the claims of chain %s: %v", l.Chain.Name, err)
		}
		return err == nil, nil
	})
}

// isPeersReason is true if another deployment has only stored its own hold on an
// object that both serve. Answering that would never end.
func (l *Loop) isPeersReason(before, after metav1.Object) bool {
	key := status.Annotation(l.Chain.Name)
	text := after.GetAnnotations()[key]
	isShared := l.Chain.AnyRelease || l.Chain.Unclaimed && l.shared.Scope != nil
	return isShared && text != "" && text != before.GetAnnotations()[key] &&
		maps.Equal(labels.Merge(before.GetAnnotations(), labels.Set{key: text}), after.GetAnnotations()) &&
		maps.Equal(before.GetLabels(), after.GetLabels()) && slices.Equal(before.GetFinalizers(), after.GetFinalizers()) &&
		before.GetGeneration() == after.GetGeneration() && before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp())
}
