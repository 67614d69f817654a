package gardenlet_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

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
	e.T.Cleanup(server.Close)
	return fmt.Sprintf(kubeconfigFormat, server.URL, "", "")
}

func TestClusters(t *testing.T) {
	registry := newRegistry(t)
	s := newSuite(t, map[string]any{"gardenlet-plain-http-registries": []string{registry.host}, "gardenlet-request-timeout": harness.Patience.String()})

	s.run("a cluster that is down, refuses us or is another one is never taken for empty", func(w *world) {
		w.install()
		before := w.versions()
		w.setKubeconfig("garden", brokenKubeconfig(w.T, 0))
		w.held("ClusterUnreachable")
		w.Delete(w.in)
		working := map[string]string{"garden": w.kubeconfigOf(w.Env), "seed": w.kubeconfigOf(w.seed)}
		for _, pair := range [][2]string{{"garden", "seed"}, {"seed", "garden"}} {
			broken, other := pair[0], pair[1]
			for i, c := range []struct{ code, kubeconfig string }{
				{"ClusterChanged", working[other]},
				{"ClusterUnreachable", brokenKubeconfig(w.T, http.StatusNotFound)},
				{"ClusterAccessDenied", brokenKubeconfig(w.T, http.StatusUnauthorized)},
			} {
				w.setKubeconfig(broken, c.kubeconfig)
				if i == 0 {
					w.setKubeconfig(other, working[other])
				}
				w.heldBy(c.code, ": Secret "+w.Namespace+"/"+broken)
			}
		}
		w.equal("objects", before, w.versions())
		w.setKubeconfig("seed", working["seed"])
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
		release := sync.OnceFunc(func() { close(resume) })
		defer release()
		interrupt := sync.OnceFunc(func() { close(stored); <-resume })
		w.setKubeconfig("seed", proxyTo(w.seed, func(response *http.Response) {
			if response.Request.Method == http.MethodPost && len(w.revisions()) > 0 {
				interrupt()
			}
		}))
		w.Create(w.in)
		select {
		case <-stored:
		case <-time.After(harness.Patience):
			w.T.Fatal("Helm stored no release")
		}

		// The daemon sees changes in order, so once it serves a later object it knows of the pause.
		w.Patch(w.in, `{"metadata":{"annotations":{%q:"true"}}}`, chain.PauseAnnotations[0])
		later := w.names.Installation()
		later.Name, later.Spec.GardenKubeconfig.Name = "later-"+later.Name, "missing"
		w.Create(later)
		w.Held(later, chainName, "SecretMissing")
		w.Delete(later)
		before := w.versions()
		release()
		w.Eventually(func() error {
			if !strings.Contains(s.daemon.Logs(), `"code":"Paused"`) {
				return errors.New("the interrupted pass has not ended")
			}
			return nil
		})
		w.equal("objects", before, w.versions())
		w.equal("revisions", []string{"pending-install"}, w.revisions())

		w.Patch(w.in, `{"metadata":{"annotations":{%q:null}}}`, chain.PauseAnnotations[0])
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
}
