// Package report tells people what a chain does, through events, logs and metrics.
package report

import (
	"context"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/tracker"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// Reporter speaks of the objects of one kind.
type Reporter struct {
	micrologger.Logger
	Kind   schema.GroupVersionKind
	Events record.EventRecorder
}

// Hold feeds the metrics, and announces a hold once for as long as its step and code last.
func (r Reporter) Hold(ctx context.Context, entry *tracker.Entry, obj metav1.Object, h *status.Hold) {
	earlier := entry.SetHold(obj, h)
	if h == nil {
		return
	}
	r.LogCtx(ctx, "level", "debug", "message", "held: "+status.Describe(h), "resource", h.Step, "code", h.Code)
	// A pause means that nothing is written, events included.
	if status.Continues(h, earlier) || h.Code == status.CodePaused {
		return
	}
	eventType := corev1.EventTypeNormal
	if h.Failed || h.NeedsPerson {
		eventType = corev1.EventTypeWarning
	}
	r.Announce(ctx, obj, eventType, h.Code, status.Describe(h))
}

// Announce logs an event and emits it.
func (r Reporter) Announce(ctx context.Context, obj metav1.Object, eventType, reason, message string) {
	message = status.Clip(message, status.MaxMessageBytes)
	r.LogCtx(ctx, "level", "info", "message", message, "code", reason)
	r.Events.Event(&corev1.ObjectReference{
		APIVersion: r.Kind.GroupVersion().String(),
		Kind:       r.Kind.Kind,
		Namespace:  obj.GetNamespace(),
		Name:       obj.GetName(),
		UID:        obj.GetUID(),
	}, eventType, reason, message)
}

// Info logs at a level for which micrologger has no method.
func (r Reporter) Info(ctx context.Context, message string) {
	r.LogCtx(ctx, "level", "info", "message", message)
}

// NewEventClient sends events only while the Lease is held; they leave after their pass has ended, so
// its fence cannot speak for them.
func NewEventClient(mgr manager.Manager, held *lease.Lease) (coreclient.EventsGetter, error) {
	fenced := fence.Client(mgr.GetHTTPClient(), func(context.Context) error { return fence.Term(held)() })
	core, err := coreclient.NewForConfigAndClient(mgr.GetConfig(), fenced)
	return core, microerror.Mask(err)
}

// NewBroadcaster takes the place of the manager's own, which allows 25 events an object, and would
// drop the end of a long teardown.
func NewBroadcaster(core coreclient.EventsGetter) record.EventBroadcaster {
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 100, QPS: 0.1}))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: core.Events("")})
	return broadcaster
}
