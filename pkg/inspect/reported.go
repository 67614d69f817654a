package inspect

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

const (
	// maxReporters bounds the objects whose status and events are read, and maxErrors what is repeated of each.
	maxReporters = 20
	maxErrors    = 3
)

var (
	// Conditions have no common polarity, so their names have to tell.
	badType      = regexp.MustCompile(`(Error|Errors|Failed|Failure|Failing|Stalled|Degraded|Blocked)$`)
	badReason    = regexp.MustCompile(`(?i)error|fail|denied|forbidden|unauthorized|blocked|timeout`)
	negated      = regexp.MustCompile(`^(No|Not|Without)[A-Z]`)
	deletionWord = regexp.MustCompile(`(?i)delet|finaliz|terminat|clean ?up|uninstall|destroy|teardown|detach`)

	// errorFields are where well-known kinds put an error outside their conditions.
	errorFields = []string{"status.detachError.message", "status.error.message", "status.failureMessage", "status.lastError.description"}
)

// readErrors repeats what a terminating object's own status and events report.
func (w *walk) readErrors(ctx context.Context, n *Node, obj *kube.Object) {
	if w.reporters++; w.reporters > maxReporters {
		w.limit("The conditions and events of only %d objects were read.", maxReporters)
		return
	}
	// A Namespace's conditions are shown with its finalizer, and a Pod's are about its containers.
	if kind := kube.GroupKind(n.Ref); !kube.IsConfidential(kind) && kind != namespaceKind && kind != podKind {
		whole := &unstructured.Unstructured{}
		whole.SetGroupVersionKind(obj.GroupVersionKind())
		if err := w.Reader.Get(ctx, client.ObjectKeyFromObject(obj), whole); err == nil {
			n.addErrors(statusErrors(whole.Object, n.DeletingSince.Time)...)
		} else if !isGone(err) {
			w.limit("The conditions of %s could not be read: %s.", w.Name(n.Ref), kube.ShortError(err))
		}
	}
	w.readEvents(ctx, n, obj)
}

func statusErrors(object map[string]any, deleted time.Time) (found []ReportedError) {
	field, _, _ := unstructured.NestedFieldNoCopy(object, "status", "conditions")
	conditions, _ := field.([]any)
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		text := func(key string) string { value, _ := condition[key].(string); return value }
		kind, status, reason := text("type"), text("status"), text("reason")
		bad := status != "True" && text("severity") == "Error" || badReason.MatchString(reason) && !negated.MatchString(reason)
		if badType.MatchString(kind) {
			bad = (status == "False") == negated.MatchString(kind) && status != "Unknown"
		} else if status == "True" && !deletionWord.MatchString(kind) {
			bad = false
		}
		if message := cmp.Or(text("message"), reason); bad && message != "" {
			changed, _ := time.Parse(time.RFC3339, text("lastTransitionTime"))
			found = append(found, ReportedError{Source: kind, Message: message, DuringDeletion: !changed.Before(deleted) || deletionWord.MatchString(kind+" "+reason+" "+message)})
		}
	}
	for _, path := range errorFields {
		if message, _, _ := unstructured.NestedString(object, strings.Split(path, ".")...); message != "" {
			source := path[:strings.LastIndex(path, ".")]
			if source == "status" {
				source = path
			}
			found = append(found, ReportedError{Source: source, Message: message, DuringDeletion: deletionWord.MatchString(path + " " + message)})
		}
	}
	return found
}

// readEvents takes the warnings since the deletion began. Any component may warn about
// an object, so only those that speak of its deletion count as a cause.
func (w *walk) readEvents(ctx context.Context, n *Node, obj *kube.Object) {
	if len(n.Chains) > 0 {
		return // a chain's events only repeat its holds
	}
	lastSeen := func(e *corev1.Event) time.Time {
		if e.Series != nil {
			return e.Series.LastObservedTime.Time
		}
		return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time)
	}
	events, err := kube.ReadAll(ctx, w.Cluster, schema.GroupKind{Kind: "Event"}, func(e *corev1.Event) bool { return !lastSeen(e).Before(n.DeletingSince.Time) },
		client.InNamespace(cmp.Or(obj.Namespace, metav1.NamespaceDefault)), client.MatchingFields{"involvedObject.uid": string(obj.UID), "type": corev1.EventTypeWarning})
	if err != nil {
		w.limit("Events could not be read: %s.", kube.ShortError(err))
	}
	slices.SortStableFunc(events, func(a, b *corev1.Event) int { return lastSeen(b).Compare(lastSeen(a)) })
	for _, e := range events {
		n.addErrors(ReportedError{Source: "event " + e.Reason, Message: e.Message, DuringDeletion: deletionWord.MatchString(e.Reason + " " + e.Message)})
	}
}

// addErrors keeps one error from each source, and those about the deletion first.
func (n *Node) addErrors(found ...ReportedError) {
	for _, e := range found {
		e.Source, e.Message = prose.Clip(e.Source, maxMessage), prose.Clip(e.Message, maxMessage)
		if slices.ContainsFunc(n.Errors, func(known ReportedError) bool { return known.Source == e.Source || known.Message == e.Message }) {
			continue
		}
		at := slices.IndexFunc(n.Errors, func(known ReportedError) bool { return !known.DuringDeletion })
		if at < 0 || !e.DuringDeletion {
			at = len(n.Errors)
		}
		n.Errors = slices.Insert(n.Errors, at, e)
		n.Errors = n.Errors[:min(len(n.Errors), maxErrors)]
	}
}
