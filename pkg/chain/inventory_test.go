package chain_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func TestAnInventoryThatIsLostOrEditedIsRebuilt(t *testing.T) {
	w := newWorld(t)
	d, obj, _ := w.built()
	bystander := w.crateWidget("two", "b")
	w.Create(bystander)
	w.Ready(bystander, name)
	want := w.Inventory(obj, v1alpha1.InventoryActive).Spec

	for _, edit := range []string{
		"",
		`{"spec":{"state":"Deleting"}}`,
		`{"spec":{"state":"Detached"}}`,
		fmt.Sprintf(`{"spec":{"identifiers":{"crate":%q}}}`, w.crate("b")),
		`{"spec":{"object":{"name":"two"}}}`,
		`{"metadata":{"annotations":null,"labels":null}}`,
	} {
		inv := w.Inventory(obj, v1alpha1.InventoryActive)
		if edit == "" {
			w.Delete(inv)
		} else {
			w.Patch(inv, "%s", edit)
		}
		w.Eventually(func() error {
			got := w.Inventory(obj, v1alpha1.InventoryActive)
			if got.ResourceVersion == inv.ResourceVersion {
				return errors.New("not rebuilt after " + edit)
			}
			got.Spec.Since = want.Since
			equal(t, "spec after "+edit, want, got.Spec)
			return nil
		})
	}
	w.wantCrates(d, map[string]string{"a": "one", "b": "two"})
}

func TestAnOldInventoryThatIsRestoredTearsNothingDown(t *testing.T) {
	w := newWorld(t)
	d, first, operator := w.built()
	backup := harness.Backup(w.Inventory(first, v1alpha1.InventoryActive))
	w.Delete(first)
	w.Gone(first)
	second := w.crateWidget("two", "a")
	w.Create(second)
	w.Ready(second, name)
	w.Inventory(first, v1alpha1.InventoryDeleted) // the receipt has made way

	e2e.Must(t, operator.Stop())
	w.Delete(w.Inventory(second, v1alpha1.InventoryActive))
	w.Create(backup)
	w.start(d.chain())
	w.Inventory(second, v1alpha1.InventoryActive)
	w.wantCrates(d, map[string]string{"a": "two"})
}

func TestAnObjectThatVanishesLeavesAnOrphanedInventory(t *testing.T) {
	w := newWorld(t)
	d, obj, _ := w.built()
	w.annotate(obj, chain.PauseAnnotations()[0], "true")
	w.Delete(obj)
	w.Patch(obj, `{"metadata":{"finalizers":[]}}`)
	equal(t, "identifiers", map[string]string{"crate": w.crate("a")}, w.Inventory(obj, v1alpha1.InventoryOrphaned).Spec.Identifiers)
	w.wantCrates(d, map[string]string{"a": "one"})
}

func TestOnlyACleanReceiptIsPruned(t *testing.T) {
	w := newPrivateWorld(t)
	_, clean, _ := w.built(func(o *widget.Options) { o.Config.ReceiptRetention = 500 * time.Millisecond })
	receipt := w.Inventory(clean, v1alpha1.InventoryActive)
	abandoned, detached, orphaned := w.crateWidget("two", "b"), w.crateWidget("three", "c"), w.crateWidget("four", "d")
	w.Create(abandoned, detached, orphaned)
	w.Ready(orphaned, name)
	w.annotate(orphaned, chain.PauseAnnotations()[0], "true")
	w.Delete(orphaned)
	w.Patch(orphaned, `{"metadata":{"finalizers":[]}}`)
	w.Inventory(orphaned, v1alpha1.InventoryOrphaned)
	w.Ready(abandoned, name)
	w.Ready(detached, name)
	w.Abandon(abandoned, name, "crate")
	w.Ask(detached, name, v1alpha1.ActionDetach)
	w.Delete(abandoned, detached)
	w.Gone(abandoned, detached)

	w.Delete(clean)
	w.Gone(clean, receipt)
	equal(t, "abandoned", []string{"crate"}, w.Inventory(abandoned, v1alpha1.InventoryDeleted).Spec.AbandonedSteps)
	w.Inventory(detached, v1alpha1.InventoryDetached)
	w.Inventory(orphaned, v1alpha1.InventoryOrphaned)
}

func TestWithoutTheInventoryCRDNothingIsTornDown(t *testing.T) {
	w := newPrivateWorld(t)
	d, obj, operator := w.built()
	w.Delete(crd("inventories.holdfast.dev"))
	w.Gone(crd("inventories.holdfast.dev"))
	w.Delete(obj)
	w.Eventually(func() error {
		if err := operator.Ready(); err == nil || !strings.Contains(err.Error(), "inventories.holdfast.dev") {
			return fmt.Errorf("readiness does not name the CRD: %w", err)
		}
		if held := w.Held(obj, name, chain.CodeInventoryUnavailable); !held.NeedsPerson || !strings.Contains(held.Message, "inventories.holdfast.dev") {
			return fmt.Errorf("the hold does not name the CRD: %+v", held)
		}
		return nil
	})
	w.wantCrates(d, map[string]string{"a": "one"})

	e2e.Must(t, w.InstallCRDs(harness.Path("helm", "holdfast", "crds")))
	w.Gone(obj)
	w.wantCrates(d, nil)
}
