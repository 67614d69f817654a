package migration_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

func (e env) parse(manifest string, replacements ...string) []*unstructured.Unstructured {
	e.T.Helper()
	objects, err := harness.Parse(strings.NewReplacer(replacements...).Replace(manifest))
	e2e.Must(e.T, err)
	return objects
}

func (e env) wantCopies(want []*unstructured.Unstructured, machine, azure *unstructured.Unstructured) {
	e.T.Helper()
	e.equal("the new MachinePool", content(want[0]), content(machine))
	e.equal("the new AzureMachinePool", content(want[1]), content(azure))
}

func ownedBy(owners ...*unstructured.Unstructured) (meta metav1.ObjectMeta) {
	meta.Namespace, meta.Name = owners[0].GetNamespace(), owners[0].GetName()
	for _, owner := range owners {
		meta.OwnerReferences = append(meta.OwnerReferences, metav1.OwnerReference{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()})
	}
	return meta
}

func TestAPoolMoves(t *testing.T) {
	e := newEnv(t, map[string]any{"migration-dependent-kinds": []string{"serviceaccounts"}})

	e.run("whole, and only the finished copies are ever unpaused", "plain", func(e env, w *migration.World) {
		e.seed(w)
		e.start(w)
		machine, azure := e.migrated(w)
		want, err := os.ReadFile("testdata/migrated.yaml")
		e2e.Must(e.T, err)
		e.wantCopies(e.parse(string(want), "$NAMESPACE", e.Namespace, "$RELEASE", e.Release,
			"$CLUSTER", string(w.Cluster.GetUID()), "$MACHINE", string(machine.GetUID()), "$AZURE", string(azure.GetUID())), machine, azure)

		for _, final := range []*unstructured.Unstructured{machine, azure} {
			for _, seen := range operator.History(final) {
				if !seen.IsPaused() {
					e.equal("an unpaused version", content(final), content(seen.Unstructured))
				}
			}
		}
		history := operator.History(w.OldAzure)
		cleared := history[slices.IndexFunc(history, func(s migration.Version) bool { return !slices.Equal(s.GetFinalizers(), history[0].GetFinalizers()) })]
		e.equal("finalizers, terminating, release and pauses after the write that clears the finalizers", []any{0, false, e.Release, "true", "true"}, []any{
			len(cleared.GetFinalizers()), cleared.GetDeletionTimestamp() != nil, cleared.GetLabels()[migration.ReleaseLabel],
			cleared.GetAnnotations()["cluster.x-k8s.io/paused"], cleared.GetAnnotations()["operatorkit.giantswarm.io/paused"],
		})

		e.equal("dropped values", []string{"spec.strategy", "spec.template.spec.bootstrap.data"}, e.dropped(w, "MachinePool"))
		events, err := e.Events(e.T.Context(), w.OldMachine)
		e2e.Must(e.T, err)
		told := fmt.Sprint(events, e.daemon.Logs())
		for _, seen := range operator.History(w.OldMachine) {
			told += fmt.Sprint(seen.GetAnnotations())
		}
		if strings.Contains(told, migration.BootstrapData) {
			e.T.Error("the bootstrap data reached an event, the log or an annotation")
		}
	})

	e.run("with its dependents, and those of unlisted kinds survive", "family", func(e env, w *migration.World) {
		e.seed(w)
		usual, listed := &corev1.ConfigMap{ObjectMeta: ownedBy(w.OldMachine, w.OldAzure, w.Cluster)}, &corev1.ServiceAccount{ObjectMeta: ownedBy(w.OldMachine)}
		unlisted := []*corev1.Endpoints{{ObjectMeta: ownedBy(w.OldMachine)}, {ObjectMeta: ownedBy(w.OldAzure)}} //nolint:staticcheck // any kind without a controller will do
		e.Create(usual, listed, unlisted[0], unlisted[1])
		e.start(w)
		machine, azure := e.migrated(w)
		e.Get(usual)
		e.equal("the ConfigMap's owners", ownedBy(machine, azure, w.Cluster).OwnerReferences, usual.OwnerReferences)
		e.Get(listed)
		e.equal("the ServiceAccount's owners", ownedBy(machine).OwnerReferences, listed.OwnerReferences)
		for _, orphan := range unlisted {
			e.Get(orphan)
			e.equal("owners of an unlisted kind", 0, len(orphan.OwnerReferences))
		}
	})

	e.run("without labels, annotations or finalizers", "bare", func(e env, w *migration.World) {
		for _, old := range []*unstructured.Unstructured{w.OldMachine, w.OldAzure} {
			old.SetLabels(nil)
			old.SetAnnotations(nil)
			old.SetFinalizers(nil)
		}
		e.seed(w)
		e.start(w)
		machine, azure := e.migrated(w)
		e.equal("labels", machine.GetLabels(), azure.GetLabels())
	})

	e.run("as the samples show", "w4m9d", func(e env, w *migration.World) {
		sample := func(age string) string {
			return e2e.Sample(e.T, "migration/"+age+"-machinepool.yaml") + "\n---\n" + e2e.Sample(e.T, "migration/"+age+"-azuremachinepool.yaml")
		}
		old := e.parse(sample("old"), "org-acme", e.Namespace)
		w.OldMachine, w.OldAzure = old[0], old[1]
		w.Cluster.SetName(w.OldMachine.GetOwnerReferences()[0].Name)
		w.Secret.SetOwnerReferences(ownedBy(w.OldAzure).OwnerReferences)
		e.seed(w)
		e.start(w)
		machine, azure := e.migrated(w)
		e.wantCopies(e.parse(sample("new"), "org-acme", e.Namespace, "17.1.0", e.Release,
			"11111111-1111-4111-8111-111111111111", string(w.Cluster.GetUID()),
			"44444444-4444-4444-8444-444444444444", string(machine.GetUID()),
			"55555555-5555-4555-8555-555555555555", string(azure.GetUID())), machine, azure)
		e.equal("dropped values", []string{
			"spec.strategy", "spec.template.metadata.generateName", "spec.template.metadata.name", "spec.template.metadata.namespace",
			"spec.template.metadata.ownerReferences", "spec.template.spec.bootstrap.data",
		}, slices.Concat(e.dropped(w, "MachinePool"), e.dropped(w, "AzureMachinePool")))
	})
}

func TestAMigrationThatAzureOperatorBeganIsFinished(t *testing.T) {
	e := newEnv(t, nil)
	const retire = `{"metadata":{"finalizers":null,"annotations":{"cluster.x-k8s.io/paused":"true","operatorkit.giantswarm.io/paused":"true"}}}`
	steps := []struct {
		done string
		take func(env, *migration.World)
	}{
		{"copied the MachinePool", func(e env, w *migration.World) {
			machine := migration.AzureOperatorCopy(w.OldMachine)
			set(machine, "spec.replicas", int64(5))
			set(machine, "status.phase", "ScalingUp")
			e2e.Must(e.T, migration.CreateWithStatus(e.T.Context(), e.Client, machine))
		}},
		{"copied the AzureMachinePool with the old owner", func(e env, w *migration.World) { e.Create(migration.AzureOperatorCopy(w.OldAzure)) }},
		{"paused the AzureMachinePool", func(e env, w *migration.World) { e.Patch(w.OldAzure, retire) }},
		{"deleted the AzureMachinePool", func(e env, w *migration.World) {
			azure := migration.Counterpart(w.OldAzure)
			e.Get(azure)
			azure.Object["status"] = w.OldAzure.Object["status"]
			e2e.Must(e.T, e.Client.Status().Update(e.T.Context(), azure))
			w.Secret.SetOwnerReferences(ownedBy(azure).OwnerReferences)
			e2e.Must(e.T, e.Client.Update(e.T.Context(), w.Secret))
			e.Delete(w.OldAzure)
		}},
		{"paused the MachinePool", func(e env, w *migration.World) { e.Patch(w.OldMachine, retire) }},
	}
	for i, last := range steps {
		e.run("after it "+last.done, fmt.Sprint("half", i), func(e env, w *migration.World) {
			e.seed(w)
			for _, step := range steps[:i+1] {
				step.take(e, w)
			}
			e.start(w)
			machine, azure := e.migrated(w)
			e.equal("its own replicas and phase, the old status, and the link", []string{"5", "ScalingUp", "3", azure.GetAPIVersion(), string(azure.GetUID())}, []string{
				field(machine, "spec.replicas"), field(machine, "status.phase"), field(machine, "status.replicas"),
				field(machine, "spec.template.spec.infrastructureRef.apiVersion"), field(machine, "spec.template.spec.infrastructureRef.uid"),
			})
			if dropped := e.dropped(w, "MachinePool"); !slices.Contains(dropped, "spec.replicas") {
				e.T.Errorf("the old number of replicas is not among %q", dropped)
			}
		})
	}

	e.run("and unknown finalizers are reported, whether its copy has them or not", "guests", func(e env, w *migration.World) {
		w.OldMachine.SetFinalizers([]string{"example.com/copied", "example.com/late"})
		e.seed(w)
		steps[0].take(e, w)
		e.start(w)
		e.migrated(w)
		if message := e.Event(w.OldMachine, "FinalizersCarried").Message; !strings.HasSuffix(message, ": example.com/copied") {
			e.T.Errorf("the event says %q", message)
		}
		if dropped := e.dropped(w, "MachinePool"); !slices.Contains(dropped, "metadata.finalizers.example.com/late") {
			e.T.Errorf("the finalizer that was not copied is not among %q", dropped)
		}
	})
}

func TestTheOldCRDsCanBeRemoved(t *testing.T) {
	t.Parallel()
	e := e2e.Private(t, harness.ClusterOptions{CRDs: migration.CRDs()})
	daemon := e.Daemon(harness.DaemonOptions{Chains: []string{migration.Chain}})
	removeCRD := func(name string) {
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}}
		e.Delete(crd)
		e.Gone(crd)
	}

	removeCRD("azuremachinepools.exp.infrastructure.cluster.x-k8s.io")
	w := migration.New(e.Namespace, "late")
	w.OldMachine.SetOwnerReferences(nil)
	w.OldMachine.SetFinalizers(nil)
	e.Create(w.OldMachine)
	e2e.Must(t, w.Start(t.Context(), e.Client, e.Release))
	e.Held(w.OldMachine, migration.Chain, "OldKindNotServed")
	e.Delete(w.OldMachine)
	removeCRD("machinepools.exp.cluster.x-k8s.io")

	// A watch notices only when it next reconnects, so silence must outlast that.
	e.Eventually(func() error {
		before := daemon.Logs()
		for range 3 {
			e.Consistently(func() error { return daemon.AwaitReady(t.Context()) })
		}
		if more := strings.TrimPrefix(daemon.Logs(), before); more != "" {
			return fmt.Errorf("it keeps logging: %s", more)
		}
		return nil
	})
	running := daemon.Logs()
	e2e.Must(t, daemon.Stop())
	stopped := daemon.Logs()
	e2e.Must(t, daemon.Start(t.Context()))
	if strings.Contains(running+strings.TrimPrefix(daemon.Logs(), stopped), `"level":"error"`) {
		t.Error("it logged an error")
	}
}
