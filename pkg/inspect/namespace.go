package inspect

import (
	"context"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/admission"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/finalizers"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

// onlyPodsLinger is how the namespace controller reports Pods that have outstayed their grace period.
var onlyPodsLinger = regexp.MustCompile(`, 1 remaining: unexpected items still remain .* Resource=pods$`)

// inspectNamespace shows the finalizers in a namespace's spec, the first of
// which stays until the namespace is empty.
func (w *walk) inspectNamespace(ctx context.Context, n *Node, obj *kube.Object) {
	var namespace corev1.Namespace
	if err := w.Reader.Get(ctx, client.ObjectKey{Name: n.Name}, &namespace); err != nil {
		w.limit("The namespace's conditions could not be read: %s.", kube.ShortError(err))
		return
	}
	explained := len(namespace.Spec.Finalizers) > 0 && w.checkOutage(ctx, n, obj, step{admission.Finalize, "the removal of the finalizers in its spec"})
	for _, name := range first(w, namespace.Spec.Finalizers, "finalizers") {
		f := &Finalizer{Name: string(name)}
		n.Finalizers = append(n.Finalizers, f)
		if name != corev1.FinalizerKubernetes {
			w.inspectForeign(ctx, n, obj, f)
			continue
		}

		rule, _ := finalizers.For(namespaceKind, f.Name)
		f.WaitsFor = rule.WaitsFor
		w.followContent(ctx, n, f)
		explained = w.checkAPIs(ctx, n, &namespace) || explained
		explained = w.readNamespaceConditions(ctx, n, f, &namespace) || explained
		if !explained && !accountsFor(f.Blockers) {
			w.awaitController(ctx, n, obj, f, rule)
		}
	}
}

// followContent sends no dry runs, because the namespace's conditions have what the controller itself was told.
func (w *walk) followContent(ctx context.Context, n *Node, f *Finalizer) {
	content := w.contentOf(ctx, n.Name)
	isPod := func(obj *kube.Object) bool { return obj.GroupVersionKind().GroupKind() == podKind }
	podsRemain := slices.ContainsFunc(content, isPod)
	if podsRemain {
		if slices.ContainsFunc(content, func(obj *kube.Object) bool { return !isPod(obj) && obj.DeletionTimestamp == nil }) {
			f.Notes = append(f.Notes, "Kubernetes deletes the Pods first, and the rest when they have gone.")
		}
		// A Pod that is still live comes before the objects whose turn has not come.
		isLater := func(obj *kube.Object) bool {
			return !isPod(obj) && obj.DeletionTimestamp == nil && len(w.guards(ctx).waits[obj.UID]) == 0
		}
		content = slices.Concat(slices.DeleteFunc(slices.Clone(content), isLater), slices.DeleteFunc(slices.Clone(content), func(obj *kube.Object) bool { return !isLater(obj) }))
	}
	f.Blockers = w.descend(ctx, content, func(n *Node, obj *kube.Object) {
		if !podsRemain || isPod(obj) {
			w.checkOutage(ctx, n, obj, deletion("the namespace controller"))
		}
	})
}

// readNamespaceConditions reports whether the namespace controller has said that it fails.
func (w *walk) readNamespaceConditions(ctx context.Context, n *Node, f *Finalizer, namespace *corev1.Namespace) (fails bool) {
	sawEverything := f.Blockers.Count > 0 && !w.searchWasPartial
	for _, condition := range namespace.Status.Conditions {
		countsContent := condition.Type == corev1.NamespaceContentRemaining || condition.Type == corev1.NamespaceFinalizersRemaining
		if condition.Status != corev1.ConditionTrue || w.isGuardsRefusal(condition.Message, f.Blockers) || countsContent && sawEverything {
			continue
		}
		f.Notes = append(f.Notes, prose.Clip(condition.Message, maxMessage))
		if countsContent {
			continue
		}
		c := w.namespaceFailure(n, condition)
		switch {
		case condition.Type == corev1.NamespaceDeletionDiscoveryFailure:
			c.Minor = slices.ContainsFunc(w.causes, func(c Cause) bool { return c.Code == cause.APIUnavailable })
		case onlyPodsLinger.MatchString(condition.Message) && accountsFor(f.Blockers):
			c.urgency, c.Minor = perhaps, true
		default:
			refused := w.checkReportedRefusals(ctx, n, condition.Message)
			c.Minor = w.checkConversion(ctx, n, condition.Message, surely) || refused
		}
		w.found(n, c)
		fails = true
	}
	return fails
}
