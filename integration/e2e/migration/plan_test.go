package migration_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func describe(refs ...hold.Ref) (names []string) {
	for _, ref := range refs {
		names = append(names, ref.APIVersion+" "+ref.String())
	}
	return names
}

func describeObjects(objects ...*unstructured.Unstructured) (names []string) {
	for _, obj := range objects {
		names = append(names, describe(hold.Object(obj.GroupVersionKind(), obj))...)
	}
	return names
}

func TestPlanAndAbandon(t *testing.T) {
	e := newEnv(t, nil)
	// The webhook keeps the daemon from deleting an old AzureMachinePool, just past the point of no return.
	var shut atomic.Bool
	var deletes atomic.Pointer[[]string]
	deletes.Store(new([]string))
	e.judgeWrites(func(request admission.Request) error {
		if request.Operation != "DELETE" {
			return nil
		}
		if shut.Load() {
			return errors.New("the gate is shut")
		}
		ref := hold.Ref{APIVersion: request.Kind.Group + "/" + request.Kind.Version, Kind: request.Kind.Kind, Namespace: request.Namespace, Name: request.Name}
		deletes.Store(new(slices.Compact(slices.Concat(*deletes.Load(), describe(ref)))))
		return nil
	})
	commit := func(e env, w *migration.World) {
		shut.Store(true)
		e.seed(w)
		e.start(w)
		e.Held(w.OldMachine, migration.Chain, "Error")
	}
	plan := func(e env, w *migration.World) (toDelete, toKeep []string) {
		deletes.Store(new([]string))
		before := w.OldMachine.GetResourceVersion()
		for _, step := range e.Plan(w.OldMachine).Steps {
			e.equal("what step "+step.Name+" does not know", "", step.Unknown)
			toDelete, toKeep = append(toDelete, describe(step.Deletes...)...), append(toKeep, describe(step.Keeps...)...)
		}
		e.Get(w.OldMachine)
		e.equal("the version after planning", before, w.OldMachine.GetResourceVersion())
		return toDelete, toKeep
	}

	e.run("before the point of no return the plan deletes the draft", "early", func(e env, w *migration.World) {
		e.stall(w)
		toDelete, toKeep := plan(e, w)
		e.equal("planned deletes", describeObjects(migration.Counterpart(w.OldMachine)), toDelete)
		e.equal("left to its operator", describeObjects(w.OldAzure), toKeep)
		e.Delete(w.OldMachine)
		e.deleted(w)
		e.equal("the daemon's deletes", toDelete, *deletes.Load())
	})

	e.run("after it the plan deletes the old pair and keeps the copies", "late", func(e env, w *migration.World) {
		commit(e, w)
		toDelete, toKeep := plan(e, w)
		e.Delete(w.OldMachine)
		shut.Store(false)
		machine, azure := e.migrated(w)
		e.equal("planned deletes", describeObjects(w.OldAzure, w.OldMachine), toDelete)
		e.equal("the daemon's deletes", toDelete, *deletes.Load())
		e.equal("kept", describeObjects(machine, azure), toKeep)
	})

	e.run("abandoning the copy does not retire an unverified pool", "unverified", func(e env, w *migration.World) {
		commit(e, w)
		e.Patch(w.OldAzure, `{"spec":{"template":{"osDisk":{"cachingType":"Sometimes"}}}}`)
		e.Delete(w.OldMachine)
		e.Held(w.OldMachine, migration.Chain, "CopyRefused")
		shut.Store(false)
		e.Abandon(w.OldMachine, migration.Chain, "copy")
		if held := e.Held(w.OldMachine, migration.Chain, "CopyUnverified"); held.Step != "retire" || !e.isLive(w.OldAzure) {
			e.T.Errorf("hold: %+v; the old AzureMachinePool has %v", held, w.OldAzure.Object["metadata"])
		}
		e.Record(w.OldMachine, migration.Chain, "copy")
	})

	e.run("abandoning the undo lets go and records the finalizer that remains", "stuck", func(e env, w *migration.World) {
		w.OldMachine.SetFinalizers([]string{"example.com/slow"})
		e.stall(w)
		e.Delete(w.OldMachine)
		e.Held(w.OldMachine, migration.Chain, "PoolTerminating")
		e.Abandon(w.OldMachine, migration.Chain, "undo")
		e.Eventually(func() error {
			if e.Get(w.OldMachine); !slices.Equal(w.OldMachine.GetFinalizers(), []string{"example.com/slow"}) {
				return errors.New("finalizers: " + strings.Join(w.OldMachine.GetFinalizers(), ", "))
			}
			return nil
		})
		e.equal("left behind", "finalizer example.com/slow", e.Record(w.OldMachine, migration.Chain, "undo").Left[0].Blockers[0].Detail)
	})
}
