package migration_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// restore copies a stalled pool, with its one draft, into another namespace.
func (e env) restore(w *migration.World, namespace string) *migration.World {
	e.T.Helper()
	e2e.Must(e.T, e.EnsureNamespace(e.T.Context(), namespace))
	backUp := func(obj *unstructured.Unstructured) *unstructured.Unstructured {
		e.Get(obj)
		restored := harness.Backup(obj)
		restored.SetNamespace(namespace)
		restored.SetOwnerReferences(obj.GetOwnerReferences()) // Seed gives them their new UIDs
		unstructured.RemoveNestedField(restored.Object, "spec", "template", "spec", "infrastructureRef", "namespace")
		return restored
	}
	restored := migration.New(namespace, w.OldMachine.GetName())
	restored.OldMachine, restored.OldAzure = backUp(w.OldMachine), backUp(w.OldAzure)
	draft := backUp(migration.Counterpart(w.OldMachine))
	draft.SetOwnerReferences(nil)
	e.Create(draft)
	e.seed(restored)
	e.Held(restored.OldMachine, migration.Chain, "PoolRestored")
	return restored
}

func (e env) staysPaused(objects ...*unstructured.Unstructured) {
	e.T.Helper()
	e.Consistently(func() error {
		for _, obj := range objects {
			if err := e.Refresh(e.T.Context(), obj); err != nil || !chain.IsPaused(obj) {
				return errors.Join(err, fmt.Errorf("%s %s is not paused", obj.GetKind(), obj.GetName()))
			}
		}
		return nil
	})
}

func TestPeoplesActsInMidMigration(t *testing.T) {
	e := newEnv(t, nil)

	e.run("a restored copy stays paused as it is deleted", "copied", func(e env, w *migration.World) {
		e.stall(w)
		restored := e.restore(w, e.Namespace+"-drill")
		e.Delete(restored.OldMachine, restored.OldAzure)
		e.Eventually(func() error {
			if e.Get(restored.OldMachine); slices.Contains(restored.OldMachine.GetFinalizers(), chain.DefaultFinalizer(migration.Chain)) {
				return errors.New("the copy keeps holdfast's finalizer")
			}
			return nil
		})
		e.staysPaused(restored.OldMachine, restored.OldAzure, migration.Counterpart(restored.OldMachine))
		e.resume(w)
		e.migrated(w)
	})

	e.run("a restored pool migrates once a person resumes it", "recovered", func(e env, w *migration.World) {
		e.stall(w)
		restored := e.restore(w, e.Namespace+"-new")
		e.resume(restored)
		e.Patch(restored.OldMachine, `{"metadata":{"annotations":{"holdfast.dev/migration.resume":%q}}}`, restored.OldMachine.GetUID())
		e.migrated(restored)
	})

	e.run("a replaced MachinePool is paused again, and migrates", "replaced", func(e env, w *migration.World) {
		e.stall(w)
		e2e.Must(e.T, e.Replace(e.T.Context(), w.OldMachine, func() {}))
		e.Held(w.OldMachine, migration.Chain, "CopyRefused")
		e.staysPaused(w.OldMachine)
		e.resume(w)
		e.migrated(w)
	})

	e.run("no migration begins while the Cluster is paused", "waiting", func(e env, w *migration.World) {
		set(w.Cluster, "spec.paused", true)
		e.seed(w)
		before := e.asFound(w)
		e.start(w)
		e.Held(w.OldMachine, migration.Chain, chain.CodePaused)
		e.equal("the old pair", before, e.asFound(w))
		e.Patch(w.Cluster, `{"spec":{"paused":null}}`)
		e.migrated(w)
	})

	e.run("a delete for a move is not undone", "moved", func(e env, w *migration.World) {
		e.stall(w)
		e.Patch(w.OldMachine, `{"metadata":{"annotations":{"clusterctl.cluster.x-k8s.io/delete-for-move":""}}}`)
		e.Delete(w.OldMachine)
		e.Held(w.OldMachine, migration.Chain, chain.CodeMoving)
		e.staysPaused(w.OldMachine, w.OldAzure)
	})
}

func TestRemovingTheOldCRDTooEarlyKeepsThePoolPaused(t *testing.T) {
	t.Parallel()
	base := e2e.Private(t, harness.ClusterOptions{CRDs: migration.CRDs()})
	e, w := env{base, base.Daemon(harness.DaemonOptions{Chains: []string{migration.Chain}})}, migration.New(base.Namespace, "pool")
	e.stall(w)
	e.Delete(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "machinepools.exp.cluster.x-k8s.io"}})
	e.Held(w.OldMachine, migration.Chain, chain.CodeKindRemoved)
	e.staysPaused(w.OldMachine, w.OldAzure)

	e.Ask(w.OldMachine, migration.Chain, v1alpha1.ActionApprove)
	e.Held(w.OldMachine, migration.Chain, "PoolTerminating")
	e.equal("paused after the approval", false, chain.IsPaused(w.OldMachine))
}
