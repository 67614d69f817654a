package schedule

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Requeue lets a resync yield to objects on which something is happening.
// Otherwise an object would keep the priority of whatever last queued it.
func (t Timing) Requeue(after time.Duration) reconcile.Result {
	priority := 0
	if after >= t.Resync {
		priority = handler.LowPriority
	}
	return reconcile.Result{RequeueAfter: after, Priority: &priority}
}

// Backoff doubles the wait for each object whose passes keep failing, or keep being interrupted.
type Backoff struct {
	Failures, Conflicts workqueue.TypedRateLimiter[types.NamespacedName]
}

// NewBackoff retries a conflict almost at once, because a fresh read usually settles it.
func NewBackoff(t Timing) Backoff {
	longest := 60 * t.PollInterval
	return Backoff{
		Failures:  workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](t.PollInterval, longest),
		Conflicts: workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](time.Millisecond, longest),
	}
}
