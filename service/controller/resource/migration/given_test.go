package migration_test

import (
	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/drafts"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/owners"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/pause"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/retire"
)

// change is one thing that happens before the step under test runs.
type change func(*world)

func edit(name, patch string) change        { return func(w *world) { w.edit(name, patch) } }
func deleted(name string) change            { return func(w *world) { w.delete(name) } }
func removed(name string) change            { return func(w *world) { w.remove(name) } }
func failing(call string, err error) change { return func(w *world) { w.fail(call, err) } }

func editedBefore(call, name, patch string) change {
	return func(w *world) { w.race(call, func() { w.edit(name, patch) }) }
}

func pointedAt(ref string) change {
	return edit(oldMachine, `spec: {template: {spec: {infrastructureRef: {`+ref+`}}}}`)
}

// copiedByAzureOperator makes a copy that is in service and has no status, and whose references still name the old group.
func copiedByAzureOperator(from, to string) change {
	return func(w *world) {
		old, obj := w.get(from), empty(to)
		obj.Object["spec"] = old.Object["spec"]
		obj.SetLabels(old.GetLabels())
		obj.SetOwnerReferences(old.GetOwnerReferences())
		obj.SetFinalizers([]string{"operatorkit.giantswarm.io/azure-operator-machine-pool-controller"})
		w.must(w.store.Create(w.t.Context(), obj))
	}
}

// replaced is kubectl replace with the manifest that the object was created from.
func replaced(name string) change { return edit(name, `metadata: {annotations: null}`) }

var (
	// restored follows paused. A fake client cannot change a UID, so the mark changes instead.
	restored          = edit(oldMachine, `metadata: {annotations: {holdfast.dev/migration.original: earlier}}`)
	operationInFlight = edit(oldAzure, `status: {longRunningOperationState: {type: PUT}}`)
	// committed follows handedOver, and is the first write of the step retire.
	committed = edit(oldMachine, `metadata: {annotations: {holdfast.dev/migration.stage: committed}}`)
)

// The states of a migration, each reached through the real steps.
func paused(w *world)       { w.advance(pause.New(w.client), "") }
func drafted(w *world)      { paused(w); w.advance(drafts.New(w.client), "") }
func handedOver(w *world)   { drafted(w); w.advance(owners.New(w.client, nil), "") }
func azureRetired(w *world) { handedOver(w); w.advance(retire.New(w.client), "OldPoolRemains") }
func retired(w *world)      { azureRetired(w); w.advance(retire.New(w.client), "OldPoolRemains") }

func (w *world) advance(step resource.Interface, code string) {
	if res := w.pass(step); res.Code != code {
		w.t.Fatalf("while arranging, %s ended with %q: %v", step.Name(), res.Code, res.Err)
	}
}
