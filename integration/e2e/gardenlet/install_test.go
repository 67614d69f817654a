package gardenlet_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

func TestInstall(t *testing.T) {
	s := newSuite(t, nil)

	s.run("today's Seed is built, stays quiet and goes without a trace", func(w *world) {
		w.install()
		w.equal("crashes of the gardenlet", 0, w.standIn.Crashes())
		w.equal("backup credentials", map[string][]byte{"accessKey": []byte(fixture.BackupKey)}, w.gardenSecret("seed-backup").Data)

		before := w.versions()
		w.nudge()
		version := w.in.ResourceVersion
		w.Consistently(func() error {
			if w.Get(w.in); w.in.ResourceVersion != version || !maps.Equal(before, w.versions()) {
				return errors.New("a pass over a settled installation wrote something")
			}
			return nil
		})
		w.equal("revisions", []string{"deployed"}, w.revisions())
		w.neverShown(fixture.BackupKey)

		w.uninstall()
		w.equal("history", []string{fixture.Bootstrapped, fixture.Registered, fixture.Released}, w.standIn.History())
		w.seed.Get(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "garden"}})
	})

	t.Run("a Seed of 2022 gets the kubeconfig itself", func(t *testing.T) {
		w := s.newWorld(t, seedCluster, true)
		w.install()
		w.equal("kubeconfig", w.kubeconfigOf(w.seed), string(w.gardenSecret("seed-kubeconfig").Data["kubeconfig"]))
		w.uninstall()
	})

	s.run("an upgrade is ready only when the new gardenlet reports", func(w *world) {
		w.install()
		w.standIn.Set(fixture.Quirks{KeepsPod: true})
		w.Patch(w.in, `{"spec":{"values":{"image":{"tag":"v1.1.0"}}}}`)
		w.awaitNotReady("RolloutPending")
		w.standIn.Set(fixture.Quirks{Idle: true})
		w.equal("blocker", "has not been reconciled by gardenlet v1.1.0", w.held("SeedNotReady").Blockers[0].Detail)
		w.awaitNotReady("SeedNotReady")
		w.standIn.Set(fixture.Quirks{})
		w.awaitReady()
		w.equal("revisions", []string{"superseded", "deployed"}, w.revisions())
		w.uninstall()
	})

	s.run("a gardenlet without a Helm release is taken over", func(w *world) {
		objects := w.applyWithoutRelease()
		w.install()
		for _, obj := range objects {
			uid := obj.GetUID()
			w.seed.Get(obj)
			w.equal(obj.GetName(), []any{uid, "gardenlet"}, []any{obj.GetUID(), obj.GetAnnotations()["meta.helm.sh/release-name"]})
		}
		w.uninstall()
		w.equal("history", []string{fixture.Registered, fixture.Released}, w.standIn.History())
	})

	s.run("a take-over that never began leaves the gardenlet and its Seed alone", func(w *world) {
		w.applyWithoutRelease()
		w.Create(fixture.Secret(w.Namespace, "seed-backup", "accessKey", fixture.BackupKey))
		before := w.remains()
		w.setValues(`{"image":"no object"}`)
		w.Create(w.in)
		w.held("ReleaseFailed")
		w.Delete(w.in)
		w.goneLeaving(before...)
	})

	s.run("a Helm release left pending by a crash recovers", func(w *world) {
		w.install()
		w.crashAndRestart(func() {
			w.markPending()
			w.seed.Delete(&corev1.ServiceAccount{ObjectMeta: deployment().ObjectMeta})
		})
		w.Eventually(func() error {
			if got := w.revisions(); !slices.Equal(got, []string{"failed", "deployed"}) {
				return fmt.Errorf("the revisions are %q", got)
			}
			return nil
		})
		w.seed.Get(&corev1.ServiceAccount{ObjectMeta: deployment().ObjectMeta})
		w.uninstall()
	})

	s.run("a failing upgrade is not ready, shows no value and leaks nothing", func(w *world) {
		w.install()
		w.Patch(w.in, `{"spec":{"values":{"imageVectorOverwrite":"images: []","image":{"pullPolicy":"hunter2-secret"}}}}`)
		if message := w.held("ReleaseFailed").Message; !strings.Contains(message, "imagePullPolicy") {
			w.T.Errorf("the message does not name the field: %s", message)
		}
		w.awaitNotReady("ReleaseFailed")
		w.gardenletRuns()
		w.neverShown("hunter2-secret")
		w.uninstall()
	})
}

// token names the Secret of the Seed's bootstrap token.
func (w *world) token() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: w.names.TokenName()}}
}

// helm runs a command on the chart as a person would, for a gardenlet that already has its certificate.
func (w *world) helm(command string) (stdout string) {
	values := filepath.Join(w.T.TempDir(), "values.json")
	e2e.Must(w.T, os.WriteFile(values, []byte(`{"config":`+w.names.Config()+`}`), 0o600))
	const connection = "config.gardenClientConnection."
	e2e.Must(w.T, w.seed.EnsureNamespace(w.T.Context(), "garden"))
	e2e.Must(w.T, client.IgnoreAlreadyExists(w.seed.Client.Create(w.T.Context(), fixture.Secret("garden", "gardenlet-kubeconfig", "kubeconfig", "certificate"))))
	result, err := w.seed.Run(w.T.Context(), "helm", command, "gardenlet", filepath.Join(w.suite.chartDir, fixture.Chart),
		"--namespace", "garden", "--disable-openapi-validation", "--force-conflicts", "--values", values,
		"--set", "config.seedConfig.metadata.name="+w.names.Name+","+connection+"bootstrapKubeconfig.secretRef.name=unused",
		"--set", connection+"kubeconfigSecret.namespace=garden,"+connection+"kubeconfigSecret.name=gardenlet-kubeconfig")
	e2e.Must(w.T, err)
	return result.Stdout
}

// applyWithoutRelease leaves a running gardenlet as the landscaper does.
func (w *world) applyWithoutRelease() []*unstructured.Unstructured {
	objects, err := harness.Parse(w.helm("template"))
	e2e.Must(w.T, err)
	for _, obj := range objects {
		w.seed.Create(obj)
	}
	w.awaitRegistered()
	return objects
}

func (w *world) awaitRegistered() {
	w.Eventually(func() error {
		if !slices.Contains(w.standIn.History(), fixture.Registered) {
			return errors.New("the gardenlet has not registered")
		}
		return nil
	})
}

// markPending puts the first revision in the state that Helm stores before it applies anything.
func (w *world) markPending() {
	store := driver.NewSecrets(kubernetes.NewForConfigOrDie(w.seed.Config).CoreV1().Secrets("garden"))
	stored, err := store.Get(firstRevision)
	e2e.Must(w.T, err)
	stored.(*release.Release).SetStatus(common.StatusPendingInstall, "")
	e2e.Must(w.T, store.Update(firstRevision, stored))
	w.equal("revisions", []string{"pending-install"}, w.revisions())
}
