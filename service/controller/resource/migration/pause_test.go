package migration_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/pause"
)

func TestPause(t *testing.T) {
	step := func(w *world) resource.Interface { return pause.New(w.client) }
	both := outcome{Writes: list{"patch " + oldAzure}, Changed: states{oldMachine: "stage paused, paused", oldAzure: "stage paused, paused"}}

	testPass(t, step, map[string]behaviour{
		"pauses both old objects": {want: both},
		"adds the finalizer": {
			// Under the migration's name, the test's runner would add that finalizer itself.
			given: given{func(w *world) { w.chainName = "test" }}, want: both,
			fields: states{oldMachine + ": metadata.finalizers": "[machinepool.exp.cluster.x-k8s.io operatorkit.giantswarm.io/holdfast-test operatorkit.giantswarm.io/holdfast-migration]"},
		},
		"writes nothing a second time":        {given: given{paused}},
		"never moves a stage back":            {given: given{handedOver, committed, edit(oldAzure, `metadata: {annotations: {holdfast.dev/migration.stage: retired}}`)}},
		"leaves a pool that cannot move":      {given: given{operationInFlight}},
		"leaves a pool that is being deleted": {given: given{deleted(oldAzure)}},
		"restores the pause while a deletion finishes the migration": {
			given: given{handedOver, committed, deleted(oldMachine),
				edit(oldAzure, `metadata: {annotations: {cluster.x-k8s.io/paused: null, operatorkit.giantswarm.io/paused: null}}`)},
			want: outcome{Writes: list{"patch " + oldAzure}, Changed: states{oldAzure: "stage paused, paused"}},
		},
		"does not pause an AzureMachinePool that changed after it was read": {
			given: given{editedBefore("patch "+oldAzure, oldAzure, `status: {longRunningOperationState: {type: PUT}}`)},
			want:  outcome{Code: "PoolChanged", Changed: states{oldMachine: "stage paused, paused"}},
		},
	})

	testPlan(t, step, map[string]preview{"is known and empty": {given{paused}, plan{}}})
}
