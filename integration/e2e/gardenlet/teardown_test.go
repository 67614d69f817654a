package gardenlet_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func TestTeardown(t *testing.T) {
	s := newSuite(t, nil)

	s.run("every kind of user is named and holds the Seed, but its own bucket does not", func(w *world) {
		w.install()
		onSeed := func() map[string]any { return map[string]any{"seedName": w.names.Name} }
		scheduled, leaving := w.names.Shoot("scheduled"), fixture.Object("Shoot", w.Namespace, "leaving", map[string]any{"seedName": "other"})
		users := []client.Object{
			scheduled, leaving,
			fixture.Object("ManagedSeed", "garden", w.names.Name, nil),
			fixture.Object("BackupEntry", w.Namespace, "etcd", onSeed()),
			fixture.Object("BackupBucket", "", w.names.Name+"-foreign", onSeed()),
		}
		w.Create(users...)
		w.Create(fixture.Object("Shoot", w.Namespace, "elsewhere", map[string]any{"seedName": "other"}))
		for _, shoot := range []client.Object{scheduled, leaving} {
			e2e.Must(w.T, w.Client.Status().Patch(w.T.Context(), shoot, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"seedName":%q}}`, w.names.Name))))
		}

		w.Delete(w.in)
		for len(users) > 0 {
			w.heldBy("SeedInUse", inGarden(users...)...)
			w.seedIsUntouched()
			w.Delete(users[0])
			users = users[1:]
		}
		w.goneLeaving()
	})

	s.run("another Seed's entry in the Seed's own bucket holds it", func(w *world) {
		w.install()
		registered := w.names.Seed()
		w.Get(registered)
		entry := fixture.Object("BackupEntry", w.Namespace, "moved", map[string]any{"seedName": "other", "bucketName": string(registered.GetUID())})
		w.Create(entry)
		w.Delete(w.in)
		w.heldBy("SeedInUse", inGarden(entry)...)
		w.seedIsUntouched()
		w.Delete(entry)
		w.goneLeaving()
	})

	s.run("a Shoot holds the gardenlet even though the Seed has already gone", func(w *world) {
		w.install()
		w.Delete(w.names.Seed())
		w.Gone(w.names.Seed())
		shoot := w.names.Shoot("orphan")
		w.Create(shoot)
		w.Delete(w.in)
		w.heldBy("SeedInUse", inGarden(shoot)...)
		w.gardenletRuns()
		w.Patch(shoot, `{"spec":{"seedName":"other"}}`)
		w.goneLeaving()
	})

	s.run("the gardenlet runs until its Seed has gone, and stays installed until its pod has", func(w *world) {
		w.install()
		w.standIn.Set(fixture.Quirks{Idle: true})
		w.Delete(w.in)
		w.heldBy("SeedDeleting", inGarden(w.names.Seed())...)
		w.gardenletRuns()
		w.standIn.Set(fixture.Quirks{KeepsPod: true})
		w.equal("blocker", "Pod", w.held("GardenletStopping").Blockers[0].Kind)
		w.equal("revisions", []string{"deployed"}, w.revisions())
		w.standIn.Set(fixture.Quirks{})
		w.goneLeaving()
	})

	s.run("a Seed that comes back is deleted again, by a gardenlet started for it", func(w *world) {
		w.install()
		w.standIn.Set(fixture.Quirks{RestartsOnce: true})
		w.uninstall()
		w.equal("history", []string{fixture.Bootstrapped, fixture.Registered, fixture.Released, fixture.Registered, fixture.Released}, w.standIn.History())
	})

	s.run("an unused token and its kubeconfig are removed", func(w *world) {
		w.standIn.Set(fixture.Quirks{Idle: true})
		w.Create(w.in)
		w.held("SeedNotReady")
		token := fixture.Secret("kube-system", w.names.TokenName(), "", "")
		w.Get(token)
		w.seed.Get(fixture.Secret("garden", "gardenlet-kubeconfig-bootstrap", "", ""))
		w.neverShown(string(token.Data["token-secret"]))
		w.uninstall()
	})

	s.run("an uninstall needs no chart, no valid configuration and no kind that was removed", func(w *world) {
		crds, err := harness.Parse(autoscalerCRD)
		e2e.Must(w.T, err)
		w.seed.Create(crds[0])
		w.in.Spec.Values = &runtime.RawExtension{Raw: []byte(`{"vpa":true,"imageVectorOverwrite":"images: []"}`)}
		w.install()
		w.seed.Delete(crds[0])
		w.seed.Gone(crds[0])
		w.Delete(fixture.Secret(w.Namespace, "backup", "", ""))
		w.Patch(w.in, `{"spec":{"values":null,"chart":{"path":"missing"},"config":{"seedConfig":null}}}`)
		w.held("InvalidConfig")
		w.uninstall()
	})

	s.run("crashes in the middle of the uninstall and after the Secrets lose nothing", func(w *world) {
		w.install()
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "gardener.cloud:system:gardenlet"}}
		reservation := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "holdfast-seed-" + w.names.Name}}
		w.seed.Patch(role, addFinalizer)
		w.Patch(reservation, addFinalizer)
		w.Delete(w.in)

		w.heldBy("ObjectsRemain", "seed: ClusterRole "+role.Name)
		w.equal("revisions", []string{"deployed"}, w.revisions())
		w.crashAndRestart(func() { w.seed.Patch(role, clearFinalizers) })

		last := "garden: ConfigMap kube-system/" + reservation.Name
		w.heldBy("ObjectsRemain", last)
		w.equal("remains", []string{last}, w.remains())
		w.crashAndRestart(func() { w.Patch(reservation, clearFinalizers) })
		w.goneLeaving()
	})

	s.run("a Shoot is waited for by a watch, not by listing", func(w *world) {
		w.install()
		var lists atomic.Int32
		w.setKubeconfig("garden", proxyTo(w.Env, func(response *http.Response) {
			if url := response.Request.URL; strings.HasSuffix(url.Path, "/shoots") && !url.Query().Has("watch") {
				lists.Add(1)
			}
		}))
		shoot := w.names.Shoot("web")
		w.Create(shoot)
		w.Delete(w.in)
		w.heldBy("SeedInUse", inGarden(shoot)...)
		w.Eventually(func() error {
			// A poll would come at least once in this time.
			before := lists.Load()
			if time.Sleep(4 * time.Second); lists.Load() > before {
				return errors.New("the Shoots are still being listed")
			}
			return nil
		})
		w.equal("whether the proxy saw the first list", true, lists.Load() > 0)
		w.Delete(shoot)
		w.goneLeaving()
	})

	s.run("the kubeconfigs outlive the installation", func(w *world) {
		w.install()
		kubeconfigs := []client.Object{fixture.Secret(w.Namespace, "garden", "", ""), fixture.Secret(w.Namespace, "seed", "", "")}
		w.Delete(kubeconfigs...)
		w.uninstall()
		w.Gone(kubeconfigs...)
	})
}

func inGarden(objects ...client.Object) []string {
	refs := chain.Refs(objects)
	for i := range refs {
		refs[i].Cluster = "garden"
	}
	return describe(refs)
}

func (w *world) seedIsUntouched() {
	w.T.Helper()
	registered := w.names.Seed()
	if w.Get(registered); registered.GetDeletionTimestamp() != nil {
		w.T.Fatal("the Seed is being deleted")
	}
}

func (w *world) gardenletRuns() {
	w.T.Helper()
	running := deployment()
	w.seed.Get(running)
	w.equal("replicas", int32(1), *running.Spec.Replicas)
}

const autoscalerCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: verticalpodautoscalers.autoscaling.k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in"}
spec:
  group: autoscaling.k8s.io
  scope: Namespaced
  names: {kind: VerticalPodAutoscaler, plural: verticalpodautoscalers}
  versions:
    - {name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
`
