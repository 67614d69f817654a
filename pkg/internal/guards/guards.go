// Package guards reads a cluster's DeletionGuards, for the commands.
package guards

import (
	"context"
	"slices"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Kind is that of a guard.
var Kind = v1alpha1.GroupVersion.WithKind("DeletionGuard")

// List returns none where the CRD is not installed. The cluster's reader need not know the type.
func List(ctx context.Context, cluster *kube.Cluster) ([]v1alpha1.DeletionGuard, error) {
	if _, served := cluster.Kind(Kind.GroupKind()); !served {
		return nil, nil
	}
	read := &unstructured.UnstructuredList{}
	read.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("DeletionGuardList"))
	var list v1alpha1.DeletionGuardList
	err := cluster.Reader.List(ctx, read)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(read.UnstructuredContent(), &list)
	}
	return list.Items, microerror.Mask(err)
}

// Over returns the guards whose kind and selectors match an object, or that are the object.
// Only the operator evaluates a condition, so one of them may still leave the object out.
func Over(ctx context.Context, cluster *kube.Cluster, obj *kube.Object) ([]v1alpha1.DeletionGuard, error) {
	all, err := List(ctx, cluster)
	var namespace *kube.Object
	if obj.Namespace != "" && slices.ContainsFunc(all, func(g v1alpha1.DeletionGuard) bool { return g.Spec.Targets.NamespaceSelector != nil }) {
		namespace, _ = cluster.Get(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"), "", obj.Namespace) // unread, it rules nothing out
	}
	return slices.DeleteFunc(all, func(g v1alpha1.DeletionGuard) bool { return g.UID != obj.UID && !Selects(g, obj, namespace) }), microerror.Mask(err)
}

// Selects reports whether a guard's kind and selectors match an object. namespace is the object's, or nil if that is not known.
func Selects(g v1alpha1.DeletionGuard, obj, namespace *kube.Object) bool {
	if obj.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace") {
		namespace = obj
	}
	t := g.Spec.Targets
	return t.GroupKind() == obj.GroupVersionKind().GroupKind() && matches(t.Selector, obj) && (namespace == nil || matches(t.NamespaceSelector, namespace))
}

func matches(selector *metav1.LabelSelector, obj *kube.Object) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && parsed.Matches(labels.Set(obj.Labels))
}

// IsReady reports whether a guard says that it is in force.
func IsReady(g v1alpha1.DeletionGuard) bool {
	return meta.IsStatusConditionTrue(g.Status.Conditions, v1alpha1.ConditionReady)
}
