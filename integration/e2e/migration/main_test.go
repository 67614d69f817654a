package migration_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: migration.CRDs(), GarbageCollector: true}}

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "15", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	e2e.Main(m, shared)
}

var (
	startOperator sync.Once
	operator      *migration.Operator
	operatorErr   error
)

// env has a daemon, the real garbage collector and the stand-in operator.
type env struct {
	*e2e.Env
	daemon *harness.Daemon
}

func newEnv(t *testing.T, settings map[string]any) env {
	t.Parallel()
	e2e.Program(t, "kube-controller-manager")
	e := shared.Env(t)
	startOperator.Do(func() { operator, operatorErr = migration.StartOperator(context.Background(), e.Cluster) })
	e2e.Must(t, operatorErr)
	return env{e, e.Daemon(harness.DaemonOptions{Chains: []string{migration.Chain}, Settings: settings})}
}

// run gives a subtest a pool of its own, not yet seeded.
func (e env) run(claim, pool string, test func(env, *migration.World)) {
	e.T.Run(claim, func(t *testing.T) {
		sub := *e.Env
		sub.T = t
		test(env{&sub, e.daemon}, migration.New(e.Namespace, pool))
	})
}

func (e env) seed(w *migration.World) {
	e.T.Helper()
	e2e.Must(e.T, w.Seed(e.T.Context(), e.Client))
}

func (e env) start(w *migration.World) {
	e.T.Helper()
	e2e.Must(e.T, w.Start(e.T.Context(), e.Client, e.Release))
}

// migrated waits for the end of a migration, in which no operator may have run a delete.
func (e env) migrated(w *migration.World) (machine, azure *unstructured.Unstructured) {
	e.T.Helper()
	e.Eventually(func() (err error) {
		machine, azure, err = w.Migrated(e.T.Context(), e.Client)
		return err
	})
	e.wantDeletes(w)
	return machine, azure
}

// deleted waits until the old operator has torn the pool down, and nothing is left of it.
func (e env) deleted(w *migration.World) {
	e.T.Helper()
	e.Gone(w.OldMachine, w.OldAzure, w.Spark, w.Secret, migration.Counterpart(w.OldMachine), migration.Counterpart(w.OldAzure))
	e.wantDeletes(w, "MachinePool.exp.cluster.x-k8s.io", "AzureMachinePool.exp.infrastructure.cluster.x-k8s.io")
}

func (e env) wantDeletes(w *migration.World, want ...string) {
	e.T.Helper()
	got, err := operator.Deletes(e.T.Context(), w)
	e2e.Must(e.T, err)
	e.equal("deletes that an operator ran for "+w.OldMachine.GetName(), want, got)
}

func (e env) equal(what string, want, got any) {
	e.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		e.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// dropped returns the paths that the events have reported for a kind, once the last event has come.
func (e env) dropped(w *migration.World, kind string) (paths []string) {
	e.T.Helper()
	e.Event(w.OldMachine, "Migrated")
	events, err := e.Events(e.T.Context(), w.OldMachine)
	e2e.Must(e.T, err)
	for _, event := range events {
		if _, list, _ := strings.Cut(event.Message, ": "); event.Reason == "ValuesDropped" && strings.HasPrefix(event.Message, "The new "+kind) {
			paths = append(paths, strings.Split(list, ", ")...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func field(obj *unstructured.Unstructured, path string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	return fmt.Sprint(value)
}

func set(obj *unstructured.Unstructured, path string, value any) {
	if err := unstructured.SetNestedField(obj.Object, value, strings.Split(path, ".")...); err != nil {
		panic(err)
	}
}

// content leaves out what the API server assigns.
func content(obj *unstructured.Unstructured) map[string]any {
	obj = obj.DeepCopy()
	for _, name := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", name)
	}
	return obj.Object
}
