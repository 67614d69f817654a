package migration_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func (e env) setOperation(w *migration.World, state string) {
	e.T.Helper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"longRunningOperationState":%s}}`, state))
	e2e.Must(e.T, e.Client.Status().Patch(e.T.Context(), w.OldAzure, patch))
}

func (e env) pointAt(w *migration.World, name string) {
	e.T.Helper()
	e.Patch(w.OldMachine, `{"spec":{"template":{"spec":{"infrastructureRef":{"name":%q}}}}}`, name)
}

// asFound is the old pair without what shows a hold, and must have no copy of ours beside it.
func (e env) asFound(w *migration.World) (pair []map[string]any) {
	e.T.Helper()
	for _, old := range []*unstructured.Unstructured{w.OldMachine, w.OldAzure} {
		if draft := migration.Counterpart(old); e.Refresh(e.T.Context(), draft) == nil && draft.GetAnnotations()["holdfast.dev/migration.source"] != "" {
			e.T.Errorf("there is a draft of %s", old.GetName())
		}
		e.Get(old)
		found := content(old)
		unstructured.RemoveNestedField(found, "metadata", "labels")
		unstructured.RemoveNestedField(found, "metadata", "annotations", chain.StatusAnnotation(migration.Chain))
		unstructured.RemoveNestedField(found, "metadata", "annotations", chain.OwnerAnnotation(migration.Chain))
		pair = append(pair, found)
	}
	return pair
}

// The step tests cover every reason to hold. These rows add the real daemon's settings, and its waking up.
func TestAHeldPoolStaysUntouchedAndMovesOnceFreed(t *testing.T) {
	e := newEnv(t, map[string]any{"migration-hold-unknown-finalizers": true})
	const pause = `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":%s}}}`
	unrelated := func(old *unstructured.Unstructured, path string) *unstructured.Unstructured {
		obj := migration.AzureOperatorCopy(old)
		obj.SetFinalizers(nil)
		obj.SetOwnerReferences(nil)
		obj.SetAnnotations(map[string]string{"cluster.x-k8s.io/paused": "true"}) // no operator takes its removal for a pool's
		set(obj, path, "another")
		return obj
	}
	tests := map[string]struct {
		code        string
		block, free func(env, *migration.World)
	}{
		"a paused MachinePool": {
			"PoolPaused",
			func(e env, w *migration.World) { e.Patch(w.OldMachine, pause, `"true"`) },
			func(e env, w *migration.World) { e.Patch(w.OldMachine, pause, "null") },
		},
		"an operation in flight": {
			"OperationInFlight",
			func(e env, w *migration.World) { e.setOperation(w, `{"type":"PUT"}`) },
			func(e env, w *migration.World) { e.setOperation(w, "null") },
		},
		"an unrelated AzureMachinePool": {
			"NameTaken",
			func(e env, w *migration.World) { e.Create(unrelated(w.OldAzure, "spec.providerID")) },
			func(e env, w *migration.World) { e.Delete(migration.Counterpart(w.OldAzure)) },
		},
		"an unknown finalizer": {
			"UnknownFinalizers",
			func(e env, w *migration.World) {
				e.Patch(w.OldAzure, `{"metadata":{"finalizers":["example.com/backup"]}}`)
			},
			func(e env, w *migration.World) { e.Patch(w.OldAzure, `{"metadata":{"finalizers":null}}`) },
		},
	}
	for name, tc := range tests {
		e.run(name, strings.ToLower(strings.ReplaceAll(name, " ", "-")), func(e env, w *migration.World) {
			e.seed(w)
			tc.block(e, w)
			before := e.asFound(w)
			e.start(w)
			e.Held(w.OldMachine, migration.Chain, tc.code)
			e.equal("the old pair", before, e.asFound(w))
			tc.free(e, w)
			e.migrated(w)
		})
	}
}

func TestATerminatingPoolIsLeftToItsOperator(t *testing.T) {
	e := newEnv(t, nil)
	for name, pick := range map[string]func(*migration.World) *unstructured.Unstructured{
		"machine": func(w *migration.World) *unstructured.Unstructured { return w.OldMachine },
		"azure":   func(w *migration.World) *unstructured.Unstructured { return w.OldAzure },
	} {
		e.run(name, name, func(e env, w *migration.World) {
			pick(w).SetFinalizers([]string{"example.com/slow"})
			e.seed(w)
			e.Delete(pick(w))
			before := e.asFound(w)
			e.start(w)
			e.equal("blocker", "finalizer example.com/slow", e.Held(w.OldMachine, migration.Chain, "PoolTerminating").Blockers[0].Detail)
			e.equal("the old pair", before, e.asFound(w))

			e.Patch(pick(w), `{"metadata":{"finalizers":null}}`)
			if name == "azure" {
				e.Held(w.OldMachine, migration.Chain, "InfrastructureMissing")
				e.Delete(w.OldMachine)
			}
			e.deleted(w)
		})
	}
}

// stall holds a migration between the two drafts, with a value that the new schema refuses.
func (e env) stall(w *migration.World) {
	e.T.Helper()
	set(w.OldAzure, "spec.template.osDisk.cachingType", "Sometimes")
	e.seed(w)
	e.start(w)
	message := e.Held(w.OldMachine, migration.Chain, "CopyRefused").Message
	if !strings.Contains(message, "spec.template.osDisk.cachingType") || strings.Contains(message, "Sometimes") {
		e.T.Errorf("want the path without the value; the hold says %q", message)
	}
}

func (e env) resume(w *migration.World) {
	e.T.Helper()
	e.Patch(w.OldAzure, `{"spec":{"template":{"osDisk":{"cachingType":"None"}}}}`)
}

func TestBehindItsOwnPause(t *testing.T) {
	e := newEnv(t, nil)

	e.run("an operation that surfaces gets the pause lifted", "operation", func(e env, w *migration.World) {
		e.stall(w)
		e.setOperation(w, `{"type":"PUT"}`)
		e.Held(w.OldMachine, migration.Chain, "OperationInFlight")
		if e.asFound(w); chain.IsPaused(w.OldAzure) || chain.IsPaused(w.OldMachine) {
			e.T.Error("the old operator cannot finish its operation behind a pause")
		}
		e.resume(w)
		e.setOperation(w, "null")
		e.migrated(w)
	})

	e.run("a deleted draft is made again", "redraft", func(e env, w *migration.World) {
		e.stall(w)
		e.Delete(migration.Counterpart(w.OldMachine))
		e.resume(w)
		e.migrated(w)
	})

	e.run("a deleted AzureMachinePool goes back to its operator", "dropped", func(e env, w *migration.World) {
		e.stall(w)
		e.Delete(w.OldAzure)
		e.Held(w.OldMachine, migration.Chain, "InfrastructureMissing")
		e.Delete(w.OldMachine)
		e.deleted(w)
	})
}

func TestAKindThatCannotBeListedHoldsBeforeAnythingIsRetired(t *testing.T) {
	e := newEnv(t, map[string]any{"migration-dependent-kinds": []string{"typos.example.com"}})
	w := migration.New(e.Namespace, "pool")
	e.seed(w)
	finalizers := w.OldAzure.GetFinalizers()
	e.start(w)
	if held := e.Held(w.OldMachine, migration.Chain, "DependentsUnknown"); !held.NeedsPerson || !strings.Contains(held.Message, "typos.example.com") {
		t.Errorf("hold: %+v", held)
	}
	e.Get(w.OldAzure)
	e.equal("finalizers", finalizers, w.OldAzure.GetFinalizers())
}
