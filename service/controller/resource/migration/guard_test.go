package migration_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/guard"
)

func TestGuard(t *testing.T) {
	step := func(w *world) resource.Interface { return guard.New(w.holdUnknownFinalizers) }
	holds := func(code string, blockers ...string) outcome {
		return outcome{Code: code, NeedsPerson: true, Blockers: blockers}
	}
	pausedWith := func(name, value string) change {
		return edit(name, `metadata: {annotations: {cluster.x-k8s.io/paused: "`+value+`"}}`)
	}
	machineCopy, azureCopy := copiedByAzureOperator(oldMachine, newMachine), copiedByAzureOperator(oldAzure, newAzure)
	otherCluster := edit(newMachine, `spec: {clusterName: another}`)
	unknownFinalizer := edit(oldAzure, `metadata: {finalizers: [example.com/backup]}`)
	strict := func(w *world) { w.holdUnknownFinalizers = true }

	testPass(t, step, map[string]behaviour{
		"lets an ordinary pool pass":            {},
		"lets its own pause and drafts pass":    {given: given{drafted}},
		"lets azure-operator's copies pass":     {given: given{machineCopy, azureCopy, edit(newAzure, `metadata: {labels: {release: new}}`)}},
		"a pause that says false is none":       {given: given{pausedWith(oldAzure, "false")}},
		"holds for a paused AzureMachinePool":   {given: given{pausedWith(oldAzure, "")}, want: holds("PoolPaused", oldAzure+": paused")},
		"holds for a paused MachinePool":        {given: given{pausedWith(oldMachine, "true")}, want: holds("PoolPaused", oldMachine+": paused")},
		"holds for a paused copy":               {given: given{machineCopy, pausedWith(newMachine, "true")}, want: holds("PoolPaused", newMachine+": paused")},
		"holds for a pause on top of its own":   {given: given{drafted, pausedWith(oldAzure, "mine")}, want: holds("PoolPaused", oldAzure+": paused")},
		"a pause also holds a deletion":         {given: given{paused, pausedWith(oldAzure, "mine"), deleted(oldMachine)}, want: holds("PoolPaused", oldAzure+": paused")},
		"nothing but a pause holds up the undo": {given: given{paused, machineCopy, otherCluster, deleted(oldMachine)}},
		"azure-operator's last pause is not a user's": {given: given{machineCopy, azureCopy,
			edit(oldAzure, `metadata: {finalizers: null, annotations: {cluster.x-k8s.io/paused: "true", operatorkit.giantswarm.io/paused: "true"}}`)}},

		"holds for another cluster's pool of the same name": {
			given: given{machineCopy, otherCluster}, want: holds("NameTaken", newMachine+": has another spec.clusterName"),
		},
		"holds for another scale set of the same name": {
			given: given{azureCopy, edit(newAzure, `spec: {providerID: another}`)}, want: holds("NameTaken", newAzure+": has another spec.providerID"),
		},
		"holds for a copy that differs in a label": {
			given: given{machineCopy, edit(oldMachine, `metadata: {labels: {team: web}}`)}, want: holds("NameTaken", newMachine+": differs in the label team"),
		},
		"holds for a copy with other infrastructure": {
			given: given{machineCopy, edit(newMachine, `spec: {template: {spec: {infrastructureRef: {name: other}}}}`)},
			want:  holds("NameTaken", newMachine+": has another infrastructureRef"),
		},
		"holds for the draft of an earlier object": {
			given: given{machineCopy, edit(newMachine, `metadata: {annotations: {holdfast.dev/migration.source: earlier}}`)},
			want:  holds("NameTaken", newMachine+": is the copy of an earlier object"),
		},
		"holds for a new AzureMachinePool that nothing vouches for": {
			given: given{azureCopy, removed(oldAzure)}, want: holds("NameTaken", newAzure+": has no original, and no new MachinePool vouches for it"),
		},

		"holds while a copy in service is being deleted": {
			given: given{machineCopy, deleted(newMachine)}, want: holds("CopyTerminating", newMachine+": terminating"),
		},
		"holds if the infrastructureRef changes too late": {
			given: given{handedOver, committed, pointedAt("name: other")},
			want:  holds("InfrastructureChanged", oldMachine+": its infrastructureRef changed"), says: "AzureMachinePool nodes",
		},
		"lets an unknown finalizer pass by default": {given: given{unknownFinalizer}},
		"holds for an unknown finalizer if asked to": {
			given: given{strict, unknownFinalizer}, want: holds("UnknownFinalizers", oldAzure+": finalizer example.com/backup"),
		},
		"never holds for a known finalizer": {given: given{strict, paused}},
	})

	testPlan(t, step, map[string]preview{
		"names a pause":                       {given{pausedWith(oldAzure, "true")}, plan{Blockers: list{oldAzure + ": paused"}}},
		"ignores what an undo would not mind": {given{machineCopy, otherCluster}, plan{}},
		"names what blocks a committed pool":  {given{handedOver, committed, deleted(newAzure)}, plan{Blockers: list{newAzure + ": terminating"}}},
	})
}
