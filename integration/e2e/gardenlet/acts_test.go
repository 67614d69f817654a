package gardenlet_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// TestOrdinaryActs has what people and their tools do to an installation without meaning to remove its Seed.
func TestOrdinaryActs(t *testing.T) {
	s := newSuite(t, nil)
	spared := []v1alpha1.RecordAction{v1alpha1.ActionSpare}

	s.run("a copy goes harmlessly, and a successor of the same name needs no adoption", func(w *world) {
		w.install()
		before := w.versions()
		copied := harness.Backup(w.in)
		copied.Name = "copy-" + copied.Name
		w.Create(copied)
		w.Held(copied, chainName, chain.CodeOwnedByAnother)
		w.Delete(copied)
		w.Gone(copied)
		w.equal("the copy's records", spared, w.Actions(copied))
		w.equal("objects", before, w.versions())

		w.crashAndRestart(func() {
			w.Patch(w.in, clearFinalizers)
			w.Delete(w.in)
		})
		w.Inventory(w.in, v1alpha1.InventoryOrphaned)
		w.in = w.names.Installation()
		w.install()
		w.equal("revisions", []string{"deployed"}, w.revisions())
		w.uninstall()
	})

	s.run("after a replace the teardown uses the recorded kubeconfigs, which stay protected", func(w *world) {
		w.install()
		w.Create(fixture.Secret(w.Namespace, "other", "kubeconfig", w.kubeconfigOf(w.Env)))
		e2e.Must(w.T, w.Replace(w.T.Context(), w.in, func() { w.in.Spec.SeedKubeconfig.Name = "other" }))
		w.held("ClusterChanged")

		recorded := fixture.Secret(w.Namespace, "seed", "", "")
		isProtected := func() error {
			if w.Get(recorded); !controllerutil.ContainsFinalizer(recorded, chain.DefaultFinalizer("credential")) {
				return fmt.Errorf("Secret %s is not protected", recorded.Name)
			}
			return nil
		}
		w.Eventually(isProtected)
		e2e.Must(w.T, w.Replace(w.T.Context(), recorded, func() { recorded.Labels = nil }))
		w.Eventually(isProtected)
		w.Delete(recorded)
		w.Held(recorded, "credential", "SecretInUse")
		w.uninstall()
		w.Gone(recorded)
	})

	s.run("a proxy's empty reply does not pass for a stopped gardenlet", func(w *world) {
		var garbled atomic.Bool
		w.setKubeconfig("seed", proxyTo(w.seed, func(response *http.Response) {
			if garbled.Load() && strings.HasSuffix(response.Request.URL.Path, "/pods") {
				response.Body.Close()
				response.Header, response.Body, response.ContentLength = http.Header{"Content-Type": {"application/json"}}, io.NopCloser(strings.NewReader("{}")), 2
			}
		}))
		w.install()
		garbled.Store(true)
		w.Delete(w.in)
		w.heldSaying("ClusterUnreachable", "is not a Kubernetes API server's")
		w.equal("revisions", []string{"deployed"}, w.revisions())
		garbled.Store(false)
		w.goneLeaving()
	})

	s.run("a drill, a move and a pruned CRD touch nothing, and the new home can tear down", func(w *world) {
		w.install()
		home := e2e.Private(w.T, harness.ClusterOptions{})
		home.Daemon(harness.DaemonOptions{Release: s.release, Chains: []string{chainName}, Settings: map[string]any{"gardenlet-chart-dir": s.chartDir}})
		e2e.Must(w.T, home.EnsureNamespace(w.T.Context(), w.Namespace))
		for _, name := range []string{"garden", "seed", "backup"} {
			home.Create(harness.Backup(w.gardenSecret(name)))
		}
		before := w.versions()

		drill := harness.Backup(w.in)
		home.Create(drill)
		home.Held(drill, chainName, chain.CodeOwnedElsewhere)
		home.Delete(drill)
		home.Gone(drill)
		w.equal("the drill's records", spared, home.Actions(drill))

		moved := harness.Backup(w.in)
		home.Create(moved)
		e2e.Must(w.T, w.DeleteForMove(w.T.Context(), w.in))
		w.Gone(w.in)
		home.Held(moved, chainName, chain.CodeOwnedElsewhere)
		w.equal("objects", before, w.versions())
		home.Ask(moved, chainName, v1alpha1.ActionAdopt)
		home.Ready(moved, chainName)
		w.equal("revisions", []string{"deployed"}, w.revisions())

		before = w.versions()
		home.Delete(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "gardenletinstallations.holdfast.dev"}})
		home.Held(moved, chainName, chain.CodeKindRemoved)
		w.equal("objects", before, w.versions())
		home.Ask(moved, chainName, v1alpha1.ActionApprove)
		home.Inventory(moved, v1alpha1.InventoryDeleted)
		w.goneLeaving()
	})
}
