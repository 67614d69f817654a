package inventory

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// storeWithoutARole may read nothing that has a namespace. Of the namespaces, only "there" exists.
func storeWithoutARole() (*Store, client.Client) {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	c := fake.NewClientBuilder().WithScheme(scheme).WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "there"}}).WithInterceptorFuncs(interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
			if key.Namespace != "" {
				return apierrors.NewForbidden(corev1.Resource("configmaps"), key.Name, nil)
			}
			return c.Get(ctx, key, obj, options...)
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			defer list.SetResourceVersion("1") // as a real server does
			return c.List(ctx, list, options...)
		},
	}).Build()
	return NewStore(c, KnownHome("home"), clock.RealClock{}, "crate", corev1.SchemeGroupVersion.WithKind("ConfigMap")), c
}

func TestARefusalProvesAbsenceOnlyIfTheNamespaceIsGone(t *testing.T) {
	s, _ := storeWithoutARole()
	for namespace, want := range map[string]bool{"there": false, "gone": true} {
		inv, err := s.Put(t.Context(), nil, v1alpha1.InventorySpec{
			Identity: namespace, ManagementCluster: "home", Object: hold.Ref{Namespace: namespace, Name: "a"}, ObjectUID: "owner", State: v1alpha1.InventoryActive,
		})
		utilruntime.Must(err)
		if got, err := s.Vanished(t.Context(), inv, ""); got != want || (err == nil) != want {
			t.Errorf("namespace %s: want %t, got %t, %v", namespace, want, got, err)
		}
	}
}

func TestAReceiptStaysWhileItAnswersForAnAbandonedStep(t *testing.T) {
	s, c := storeWithoutARole()
	var stored *v1alpha1.Inventory
	for _, uid := range []types.UID{"first", "second", "third"} {
		spec := v1alpha1.InventorySpec{Identity: "a", ManagementCluster: "home", ObjectUID: uid, State: v1alpha1.InventoryDeleted}
		if uid == "first" {
			spec.AbandonedSteps = []string{"volumes"}
		}
		var err error
		stored, err = s.Put(t.Context(), stored, spec)
		utilruntime.Must(err)
	}
	sweep := func(want int) []v1alpha1.Inventory {
		t.Helper()
		var left v1alpha1.InventoryList
		utilruntime.Must(s.SweepLone(t.Context(), kinds.Lister{Reader: c, Scheme: c.Scheme()}, -time.Hour))
		if utilruntime.Must(c.List(t.Context(), &left)); len(left.Items) != want {
			t.Fatalf("want %d Inventories, got %+v", want, left.Items)
		}
		return left.Items
	}
	left := sweep(2)
	if left[0].Spec.ObjectUID != "third" || left[1].Spec.ObjectUID != "first" {
		t.Fatalf("want the last receipt and the abandoned one, got %+v", left)
	}
	utilruntime.Must(c.Delete(t.Context(), &left[1]))
	sweep(0)
}
