package daemon_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/pkg/project"
)

func TestTheDaemonServesItsRoutesLogsJSONAndStopsCleanly(t *testing.T) {
	w := newWorld(t)
	d := w.Daemon(w.options(map[string]any{"log-level": "info"}))
	object := w.build()
	w.remove()
	w.Gone(object)

	equal(t, "/healthz", reply{http.StatusOK, "ok\n"}, get(t, d, "/healthz"))
	equal(t, "/readyz", reply{http.StatusOK, "ok\n"}, get(t, d, "/readyz"))
	contains(t, get(t, d, "/metrics").Body, `holdfast_chain_ready{chain="tccp"} 1`)
	equal(t, "another route", http.StatusNotFound, get(t, d, "/debug/pprof/").Status)
	var build map[string]string
	e2e.Must(t, json.Unmarshal([]byte(get(t, d, "/version").Body), &build))
	delete(build, "commit") // only a build from a clone has one
	equal(t, "/version", map[string]string{
		"name": "holdfast", "version": project.Version, "goVersion": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH,
	}, build)

	equal(t, "still running", true, d.Running())
	e2e.Must(t, d.Stop())
	logged := messages(t, d.Logs())
	contains(t, strings.Join(logged["info"], "\n"), "started", "stopped")
	delete(logged, "info")
	equal(t, "lines of other levels", nil, logged)

	held := &coordinationv1.Lease{}
	held.Namespace, held.Name, _ = strings.Cut(d.Claim, "/")
	w.Get(held)
	equal(t, "the Lease's holder", "", ptr.Deref(held.Spec.HolderIdentity, ""))
}

// secretListing is a list or a watch of Secrets.
type secretListing struct {
	Selector     string
	MetadataOnly bool
}

func TestOnlyTheMetadataOfProtectedSecretsIsListed(t *testing.T) {
	w := newWorld(t)
	var mu sync.Mutex
	seen := map[secretListing]bool{}
	options := w.options(nil)
	options.Chains = append(options.Chains, "gardenlet")
	options.Kubeconfig = w.throughProxy(func(r *http.Request) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/secrets") {
			preferred, _, _ := strings.Cut(r.Header.Get("Accept"), ",")
			mu.Lock()
			defer mu.Unlock()
			seen[secretListing{r.URL.Query().Get("labelSelector"), strings.Contains(preferred, "as=PartialObjectMetadata")}] = true
		}
	})
	d := w.Daemon(options)

	object, secret := w.build(), w.cluster.Secret()
	w.Plan(object)
	w.Delete(secret)
	w.Held(secret, "credential", "SecretInUse")
	w.Ready(object, tccp.Chain)
	w.remove()
	w.Gone(object, secret)
	e2e.Must(t, d.Stop())

	mu.Lock()
	defer mu.Unlock()
	equal(t, "listings", map[secretListing]bool{{"holdfast.dev/protected=true", true}: true}, seen)
}

// throughProxy returns a kubeconfig whose requests are observed. It is an
// administrator's, so that no missing permission hides what the daemon would do.
func (w *world) throughProxy(observe func(*http.Request)) string {
	w.T.Helper()
	target, err := url.Parse(w.Config.Host)
	e2e.Must(w.T, err)
	transport, err := rest.TransportFor(w.Config)
	e2e.Must(w.T, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: transport,
		ErrorHandler: func(reply http.ResponseWriter, _ *http.Request, err error) {
			http.Error(reply, err.Error(), http.StatusBadGateway)
		},
		Rewrite: func(r *httputil.ProxyRequest) {
			observe(r.In)
			r.SetURL(target)
		},
	})
	w.T.Cleanup(proxy.Close)

	path := filepath.Join(w.T.TempDir(), "kubeconfig")
	e2e.Must(w.T, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: proxy.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	}, path))
	return path
}
