package chain

import (
	"context"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/holdfast-operator/holdfast/pkg/project"
)

// Event emits a Kubernetes event on the current object, unless the previous
// pass emitted the same one. Events are best effort and never hold anything up.
// A hold needs none: the runner emits its code when it begins.
func Event(ctx context.Context, eventType, reason, message string) {
	p := passFrom(ctx)
	if p == nil || p.planning {
		return
	}
	id := reason + "\n" + message
	if slices.Contains(p.emitted, id) {
		return
	}
	p.emitted = append(p.emitted, id)
	if !slices.Contains(p.tracked.events, id) {
		p.announce(ctx, p.obj, eventType, reason, message)
	}
}

// EventOnRelease emits a normal event only if this pass goes on to release the object.
func EventOnRelease(ctx context.Context, reason, message string) {
	if p := passFrom(ctx); p != nil {
		p.onRelease = append(p.onRelease, func(ctx context.Context) { Event(ctx, corev1.EventTypeNormal, reason, message) })
	}
}

// noteHold feeds the metrics, and announces a hold once for as long as its step and code last.
func (l *loop) noteHold(ctx context.Context, obj metav1.Object, h *Hold) {
	o := l.objects.track(types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, obj.GetUID())
	earlier := l.objects.setHold(o, h, deletingSince(obj))
	if h == nil {
		return
	}
	l.config.Logger.LogCtx(ctx, "level", "debug", "message", "held: "+h.describe(), "resource", h.Step, "code", h.Code)
	// A pause means that nothing is written, events included.
	if h.continues(earlier) || h.Code == CodePaused {
		return
	}
	eventType := corev1.EventTypeNormal
	if h.Failed || h.NeedsPerson {
		eventType = corev1.EventTypeWarning
	}
	l.announce(ctx, obj, eventType, h.Code, h.describe())
}

func (l *loop) announce(ctx context.Context, obj metav1.Object, eventType, reason, message string) {
	message = clip(message, maxMessageBytes)
	l.config.Logger.LogCtx(ctx, "level", "info", "message", message, "code", reason)
	l.events.Event(&corev1.ObjectReference{
		APIVersion: l.gvk.GroupVersion().String(),
		Kind:       l.gvk.Kind,
		Namespace:  obj.GetNamespace(),
		Name:       obj.GetName(),
		UID:        obj.GetUID(),
	}, eventType, reason, message)
}

func (l *loop) info(ctx context.Context, message string) {
	l.config.Logger.LogCtx(ctx, "level", "info", "message", message)
}

func deletingSince(obj metav1.Object) time.Time {
	if at := obj.GetDeletionTimestamp(); at != nil {
		return at.Time
	}
	return time.Time{}
}

// newEvents has its own broadcaster, because the default spam filter allows 25
// events an object and would drop the end of a long teardown.
func newEvents(mgr manager.Manager) (record.EventRecorder, error) {
	core, err := coreclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, microerror.Mask(err)
	}
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 100, QPS: 0.1}))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: core.Events("")})
	err = mgr.Add(everyReplica(func(ctx context.Context) error {
		<-ctx.Done()
		broadcaster.Shutdown()
		return nil
	}))
	return broadcaster.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: project.Name}), microerror.Mask(err)
}
