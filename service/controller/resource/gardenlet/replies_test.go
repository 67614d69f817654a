package gardenlet_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/helmrelease"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
)

// foreignReplies are what a proxy may send in a server's place.
var foreignReplies = map[string]http.HandlerFunc{
	"a web page":      replyWith("text/html", "<html>Sign in</html>"),
	"no body":         replyWith("application/json", ""),
	"an empty object": replyWith("application/json", "{}"),
	"a proxy's 404":   http.NotFound,
}

func replyWith(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write([]byte(body)) // fails only if the client has left
	}
}

// intercept has a proxy answer the requests with a method and the end of a path, until it is stopped.
func (c *fakeCluster) intercept(method, path string, answer http.HandlerFunc) (stop func()) {
	c.proxy.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		matches := r.Method == method && strings.HasSuffix(r.URL.Path, path)
		if matches {
			answer(w, r)
		}
		return matches
	}))
	return func() { c.proxy.Store(nil) }
}

func TestAReplyThatIsNotTheAPIsHoldsATeardown(t *testing.T) {
	const revision = "/secrets/sh.helm.release.v1.gardenlet.v1"
	for title, answer := range foreignReplies {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, wholeChain).installed()
			// In the order in which a teardown sends them.
			for _, request := range []struct {
				cluster            *fakeCluster
				method, path, step string
			}{
				{w.garden, "GET", "/namespaces/kube-system", "garden"},
				{w.garden, "GET", "/configmaps/holdfast-seed-eu", "garden"},
				{w.seed, "GET", "/secrets", "seedcluster"},
				{w.garden, "GET", "/shoots", "users"},
				{w.garden, "DELETE", "/seeds/eu", "seed"},
				{w.seed, "PATCH", "/deployments/gardenlet", "pods"},
				{w.seed, "GET", "/pods", "pods"},
				{w.seed, "GET", revision, "release"}, // Helm's own client
				{w.seed, "DELETE", revision, "release"},
				{w.garden, "GET", "/secrets/backup", "secrets"},
			} {
				stop := request.cluster.intercept(request.method, request.path, answer)
				w.passUntil(func(code string) bool { return code != "SeedDeleting" && code != "GardenletStopping" })
				if w.equal("code after "+request.method+" "+request.path, "ClusterUnreachable", w.last.Code); t.Failed() {
					return
				}
				w.equal("step", request.step, w.last.Hold.Step)
				w.equal("the message names the cause", true, strings.Contains(w.last.Hold.Message, "is not a Kubernetes API server's"))
				stop()
			}
			w.removesEverything()
		})
	}
}

func TestDiscoveryThatIsNotTheAPIsDoesNotMakeAKindUnserved(t *testing.T) {
	for title, answer := range foreignReplies {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, wholeChain).installed()
			w.runner, w.record = nil, w.last.Record // new clients, which have discovered nothing yet
			w.seed.intercept("GET", "/apis/apps/v1", answer)
			w.passUntil(func(code string) bool { return code != "SeedDeleting" })
			w.equal("code", "ClusterUnreachable", w.last.Code)
		})
	}
}

func TestAReplyThatIsNotARegistrysIsNoChart(t *testing.T) {
	cases := behaviours{}
	for title, answer := range foreignReplies {
		registry := httptest.NewServer(answer)
		t.Cleanup(registry.Close)
		host := registry.Listener.Addr().String()
		for _, version := range []string{":1.0.0", "@sha256:" + strings.Repeat("0", 64)} {
			cases[title+" for "+version[:6]] = behaviour{want: waits("ChartUnavailable"), given: func(w *world) {
				w.in.Spec.Chart = v1alpha1.ChartSource{OCI: "oci://" + host + "/gardenlet" + version}
				w.step = helmrelease.New(helm.Charts{PlainHTTPRegistries: []string{host}})
			}}
		}
	}
	testCreate(t, helmStep, cases)
}
