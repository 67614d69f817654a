package inspect

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// maxSearches bounds the namespaces that one report lists kind by kind.
const maxSearches = 3

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

func (w *walk) inspectFinalizers(ctx context.Context, n *Node, obj *kube.Object, names []string) {
	for _, name := range names {
		n.Finalizers = append(n.Finalizers, &Finalizer{Name: name, SetBy: kube.Manager(obj, "f:finalizers", "v:"+strconv.Quote(name))})
	}
	if n.State != StateTerminating {
		return
	}

	// Any controller may wait for what its object owns, but only the search for
	// the object that was asked about is worth its requests.
	_, searched := w.contents[obj.Namespace]
	if len(names) > 0 && !slices.Contains(names, metav1.FinalizerDeleteDependents) && (w.atRoot() || searched) {
		terminating := w.owned(ctx, obj, func(dependent *kube.Object, _ metav1.OwnerReference) bool { return dependent.DeletionTimestamp != nil })
		n.Dependents = w.withoutCycleCheck(func() Blockers { return w.descend(ctx, terminating) })
	}
	for _, f := range n.Finalizers {
		switch f.Name {
		case metav1.FinalizerDeleteDependents:
			f.Blockers = w.descend(ctx, w.owned(ctx, obj, func(_ *kube.Object, ref metav1.OwnerReference) bool { return ptr.Deref(ref.BlockOwnerDeletion, false) }))
			fallthrough
		case metav1.FinalizerOrphanDependents:
			if !slices.ContainsFunc(f.Blockers.Items, isHeld) {
				w.found(n, w.kubernetesBusy(n, "garbage collector"))
			}
		default:
			if guard, isGuards := strings.CutPrefix(f.Name, v1alpha1.GuardFinalizerPrefix); isGuards {
				w.found(n, w.guardFinalizer(ctx, n, guard))
			} else {
				w.found(n, w.foreignFinalizer(n, f))
			}
		}
	}

	if kube.GroupKind(n.Ref) == namespaceKind {
		w.inspectNamespace(ctx, n)
	} else if len(obj.Finalizers) == 0 {
		w.found(n, w.gracePeriod(n))
	}
}

func isHeld(n *Node) bool { return n.State != StateLive || len(n.Guards) > 0 }

// inspectNamespace shows the finalizers in a namespace's spec, the first of
// which stays until the namespace is empty.
func (w *walk) inspectNamespace(ctx context.Context, n *Node) {
	var namespace corev1.Namespace
	if err := w.Reader.Get(ctx, client.ObjectKey{Name: n.Name}, &namespace); err != nil {
		w.limit("The namespace's conditions could not be read: %s.", shortError(err))
		return
	}
	for _, name := range first(w, namespace.Spec.Finalizers, "finalizers") {
		f := &Finalizer{Name: string(name)}
		n.Finalizers = append(n.Finalizers, f)
		if name != corev1.FinalizerKubernetes {
			w.found(n, w.foreignFinalizer(n, f))
			continue
		}

		f.Blockers = w.descend(ctx, w.contentOf(ctx, n.Name))
		for _, condition := range namespace.Status.Conditions {
			countsContent := condition.Type == corev1.NamespaceContentRemaining || condition.Type == corev1.NamespaceFinalizersRemaining
			if condition.Status != corev1.ConditionTrue || w.isGuardsRefusal(condition.Message, f.Blockers) || countsContent && f.Blockers.Count > 0 && len(w.limits) == 0 {
				continue
			}
			f.Notes = append(f.Notes, prose.Clip(condition.Message, maxMessage))
			if !countsContent {
				w.found(n, w.namespaceFailure(n, condition))
			}
		}
		if !slices.ContainsFunc(f.Blockers.Items, isHeld) {
			w.found(n, w.kubernetesBusy(n, "namespace controller"))
		}
	}
}

func (w *walk) owned(ctx context.Context, owner *kube.Object, matters func(*kube.Object, metav1.OwnerReference) bool) []*kube.Object {
	return slices.DeleteFunc(slices.Clone(w.contentOf(ctx, owner.Namespace)), func(obj *kube.Object) bool {
		return !slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID && matters(obj, ref) })
	})
}

// contentOf lists first what a guard holds up, then what is terminating, and among that what has a finalizer.
func (w *walk) contentOf(ctx context.Context, namespace string) []*kube.Object {
	if objects, searched := w.contents[namespace]; searched {
		return objects
	}
	if len(w.contents) >= maxSearches {
		w.limit("No more than %d namespaces were searched for dependents.", maxSearches)
		return nil
	}
	objects, _ := w.search(ctx, namespace, func(obj *kube.Object) bool { return namespace != "" || len(obj.OwnerReferences) > 0 })
	weight := func(obj *kube.Object) int {
		if len(w.guards(ctx).waits[obj.UID]) > 0 {
			return 3
		}
		if obj.DeletionTimestamp == nil {
			return 0
		}
		return 1 + min(len(obj.Finalizers), 1)
	}
	slices.SortStableFunc(objects, func(a, b *kube.Object) int { return cmp.Compare(weight(b), weight(a)) })
	w.contents[namespace] = objects
	return objects
}
