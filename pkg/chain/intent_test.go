package chain_test

import (
	"context"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func crd(crdName string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: crdName}}
}

func newPrivateWorld(t *testing.T) *world {
	t.Parallel()
	return &world{Env: e2e.Private(t, shared.Options)}
}

func TestAMoveTearsNothingDown(t *testing.T) {
	w := newWorld(t)
	d, obj, _ := w.built()
	e2e.Must(t, w.DeleteForMove(t.Context(), obj))
	w.Gone(obj)
	w.Inventory(obj, v1alpha1.InventoryDetached)
	w.wantCrates(d, map[string]string{"a": "one"})
}

func TestASuspendedChainTakesNoStep(t *testing.T) {
	w, d := newWorld(t), newDepot()
	var paused atomic.Bool
	c := d.chain()
	c.Suspended = func(context.Context, client.Object) (*hold.Reason, error) {
		if paused.Load() {
			return &hold.Reason{Code: chain.CodePaused, Message: "Its cluster is paused"}, nil
		}
		return nil, nil
	}
	w.start(c)
	obj := w.crateWidget("one", "a")
	w.Create(obj)
	w.Ready(obj, name)

	paused.Store(true)
	w.Delete(obj)
	w.Held(obj, name, chain.CodePaused)
	w.wantCrates(d, map[string]string{"a": "one"})
	paused.Store(false)
	w.Gone(obj)
	w.wantCrates(d, nil)
}

func TestTheRemovalOfACRDTearsNothingDownUnasked(t *testing.T) {
	w := newPrivateWorld(t)
	d, approved, _ := w.built()
	detached, owned := w.crateWidget("two", "b"), w.crateWidget("three", "c")
	owner := widget.NewPart(w.Namespace, "owner", "three")
	w.Create(owner)
	owned.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	w.Create(detached, owned)
	w.Ready(detached, name)
	w.Ready(owned, name)

	// The garbage collector deletes what a vanished object owned.
	w.Delete(crd("parts.test.holdfast.dev"))
	w.Gone(crd("parts.test.holdfast.dev"))
	w.Delete(owned)
	w.Held(owned, name, chain.CodeKindRemoved)

	w.Delete(crd("widgets.test.holdfast.dev"))
	w.Held(approved, name, chain.CodeKindRemoved)
	w.Held(detached, name, chain.CodeKindRemoved)
	w.wantCrates(d, map[string]string{"a": "one", "b": "two", "c": "three"})

	w.Ask(approved, name, v1alpha1.ActionApprove)
	w.Ask(detached, name, v1alpha1.ActionDetach)
	w.Gone(approved, detached)
	w.wantActions(approved, v1alpha1.ActionApprove)
	decisions := w.Inventory(approved, v1alpha1.InventoryDeleted).Spec.Receipt.Decisions
	equal(t, "the receipt has the approval", true, len(decisions) == 1 && decisions[0].Action == v1alpha1.ActionApprove && decisions[0].Reason != "")
	w.wantActions(detached, v1alpha1.ActionDetach)

	// The last object is forced, and takes the kind and the chain's loop with it.
	w.Patch(owned, `{"metadata":{"finalizers":[]}}`)
	w.Inventory(owned, v1alpha1.InventoryOrphaned)
	w.wantCrates(d, map[string]string{"b": "two", "c": "three"})
}
