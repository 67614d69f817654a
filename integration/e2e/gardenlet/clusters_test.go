package gardenlet_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const kubeconfigFormat = `
clusters: [{name: c, cluster: {server: %q, %s}}]
users: [{name: u, user: {%s}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
current-context: x
`

// brokenKubeconfig leads to a server of the test's own, which answers everything with one status.
func brokenKubeconfig(t *testing.T, status int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(kubeconfigFormat, server.URL, "", "")
}

// proxyTo returns a kubeconfig that shows each of a cluster's replies to the test first.
func proxyTo(e *e2e.Env, see func(*http.Response)) string {
	target, badHost := url.Parse(e.Config.Host)
	transport, err := rest.TransportFor(e.Config)
	e2e.Must(e.T, errors.Join(badHost, err))
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ModifyResponse = transport, func(response *http.Response) error { see(response); return nil }
	server := httptest.NewServer(proxy)
	e.T.Cleanup(func() { _ = server.Config.Close() }) // server.Close would wait for the daemon's watches
	return fmt.Sprintf(kubeconfigFormat, server.URL, "", "")
}

func TestClusters(t *testing.T) {
	registry := newRegistry(t)
	s := newSuite(t, map[string]any{"gardenlet-plain-http-registries": []string{registry.host}, "gardenlet-request-timeout": harness.WaitTimeout.String()})

	s.run("a cluster that is down, refuses us or is another one is never taken for empty", func(w *world) {
		w.install()
		before := w.versions()
		w.setKubeconfig("seed", brokenKubeconfig(w.T, 0))
		w.held("ClusterUnreachable")
		w.Delete(w.in)
		for code, kubeconfig := range map[string]string{"ClusterChanged": w.kubeconfigOf(w.Env), "ClusterAccessDenied": brokenKubeconfig(w.T, http.StatusUnauthorized)} {
			w.setKubeconfig("seed", kubeconfig)
			w.heldBy(code, ": Secret "+w.Namespace+"/seed")
		}
		w.equal("objects", before, w.versions())
		w.setKubeconfig("seed", w.kubeconfigOf(w.seed))
		w.goneLeaving()
	})

	s.run("Shoots that may not be listed are not none", func(w *world) {
		w.install()
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: w.names.Name}}
		w.Get(role)
		i := slices.IndexFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, "shoots") })
		role.Rules[i].Resources = []string{"backupbuckets", "backupentries"}
		e2e.Must(w.T, w.Client.Update(w.T.Context(), role))
		w.Eventually(func() error {
			if steps := w.Plan(w.in).Steps; !slices.ContainsFunc(steps, func(s v1alpha1.StepPlan) bool { return s.Name == "users" && s.Unknown != "" }) {
				return errors.New("the permission is still in force")
			}
			return nil
		})
		w.Delete(w.in)
		w.held("KindUnreadable")
		w.seedIsUntouched()
		role.Rules = fixture.GardenRules
		e2e.Must(w.T, w.Client.Update(w.T.Context(), role))
		w.goneLeaving()
	})

	s.run("a kind that the garden does not serve is not taken for empty", func(w *world) {
		serve := w.stopServing(fixture.Object("ManagedSeed", "garden", "any", nil))
		w.Create(w.in)
		w.heldSaying("KindUnreadable", "managedseeds.seedmanagement.gardener.cloud")
		w.equal("remains", []string(nil), w.remains())
		serve()
		w.awaitReady()

		shoot := w.names.Shoot("hidden")
		w.Create(shoot)
		serve = w.stopServing(shoot)
		w.Delete(w.in)
		w.heldSaying("KindUnreadable", "shoots.core.gardener.cloud")
		w.seedIsUntouched()
		serve()
		w.heldBy("SeedInUse", inGarden(shoot)...)
		w.Delete(shoot)
		w.goneLeaving()
	})

	s.run("a refused kubeconfig is not shown, and does not keep a new installation from going", func(w *world) {
		w.setKubeconfig("seed", fmt.Sprintf(kubeconfigFormat, w.seed.Config.Host, "", "exec: {apiVersion: client.authentication.k8s.io/v1, command: never-run-me}"))
		w.Create(w.in)
		w.equal("message", "The seed kubeconfig is refused: it would run a program or read a local file (exec)", w.held("KubeconfigRefused").Message)
		w.equal("stalled", true, meta.IsStatusConditionTrue(w.in.Status.Conditions, v1alpha1.ConditionStalled))
		w.neverShown("never-run-me")
		w.uninstall()
	})

	s.run("a pause in the middle of Helm's work stops its writes", func(w *world) {
		stored, resume := make(chan struct{}), make(chan struct{})
		proceed := sync.OnceFunc(func() { close(resume) })
		defer proceed()
		interrupt := sync.OnceFunc(func() { close(stored); <-resume })
		w.setKubeconfig("seed", proxyTo(w.seed, func(response *http.Response) {
			if response.Request.Method == http.MethodPost && len(w.revisions()) > 0 {
				interrupt()
			}
		}))
		w.Create(w.in)
		select {
		case <-stored:
		case <-time.After(harness.WaitTimeout):
			w.T.Fatal("Helm stored no revision")
		}

		// The daemon sees changes in order, so once it serves a later object it knows of the pause.
		w.Patch(w.in, `{"metadata":{"annotations":{%q:"true"}}}`, chain.PauseAnnotations()[0])
		later := w.names.Installation()
		later.Name, later.Spec.GardenKubeconfig.Name = "later-"+later.Name, "missing"
		w.Create(later)
		w.Held(later, chainName, "SecretMissing")
		w.Delete(later)
		before := w.versions()
		proceed()
		w.Eventually(func() error {
			if !strings.Contains(s.daemon.Logs(), `"code":"Paused"`) {
				return errors.New("the interrupted pass has not ended")
			}
			return nil
		})
		w.equal("objects", before, w.versions())
		w.equal("revisions", []string{"pending-install"}, w.revisions())

		w.Patch(w.in, `{"metadata":{"annotations":{%q:null}}}`, chain.PauseAnnotations()[0])
		w.awaitReady()
		w.uninstall()
	})

	s.run("an OCI chart is pulled once, and a digest outranks its tag", func(w *world) {
		digest := registry.publish(w.T, filepath.Join(s.chartDir, fixture.Chart), "0.1.0")
		repository := "oci://" + registry.host + "/charts/gardenlet"
		w.in.Spec.Chart = v1alpha1.ChartSource{OCI: repository + ":9.9.9"}
		w.Create(w.in)
		w.held("ChartUnavailable")
		for i, reference := range []string{":0.1.0", ":9.9.9@" + digest} {
			w.Patch(w.in, `{"spec":{"chart":{"oci":%q}}}`, repository+reference)
			w.awaitReady()
			w.equal("pulls", int32(i+1), registry.pulls.Load())
		}
		w.uninstall()
	})

	s.run("a retry that pulls another chart is remembered with what it made", func(w *world) {
		chart := filepath.Join(w.T.TempDir(), fixture.Chart)
		e2e.Must(w.T, os.CopyFS(chart, os.DirFS(filepath.Join(s.chartDir, fixture.Chart))))
		registry.publish(w.T, chart, "0.2.0")
		w.in.Spec.Chart = v1alpha1.ChartSource{OCI: "oci://" + registry.host + "/charts/gardenlet:0.2.0"}
		w.in.Spec.Values = &runtime.RawExtension{Raw: []byte(`{"image":{"pullPolicy":"Sometimes"}}`)}
		w.Create(w.in)
		w.Eventually(func() error {
			if got := w.revisions(); len(got) < 2 {
				return fmt.Errorf("want a revision that the next retry replaces; the revisions are %q", got)
			}
			return nil
		})
		for _, name := range []string{"first", "second"} {
			extra := fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", name)
			e2e.Must(w.T, os.WriteFile(filepath.Join(chart, "templates", "extra.yaml"), extra, 0o600))
			registry.publish(w.T, chart, "0.2.0")
			w.nudge()
			w.Eventually(func() error {
				return w.seed.Refresh(w.T.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "garden", Name: name}})
			})
		}
		w.uninstall()
	})

	s.run("a private registry takes the login from DOCKER_CONFIG, which is never shown", func(w *world) {
		const password = "dummy-registry-password"
		registry.publish(w.T, filepath.Join(s.chartDir, fixture.Chart), "0.3.0")
		registry.password.Store(new(password))
		defer registry.password.Store(nil)
		encode := base64.StdEncoding.EncodeToString
		logIn := func(auth string) {
			config := fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, registry.host, encode([]byte(auth)))
			e2e.Must(w.T, os.WriteFile(filepath.Join(s.dockerConfig, "config.json"), config, 0o600))
			w.nudge()
		}
		w.in.Spec.Chart = v1alpha1.ChartSource{OCI: "oci://" + registry.host + "/charts/gardenlet:0.3.0"}
		w.Create(w.in)
		w.heldSaying("ChartUnavailable", "the registry denies access")
		logIn(password)
		w.heldSaying("ChartUnavailable", "login cannot be read")
		logIn("robot:wrong")
		w.heldSaying("ChartUnavailable", "the registry denies access")
		logIn("robot:" + password)
		w.awaitReady()
		w.neverShown(password)
		w.neverShown(encode([]byte("robot:" + password)))
		w.uninstall()
	})
}

// stopServing turns off the API of an object's kind, and keeps what is stored.
func (w *world) stopServing(obj *unstructured.Unstructured) (serve func()) {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: resource.GroupResource().String()}}
	ctx, objects := context.WithoutCancel(w.T.Context()), dynamic.NewForConfigOrDie(w.Config).Resource(resource)
	set := func(served bool) {
		patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/versions/0/served","value":%t}]`, served)
		e2e.Must(w.T, w.Client.Patch(ctx, crd, client.RawPatch(types.JSONPatchType, patch)))
		e2e.Must(w.T, harness.Eventually(ctx, func() error {
			if _, err := objects.List(ctx, metav1.ListOptions{}); (err == nil) != served {
				return errors.Join(err, errors.New("the change of the CRD is not in force"))
			}
			return nil
		}))
	}
	serve = sync.OnceFunc(func() { set(true) })
	w.T.Cleanup(serve)
	set(false)
	return serve
}
