package inventory

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestVanished(t *testing.T) {
	scheme := runtime.NewScheme()
	utilruntime.Must(corev1.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))

	for name, tc := range map[string]struct {
		moved    types.UID
		from, to v1alpha1.InventoryState
	}{
		"without a word":               {"", v1alpha1.InventoryActive, v1alpha1.InventoryOrphaned},
		"in a move":                    {"owner", v1alpha1.InventoryDeleting, v1alpha1.InventoryDetached},
		"in a move that is heard late": {"owner", v1alpha1.InventoryOrphaned, v1alpha1.InventoryDetached},
		"before a namesake moved":      {"namesake", v1alpha1.InventoryOrphaned, v1alpha1.InventoryOrphaned},
		"after its teardown":           {"owner", v1alpha1.InventoryDeleted, v1alpha1.InventoryDeleted},
	} {
		t.Run(name, func(t *testing.T) {
			s := NewStore(fake.NewClientBuilder().WithScheme(scheme).Build(), KnownHome("home"), clock.RealClock{}, "crate", corev1.SchemeGroupVersion.WithKind("ConfigMap"))
			inv, err := s.Put(t.Context(), nil, v1alpha1.InventorySpec{
				Identity: "a", ManagementCluster: "home", Object: hold.Ref{Namespace: "ns", Name: "a"}, ObjectUID: "owner", State: tc.from,
			})
			if err != nil {
				t.Fatal(err)
			}
			if _, err := s.Vanished(t.Context(), inv, tc.moved); err != nil {
				t.Fatal(err)
			}
			if inv, err = s.Get(t.Context(), inv.Name); err != nil || inv.Spec.State != tc.to {
				t.Errorf("want %s, got %+v, %v", tc.to, inv, err)
			}
		})
	}
}
