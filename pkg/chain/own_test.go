package chain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func TestAReplacedObjectIsTornDownByItsInventory(t *testing.T) {
	w := newWorld(t)
	d, obj, _ := w.built()
	e2e.Must(t, w.Replace(t.Context(), obj, func() { obj.Object["spec"] = map[string]any{"crate": w.crate("b")} }))
	w.Ready(obj, name)
	equal(t, "finalizers", []string{chain.DefaultFinalizer(name)}, obj.GetFinalizers())
	w.wantCrates(d, map[string]string{"a": "one"})

	w.Delete(obj)
	w.Gone(obj)
	w.wantCrates(d, nil)
	w.Inventory(obj, v1alpha1.InventoryDeleted)
}

func TestAnEditedRecordCannotAimATeardownAtAnothersCrate(t *testing.T) {
	w := newWorld(t)
	d, _, operator := w.built()
	other := w.crateWidget("two", "b")
	w.Create(other)
	w.Ready(other, name)
	e2e.Must(t, operator.Stop())

	w.annotate(other, chain.StatusAnnotation(name), fmt.Sprintf(`{"version":1,"phase":"Ready","record":{"crate":%q}}`, w.crate("a")))
	w.Delete(other)
	w.start(d.chain())
	w.Gone(other)
	w.wantCrates(d, map[string]string{"a": "one"})
}

func TestASuccessorOfTheSameNameTakesOverTheInventory(t *testing.T) {
	w := newWorld(t)
	d, obj, operator := w.built()
	e2e.Must(t, operator.Stop())
	w.Patch(obj, `{"metadata":{"finalizers":[]}}`)
	w.Delete(obj)
	w.start(d.chain())
	w.Inventory(obj, v1alpha1.InventoryOrphaned)

	successor := w.crateWidget("one", "b")
	w.Create(successor)
	w.Ready(successor, name)
	w.Inventory(successor, v1alpha1.InventoryActive)
	w.wantCrates(d, map[string]string{"a": "one"})
	w.Delete(successor)
	w.Gone(successor)
	w.wantCrates(d, nil)
}

func TestACopyHoldsAndGoesWithoutHarm(t *testing.T) {
	w := newWorld(t)
	d, obj, _ := w.built()
	for _, other := range []*object{w.copyOf(obj, "restored"), w.crateWidget("twin", "a")} {
		w.Create(other)
		held := w.Held(other, name, chain.CodeOwnedByAnother)
		if !held.NeedsPerson || !strings.Contains(held.Message, w.Namespace+"/one") {
			t.Errorf("the hold does not name the owner, or needs no person: %+v", held)
		}
		if plan := w.Plan(other); plan.Note == "" {
			t.Errorf("the plan does not say that nothing is touched: %+v", plan)
		}
		w.Delete(other)
		w.Gone(other)
		w.wantActions(other, v1alpha1.ActionSpare)
	}
	w.wantCrates(d, map[string]string{"a": "one"})
	w.Inventory(obj, v1alpha1.InventoryActive)
}

func TestACopyThatIsDeletedUnseenGoesWithoutHarm(t *testing.T) {
	w := newWorld(t)
	d, obj, operator := w.built()
	e2e.Must(t, operator.Stop())
	restored := w.copyOf(obj, "restored")
	w.Create(restored)
	w.Delete(restored)
	w.start(d.chain())
	w.Gone(restored)
	w.wantCrates(d, map[string]string{"a": "one"})
}

func TestATemplateBuildsWhatItsOwnSpecSays(t *testing.T) {
	w := newWorld(t)
	d, obj, _ := w.built()
	second := w.copyOf(obj, "two")
	second.Object["spec"] = map[string]any{"crate": w.crate("b")}
	w.Create(second)
	w.Inventory(second, v1alpha1.InventoryActive)
	w.Ready(second, name)
	w.wantCrates(d, map[string]string{"a": "one", "b": "two"})
	w.Delete(second)
	w.Gone(second)
	w.wantCrates(d, map[string]string{"a": "one"})
}

func TestAdoptionWithinOneManagementCluster(t *testing.T) {
	w := newWorld(t)
	d, obj, _ := w.built()
	heir := w.copyOf(obj, "heir")
	w.Create(heir)
	w.Held(heir, name, chain.CodeOwnedByAnother)
	w.Ask(heir, name, v1alpha1.ActionAdopt)
	w.Ready(heir, name)
	w.Held(obj, name, chain.CodeOwnedByAnother)

	w.Delete(obj)
	w.Gone(obj)
	w.wantCrates(d, map[string]string{"a": "heir"})
	w.Delete(heir)
	w.Gone(heir)
	w.wantCrates(d, nil)
	w.wantActions(heir, v1alpha1.ActionAdopt)
}

func TestAdoptionByAnotherManagementCluster(t *testing.T) {
	w := newWorld(t)
	d, obj, _ := w.built()
	far := &world{Env: e2e.Private(t, shared.Options)}
	far.Namespace, far.Release = w.Namespace, w.Release
	e2e.Must(t, far.EnsureNamespace(t.Context(), far.Namespace))
	far.start(d.chain())

	// A drill restores the Inventory too, and is then cleaned up.
	far.Create(harness.Backup(w.Inventory(obj, v1alpha1.InventoryActive)))
	drill := harness.Backup(obj)
	far.Create(drill)
	far.Held(drill, name, chain.CodeOwnedElsewhere)
	far.Delete(drill)
	far.Gone(drill)
	far.wantActions(drill, v1alpha1.ActionSpare)
	w.wantCrates(d, map[string]string{"a": "one"})

	heir := harness.Backup(obj)
	far.Create(heir)
	far.Held(heir, name, chain.CodeOwnedElsewhere)
	far.Ask(heir, name, v1alpha1.ActionAdopt)
	far.Ready(heir, name)
	far.wantCrates(d, map[string]string{"a": "one"})

	w.annotate(obj, "touched", "now")
	w.Held(obj, name, chain.CodeOwnedElsewhere)
	w.Inventory(obj, v1alpha1.InventoryDetached)
	far.Delete(heir)
	far.Gone(heir)

	// The former home does not take the lack of a mark as leave to build again.
	w.annotate(obj, "touched", "again")
	w.Consistently(func() error {
		if len(d.all()) > 0 {
			return fmt.Errorf("rebuilt: %v", d.all())
		}
		return nil
	})
	w.Delete(obj)
	w.Gone(obj)
}

// asVersion010Left returns a widget whose crate has no mark, and no Inventory.
func (w *world) asVersion010Left(d *depot, widgetName string) *object {
	d.put(w.crate("a"), v1alpha1.OwnerMark{})
	obj := w.crateWidget(widgetName, "a")
	obj.SetFinalizers([]string{chain.DefaultFinalizer(name)})
	obj.SetAnnotations(map[string]string{chain.StatusAnnotation(name): fmt.Sprintf(`{"version":1,"phase":"Ready","record":{"crate":%q}}`, w.crate("a"))})
	w.Create(obj)
	return obj
}

func TestAnUnmarkedCrateGoesToTheOneObjectThatHasItOnRecord(t *testing.T) {
	w, d := newWorld(t), newDepot()
	obj, twin := w.asVersion010Left(d, "one"), w.crateWidget("a-twin", "a")
	w.Create(twin)
	w.start(d.chain())
	w.Held(twin, name, chain.CodeOwnedByAnother)
	w.Inventory(obj, v1alpha1.InventoryActive)
	w.Eventually(func() error {
		if d.all()[w.crate("a")] != w.markOf("one") {
			return fmt.Errorf("not marked: %v", d.all())
		}
		return nil
	})
}

func TestTwoObjectsWithOneUnmarkedCrateBothWaitForAPerson(t *testing.T) {
	w, d := newWorld(t), newDepot()
	obj, restored := w.asVersion010Left(d, "one"), w.asVersion010Left(d, "restored")
	w.Delete(restored)
	w.start(d.chain())
	w.Held(obj, name, chain.CodeOwnershipDisputed)
	w.Held(restored, name, chain.CodeOwnershipDisputed)

	w.Ask(obj, name, v1alpha1.ActionAdopt)
	w.Ready(obj, name)
	w.Gone(restored)
	w.wantCrates(d, map[string]string{"a": "one"})
}

func TestADetachedCrateStaysUntilItIsAdopted(t *testing.T) {
	w := newWorld(t)
	d, obj, _ := w.built()
	w.Ask(obj, name, v1alpha1.ActionDetach)
	w.Held(obj, name, chain.CodeDetached)
	// The request does not survive a replace, but its effect does.
	e2e.Must(t, w.Replace(t.Context(), obj, func() {}))
	w.Held(obj, name, chain.CodeDetached)
	w.Delete(obj)
	w.Gone(obj)
	w.Inventory(obj, v1alpha1.InventoryDetached)
	w.wantActions(obj, v1alpha1.ActionDetach)

	for _, adopts := range []bool{false, true} {
		w.wantCrates(d, map[string]string{"a": "one"})
		again := w.crateWidget("one", "a")
		w.Create(again)
		if w.Held(again, name, chain.CodeOwnedByAnother); adopts {
			w.Ask(again, name, v1alpha1.ActionAdopt)
			w.Ready(again, name)
		}
		w.Delete(again)
		w.Gone(again)
	}
	w.wantCrates(d, nil)
}

func TestACopyDoesNotInheritARequest(t *testing.T) {
	w := newWorld(t)
	d, obj, operator := w.built()
	e2e.Must(t, operator.Stop())
	w.Ask(obj, name, v1alpha1.ActionAdopt)
	restored := w.copyOf(obj, "restored")
	w.Create(restored)
	w.start(d.chain())
	w.Held(restored, name, chain.CodeOwnedByAnother)
	w.wantCrates(d, map[string]string{"a": "one"})
}
