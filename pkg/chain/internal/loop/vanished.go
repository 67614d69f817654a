package loop

import (
	"context"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/intent"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/watch"
)

// watchOtherReleases notices an object that vanishes although this deployment does not serve it, since maybe none does.
// Nothing waits for this watch: the sweep finds what it misses.
func (l *Loop) watchOtherReleases(ctx context.Context) error {
	if l.Chain.Inventories == nil || l.Chain.Selector.Empty() {
		return nil
	}
	foreign := []string{"foreign"}
	_, err := watch.Start(ctx, l.shared.Client, watch.Options{
		Object: kinds.Metadata(l.Chain.Kind), Scope: l.shared.Scope,
		Keep: func(obj client.Object) (client.Object, []string) {
			switch {
			case l.Chain.Selector.Matches(labels.Set(obj.GetLabels())):
				return nil, nil
			case intent.IsMoving(obj):
				return watch.WithoutBulk(obj), foreign
			}
			return nil, foreign
		},
		OnError: func(context.Context, *toolscache.Reflector, error) {}, // the watch of its own objects meets the same
	}, func(c watch.Change) {
		if c.After == nil && len(c.Before.Keys) > 0 {
			l.noteMoved(c.Before.Object())
			l.wake(c.Before.Name)
		}
	})
	return microerror.Mask(err)
}

// noteMoved takes an object that has gone, or nil.
func (l *Loop) noteMoved(obj client.Object) {
	if l.Chain.Inventories != nil && obj != nil && intent.IsMoving(obj) {
		l.moved.Store(client.ObjectKeyFromObject(obj), obj.GetUID())
	}
}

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
