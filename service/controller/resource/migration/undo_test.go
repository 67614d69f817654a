package migration_test

import (
	"slices"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/undo"
)

func TestUndo(t *testing.T) {
	step := func(w *world) resource.Interface { return undo.New(w.client, nil) }
	operation := list{oldAzure + ": has status.longRunningOperationState"}
	machineFinalizer := list{oldMachine + ": finalizer machinepool.exp.cluster.x-k8s.io"}
	// The dependents go back before their owners are deleted, and the pause is lifted last.
	allWrites := list{
		"patch " + secret, "patch " + configMap,
		"patch " + newAzure, "delete " + newAzure, "patch " + newMachine, "delete " + newMachine,
		"patch " + oldAzure,
	}
	undone := func(machine, azure string) states {
		return states{
			oldMachine: machine, oldAzure: azure, newMachine: "gone", newAzure: "gone",
			configMap: "owned by " + oldMachine, secret: "owned by " + oldAzure,
		}
	}

	testPass(t, step, map[string]behaviour{
		"leaves a moving pool alone":                 {given: given{handedOver}},
		"undoes nothing past the point of no return": {given: given{handedOver, committed, operationInFlight, deleted(oldMachine)}},
		"undoes nothing once a copy is in service":   {given: given{copiedByAzureOperator(oldMachine, newMachine), paused, deleted(oldMachine)}},

		"undoes nothing past that point if a replace has wiped the stage": {given: given{azureRetired, replaced(oldMachine), deleted(oldMachine)}},
		"lifts its pause though a replace has wiped the stage": {
			given: given{handedOver, replaced(oldMachine), operationInFlight},
			want: outcome{Code: "OperationInFlight", Blockers: operation, Writes: allWrites, Changed: states{
				oldAzure: "in service", newMachine: "gone", newAzure: "gone", configMap: "owned by " + oldMachine, secret: "owned by " + oldAzure,
			}},
		},
		"holds a restored pool":                         {given: given{handedOver, restored}, want: outcome{Code: "PoolRestored", NeedsPerson: true}},
		"keeps a restored pool paused as it is deleted": {given: given{handedOver, restored, deleted(oldMachine)}},

		"waits for an Azure operation": {given: given{operationInFlight}, want: outcome{Code: "OperationInFlight", Blockers: operation}},
		"holds for a reference to nothing": {
			given: given{pointedAt("name: typo")}, want: outcome{Code: "InfrastructureMissing", NeedsPerson: true}, says: "typo",
		},
		"holds for a reference to another kind": {
			given: given{pointedAt("kind: AWSMachinePool")}, want: outcome{Code: "InfrastructureUnsupported", NeedsPerson: true},
		},
		"holds for a reference to another namespace": {
			given: given{pointedAt("namespace: other")}, want: outcome{Code: "InfrastructureUnsupported", NeedsPerson: true},
		},
		"holds for another MachinePool's AzureMachinePool": {
			given: given{edit(oldAzure, `metadata: {ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachinePool, name: other, uid: other}]}`)},
			want:  outcome{Code: "InfrastructureUnsupported", NeedsPerson: true},
		},

		"gives the pool back for an operation that shows up late": {
			given:  given{handedOver, operationInFlight},
			want:   outcome{Code: "OperationInFlight", Blockers: operation, Writes: allWrites, Changed: undone("in service", "in service")},
			fields: states{oldMachine + ": metadata.finalizers": "[machinepool.exp.cluster.x-k8s.io]"},
		},
		"gives a deleted MachinePool back, and waits for its operator": {
			given: given{handedOver, deleted(oldMachine)},
			want:  outcome{Code: "PoolTerminating", Blockers: machineFinalizer, Writes: allWrites, Changed: undone("terminating", "in service")},
		},
		"gives a deleted AzureMachinePool back": {
			given: given{handedOver, deleted(oldAzure)},
			want: outcome{
				Code: "PoolTerminating", Blockers: list{oldAzure + ": finalizer azuremachinepool.infrastructure.cluster.x-k8s.io"},
				Writes: allWrites, Changed: undone("in service", "terminating"),
			},
		},
		"lets a deleted MachinePool go once only its own finalizer is left": {
			given: given{paused, edit(oldMachine, `metadata: {finalizers: [operatorkit.giantswarm.io/holdfast-migration]}`), deleted(oldMachine)},
			want:  outcome{Writes: list{"patch " + oldAzure}, Changed: states{oldMachine: "gone", oldAzure: "in service", configMap: "owned by nothing"}},
		},
		"starts over when the infrastructureRef changes": {
			given: given{handedOver, pointedAt("name: other")},
			want:  outcome{Code: "StartingOver", Writes: allWrites, Changed: undone("in service", "in service")},
		},
		"starts over when a draft is deleted": {
			given: given{handedOver, deleted(newMachine)},
			// The terminating draft goes with its finalizers, so it needs no delete.
			want: outcome{Code: "StartingOver", Writes: slices.Concat(allWrites[:5], allWrites[6:]), Changed: undone("in service", "in service")},
		},
		"keeps the drafts while their dependents are unknown": {
			given: given{handedOver, operationInFlight, failing("list "+secret, errDown)}, want: outcome{Code: "DependentsUnknown"},
		},
		"keeps the pause while a draft cannot be deleted": {
			given: given{drafted, operationInFlight, failing("delete "+newAzure, errDown)},
			want:  outcome{Code: "Error", Writes: list{"patch " + newAzure}, Changed: states{newAzure: "draft, paused, finalizers cleared"}},
		},
	})

	testPlan(t, step, map[string]preview{
		"deletes the drafts and leaves the rest to the old operator": {given{drafted}, plan{
			Deletes:  list{newAzure + ": unfinished copy", newMachine + ": unfinished copy"},
			Blockers: machineFinalizer,
			Keeps:    list{oldAzure + ": not migrated; the garbage collector and its own operator may delete it, with its nodes"},
		}},
		"is empty for a restored pool":         {given{handedOver, restored}, plan{}},
		"is empty past the point of no return": {given{handedOver, committed}, plan{}},
	})
}
