package migration_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/retire"
)

func TestRetire(t *testing.T) {
	step := func(w *world) resource.Interface { return retire.New(w.client) }
	const cleared = "stage retired, paused, finalizers cleared"
	azureWrites := list{"patch " + oldAzure, "orphan-delete " + oldAzure}
	unverified := func(blockers ...string) outcome { return outcome{Code: "CopyUnverified", Blockers: blockers} }
	afterSetup := func(name, patch string) change {
		return func(w *world) {
			reads := 0
			w.race("get "+oldAzure, func() {
				if reads++; reads == 2 {
					w.edit(name, patch)
				}
			})
		}
	}

	testPass(t, step, map[string]behaviour{
		"commits, and retires the AzureMachinePool first": {
			given: given{handedOver},
			want: outcome{
				Code: "OldPoolRemains", Blockers: list{oldAzure}, Writes: azureWrites,
				Changed: states{oldMachine: "stage committed, paused", oldAzure: "gone"},
			},
		},
		"then retires the MachinePool, and keeps its own finalizer": {
			given: given{azureRetired},
			want: outcome{
				Code: "OldPoolRemains", Blockers: list{oldMachine}, Writes: list{"orphan-delete " + oldMachine},
				Changed: states{oldMachine: "stage retired, paused, terminating, finalizers cleared"},
			},
		},
		"finishes when only its own finalizer is left": {given: given{retired}, want: outcome{Changed: states{oldMachine: "gone"}}},
		"waits for the garbage collector, without deleting twice": {
			given: given{handedOver, edit(oldAzure, `metadata: {finalizers: [orphan, azuremachinepool.infrastructure.cluster.x-k8s.io]}`),
				func(w *world) { w.advance(step(w), "OldPoolRemains") }},
			want: outcome{Code: "OldPoolRemains", Blockers: list{oldAzure}},
		},
		"goes on if the MachinePool is deleted past the point of no return": {
			given: given{handedOver, committed, deleted(oldMachine)},
			want:  outcome{Code: "OldPoolRemains", Blockers: list{oldAzure}, Writes: azureWrites, Changed: states{oldAzure: "gone"}},
		},
		"retires nothing if it is deleted before that": {given: given{handedOver, deleted(oldMachine)}},

		"holds without copies":                   {given: given{paused}, want: unverified(newAzure, newMachine)},
		"holds for a draft that is outdated":     {given: given{handedOver, edit(oldMachine, `spec: {replicas: 7}`)}, want: unverified(newMachine)},
		"holds for a draft that was edited":      {given: given{handedOver, edit(newAzure, `status: {ready: false}`)}, want: unverified(newAzure)},
		"holds for a copy that is being deleted": {given: given{handedOver, committed, deleted(newAzure)}, want: unverified(newAzure)},
		"holds for a copy in service that still names the old group": {
			given: given{copiedByAzureOperator(oldMachine, newMachine), copiedByAzureOperator(oldAzure, newAzure), paused}, want: unverified(newAzure, newMachine),
		},
		"sees an edit that came after the pass began": {given: given{handedOver, afterSetup(oldAzure, `spec: {location: mars}`)}, want: unverified(newAzure)},
		"asks a person if a copy cannot be made again": {
			given: given{azureRetired, removed(newAzure)}, want: outcome{Code: "InfrastructureMissing", NeedsPerson: true},
		},

		"does not delete an object whose finalizers it could not clear": {
			given: given{handedOver, committed, failing("patch "+oldAzure, errDown)}, want: outcome{Code: "Error"},
		},
		"does not delete an object that was edited at the last moment": {
			given:  given{handedOver, committed, editedBefore("orphan-delete "+oldAzure, oldAzure, `spec: {location: mars}`)},
			want:   outcome{Code: "PoolChanged", Writes: list{"patch " + oldAzure}, Changed: states{oldAzure: cleared}},
			fields: states{oldAzure + ": metadata.labels.release": "new"},
		},
		"does not delete an object that was replaced at the last moment": {
			given: given{handedOver, committed, func(w *world) {
				w.race("orphan-delete "+oldAzure, func() {
					w.delete(oldAzure)
					w.must(w.store.Create(w.t.Context(), empty(oldAzure)))
				})
			}},
			want: outcome{Code: "PoolChanged", Writes: list{"patch " + oldAzure}, Changed: states{oldAzure: "finalizers cleared"}},
		},
	})

	const why = ": paused and without its finalizers, so no node goes"
	testPlan(t, step, map[string]preview{
		"is empty before the point of no return": {given{handedOver}, plan{}},
		"deletes both old objects after it":      {given{handedOver, committed}, plan{Deletes: list{oldAzure + why, oldMachine + why}}},
		"leaves out the one that has gone":       {given{azureRetired}, plan{Deletes: list{oldMachine + why}}},
	})
}
