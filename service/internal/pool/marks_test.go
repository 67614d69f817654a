package pool

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

func TestDeleteSparesAnObjectThatChangedAfterItWasRead(t *testing.T) {
	e := e2e.Private(t, harness.ClusterOptions{WithoutOwnCRDs: true})
	named := func() *unstructured.Unstructured {
		obj := Empty(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
		obj.SetNamespace(e.Namespace)
		obj.SetName("pool")
		return obj
	}
	current := named()
	e.Create(current)
	read := current.DeepCopy()
	e.Patch(current, `{"metadata":{"labels":{"edited":"yes"}}}`)
	predecessor := current.DeepCopy()
	predecessor.SetUID("an-earlier-one")

	for title, stale := range map[string]*unstructured.Unstructured{"edited": read, "replaced": predecessor} {
		if err := Delete(t.Context(), e.Client, stale, metav1.DeletePropagationBackground); !apierrors.IsConflict(err) {
			t.Errorf("%s: want a conflict, got %v", title, err)
		}
	}
	e2e.Must(t, Delete(t.Context(), e.Client, current, metav1.DeletePropagationBackground))
	e.Gone(named())
}
