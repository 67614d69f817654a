package migration_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/activate"
)

func TestActivate(t *testing.T) {
	step := func(w *world) resource.Interface { return activate.New(w.client) }
	editedDraft := edit(newMachine, `spec: {replicas: 0}`)

	testPass(t, step, map[string]behaviour{
		"unpauses the AzureMachinePool first, and leaves no annotation": {
			given: given{retired},
			want: outcome{
				Writes: list{"patch " + newAzure, "patch " + newMachine}, Events: list{"Migrated"},
				Changed: states{oldMachine: "gone", newMachine: "in service", newAzure: "in service"},
			},
			fields: states{newMachine + ": metadata.annotations": "map[]", newAzure + ": metadata.annotations": "map[]"},
		},
		"waits while the old MachinePool is not terminating": {given: given{azureRetired}},
		"unpauses nothing for a pool that was deleted":       {given: given{handedOver, deleted(oldMachine)}},
		"holds for a draft that no longer matches": {
			given: given{retired, editedDraft}, want: outcome{Code: "CopyUnverified", Blockers: list{newMachine}},
		},
		"keeps the old MachinePool until both copies are in service": {
			given: given{retired, failing("patch "+newMachine, errDown)},
			want:  outcome{Code: "Error", Writes: list{"patch " + newAzure}, Changed: states{newAzure: "in service"}},
		},
	})

	testPlan(t, step, map[string]preview{
		"is empty before the point of no return": {given{drafted, editedDraft}, plan{}},
		"is empty for copies that match":         {given{azureRetired}, plan{}},
		"names a draft that does not":            {given{azureRetired, editedDraft}, plan{Blockers: list{newMachine}}},
	})
}
