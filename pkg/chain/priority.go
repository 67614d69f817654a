package chain

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// deletionsFirst keeps a teardown from queueing behind the whole fleet after a
// restart, when controller-runtime gives every listed object a low priority.
type deletionsFirst struct {
	handler.EnqueueRequestForObject
}

func (h *deletionsFirst) Create(ctx context.Context, e event.CreateEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	e.IsInInitialList = e.IsInInitialList && e.Object.GetDeletionTimestamp() == nil
	h.EnqueueRequestForObject.Create(ctx, e, queue)
}

// comeBack lets a resync yield to objects on which something is happening.
// Otherwise an object would keep the priority of whatever last queued it.
func (l *loop) comeBack(after time.Duration) reconcile.Result {
	priority := 0
	if after >= l.config.Resync {
		priority = handler.LowPriority
	}
	return reconcile.Result{RequeueAfter: after, Priority: &priority}
}
