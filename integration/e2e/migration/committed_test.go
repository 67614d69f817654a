package migration_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// barrier is a webhook that keeps the daemon from retiring old objects, by name.
type barrier struct{ names, reached sync.Map }

func (b *barrier) judge(request admission.Request) error {
	if _, shut := b.names.Load(request.Name); shut && bytes.Contains(request.Object.Raw, []byte(`migration.stage":"retired"`)) {
		b.reached.Store(request.Name, true)
		return errors.New("the barrier is shut")
	}
	return nil
}

// stopBefore takes a migration past the point of no return, up to the retirement of one old object.
func (b *barrier) stopBefore(e env, w *migration.World, old *unstructured.Unstructured) (lift func()) {
	name := old.GetName()
	b.names.Store(name, true)
	e.seed(w)
	e.start(w)
	e.Eventually(func() error {
		if _, reached := b.reached.Load(name); !reached {
			return fmt.Errorf("%s has not reached the barrier", name)
		}
		return nil
	})
	return func() { b.names.Delete(name) }
}

// staysInService requires an old object to keep its finalizers and to be spared.
func (e env) staysInService(old *unstructured.Unstructured) {
	e.T.Helper()
	e.Consistently(func() error {
		if !e.isLive(old) || len(old.GetFinalizers()) == 0 || old.GetAnnotations()["holdfast.dev/migration.stage"] == "retired" {
			return fmt.Errorf("%s was retired", old.GetName())
		}
		return nil
	})
}

func TestWhenThereIsNoWayBack(t *testing.T) {
	e, b := newEnv(t, nil), &barrier{}
	e.judgeWrites(b.judge)
	const clearFinalizers = `{"metadata":{"finalizers":null}}`

	e.run("a changed infrastructureRef holds the pool until it is changed back", "rewired", func(e env, w *migration.World) {
		lift := b.stopBefore(e, w, w.OldMachine)
		e.pointAt(w, "other")
		e.Held(w.OldMachine, migration.Chain, "InfrastructureChanged")
		lift()
		e.staysInService(w.OldMachine)
		e.pointAt(w, w.OldAzure.GetName())
		machine, azure := e.migrated(w)
		e.equal("infrastructureRef", azure.GetName(), field(machine, "spec.template.spec.infrastructureRef.name"))
	})

	e.run("a deleted draft holds until it has gone, and is made again", "redraft", func(e env, w *migration.World) {
		w.Secret.SetOwnerReferences(nil) // the garbage collector would take it with the draft
		lift := b.stopBefore(e, w, w.OldAzure)
		draft := migration.Counterpart(w.OldAzure)
		e.Delete(draft)
		e.equal("blocker", draft.GetName(), e.Held(w.OldMachine, migration.Chain, "CopyTerminating").Blockers[0].Name)
		lift()
		e.staysInService(w.OldAzure)

		e.Patch(draft, clearFinalizers)
		e.Gone(w.OldAzure, w.OldMachine)
		machine, azure := migration.Counterpart(w.OldMachine), migration.Counterpart(w.OldAzure)
		e.Get(azure)
		e.equal("live, paused and linked", []any{true, true, false, false, string(azure.GetUID())}, []any{
			e.isLive(machine), e.isLive(azure), chain.IsPaused(machine), chain.IsPaused(azure), field(machine, "spec.template.spec.infrastructureRef.uid"),
		})
		e.wantDeletes(w)
	})

	e.run("a deleted copy that was in service leaves the old pair untouched", "served", func(e env, w *migration.World) {
		e.seed(w)
		machine := migration.AzureOperatorCopy(w.OldMachine)
		machine.SetFinalizers([]string{"example.com/slow"})
		e.Create(machine)
		e.Delete(machine)
		before := e.asFound(w)
		e.start(w)
		e.Held(w.OldMachine, migration.Chain, "CopyTerminating")
		e.equal("the old pair", before, e.asFound(w))

		e.Patch(machine, clearFinalizers)
		e.Gone(w.OldAzure, w.OldMachine)
		e.wantDeletes(w, "MachinePool.cluster.x-k8s.io") // the user's own
		_, _, err := w.Migrated(e.T.Context(), e.Client)
		e.equal("what keeps the pool from being migrated", nil, err)
	})
}
