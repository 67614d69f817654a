package e2e

import (
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// Ask requests an adoption, an approval or a detach, without the command.
func (e *Env) Ask(obj client.Object, chainName string, action v1alpha1.RecordAction) {
	e.T.Helper()
	Must(e.T, e.Request(e.T.Context(), obj, chainName, action))
}

// Inventory waits until an Inventory names the object, by its UID, and is in the given state.
func (e *Env) Inventory(obj client.Object, state v1alpha1.InventoryState) (found *v1alpha1.Inventory) {
	e.T.Helper()
	e.Eventually(func() error {
		var all v1alpha1.InventoryList
		Must(e.T, e.Client.List(e.T.Context(), &all))
		var states []v1alpha1.InventoryState
		for i, inv := range all.Items {
			if inv.Spec.ObjectUID != obj.GetUID() {
				continue
			}
			if states = append(states, inv.Spec.State); inv.Spec.State == state {
				found = &all.Items[i]
				return nil
			}
		}
		return fmt.Errorf("want an Inventory of %s in state %s; it has %q", obj.GetName(), state, states)
	})
	return found
}

// Actions returns those of the object's TeardownRecords, sorted.
func (e *Env) Actions(obj client.Object) (actions []v1alpha1.RecordAction) {
	e.T.Helper()
	var all v1alpha1.TeardownRecordList
	Must(e.T, e.Client.List(e.T.Context(), &all))
	for _, record := range all.Items {
		if record.Spec.ObjectUID == obj.GetUID() {
			actions = append(actions, record.Spec.Action)
		}
	}
	slices.Sort(actions)
	return actions
}
