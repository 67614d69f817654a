package inspect

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

const (
	// confirmationSlack covers a kubelet's last steps, and the 40 to 60 seconds for which Kubernetes waits for a missing Node.
	confirmationSlack = 2 * time.Minute
	podForcing        = "The Pod vanishes without proof that it has stopped, so its replacement can run beside it and write to the same data."
)

var (
	podKind  = schema.GroupKind{Kind: "Pod"}
	nodeKind = schema.GroupKind{Kind: "Node"}
)

// awaitsNode reports whether a terminating object is a Pod whose kubelet has yet to confirm its end, which sets the grace period to 0.
func awaitsNode(obj *kube.Object) bool {
	return obj.GroupVersionKind().GroupKind() == podKind && ptr.Deref(obj.DeletionGracePeriodSeconds, 0) > 0
}

func (w *walk) inspectPod(ctx context.Context, n *Node, obj *kube.Object) {
	// A Pod's deletionTimestamp is the end of its grace period.
	deadline := obj.DeletionTimestamp.Time
	c := newCause(cause.GracePeriod, perhaps, administrator+ifThisLasts, "%s has until %s to stop, and stays until its node confirms that it has.", w.Name(n.Ref), timeOf(deadline))
	c.Frees = "Wait, or delete it again with a shorter --grace-period, which cuts its shutdown short."
	late := perhaps
	if time.Since(deadline) > confirmationSlack {
		late = likely
	}
	if time.Now().After(deadline) {
		c = newCause(cause.Overdue, late, administrator+ifThisLasts, "The grace period of %s ended at %s, and its node has not confirmed that it has stopped.", w.Name(n.Ref), timeOf(deadline))
		c.Frees = "Read the Pod's events and the log of the node's kubelet. A hung mount or container runtime is the usual reason."
		c.Forcing = podForcing
		// The kubelet confirms with a delete of its own.
		c.Minor = w.checkOutage(ctx, n, obj, deletion("its kubelet"))
		w.readEvents(ctx, n, obj)
	}

	ref, node, err := w.nodeOf(ctx, obj)
	switch {
	case ref.Name == "" && isGone(err):
		return
	case isGone(err):
		c = newCause(cause.NodeGone, late, administrator+ifThisLasts, "%s ran on %s, which no longer exists.", w.Name(n.Ref), w.Name(ref)).about(ref.Name)
		c.Frees = "Kubernetes removes such a Pod within about a minute. If it does not, read the log of kube-controller-manager."
		c.Forcing = podForcing
	case err != nil:
		w.limit("It is unknown whether the node of %s is ready: %s could not be read (%s).", w.Name(n.Ref), cmp.Or(ref.Name, "the Pod"), kube.ShortError(err))
	default:
		ready := corev1.NodeCondition{Status: corev1.ConditionUnknown, Reason: "it has never reported"}
		if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }); i >= 0 {
			ready = node.Status.Conditions[i]
		}
		// With False the kubelet still reports, so it may well stop the Pod in time.
		if ready.Status == corev1.ConditionUnknown || ready.Status == corev1.ConditionFalse && c.Code == cause.Overdue {
			c = w.nodeNotReady(n, ref, ready)
		}
	}
	if ref.Name != "" {
		c = c.concerning(ref)
	}
	w.found(n, c)
}

// nodeOf returns a reference without a name if the Pod itself cannot be read.
func (w *walk) nodeOf(ctx context.Context, obj *kube.Object) (hold.Ref, *corev1.Node, error) {
	pod, err := kube.Read[corev1.Pod](ctx, w.Cluster, podKind, obj.Namespace, obj.Name)
	if err != nil {
		return hold.Ref{}, nil, err
	}
	node, err := kube.Read[corev1.Node](ctx, w.Cluster, nodeKind, "", pod.Spec.NodeName)
	return w.RefTo(nodeKind, "", pod.Spec.NodeName), node, err
}

func (w *walk) nodeNotReady(n *Node, node hold.Ref, ready corev1.NodeCondition) Cause {
	c := newCause(cause.NodeNotReady, surely, administrator, "%s stays until its node confirms that it has stopped, and %s is not ready (%s).",
		w.Name(n.Ref), w.Name(node), prose.Clip(cmp.Or(ready.Message, ready.Reason, string(ready.Status)), maxMessage))
	if ready.Status == corev1.ConditionFalse {
		c.urgency = likely
	}
	c.Frees = "Bring the node back. If you are sure that the machine is off, give the Node the taint node.kubernetes.io/out-of-service, or delete it."
	c.Forcing = podForcing
	return c.about(node.Name)
}

func timeOf(t time.Time) string { return t.UTC().Format(time.RFC3339) }
