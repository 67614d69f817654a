package loop

import (
	"context"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
)

// noteVanished brings the Inventory of an object that went without a teardown up to date.
func (l *Loop) noteVanished(ctx context.Context, key types.NamespacedName) error {
	inventories := l.Chain.Inventories
	if inventories == nil {
		return nil
	}
	if _, served := l.dependents.ServedAs(inventories.Dependent); !served {
		return nil
	}
	ctx, cancel := context.WithTimeout(fence.NewContext(ctx, fence.Term(l.shared.Lease)), schedule.RequestTimeout)
	defer cancel()
	found, err := l.dependents.Live(ctx, inventories.Dependent, &metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name})
	if err != nil {
		return microerror.Mask(err)
	}

	noted, _ := l.moved.Load(key)
	moved, _ := noted.(types.UID)
	for _, listed := range found {
		inv, err := inventories.Get(ctx, listed.GetName())
		if err != nil {
			return microerror.Mask(err)
		}
		changed, err := inventories.Vanished(ctx, inv, moved)
		if err != nil {
			return microerror.Mask(err)
		}
		if changed && moved != inv.Spec.ObjectUID {
			LogVanished(l.shared.Logger, inv)
		}
	}
	l.moved.CompareAndDelete(key, moved)
	return nil
}

// LogVanished says that an Inventory has become Orphaned.
func LogVanished(logger micrologger.Logger, inv *v1alpha1.Inventory) {
	logger.Log("level", "warning", "controller", inv.Spec.Chain, "inventory", inv.Name,
		"message", inv.Spec.Object.String()+" vanished without a teardown; what it built is still there")
}
