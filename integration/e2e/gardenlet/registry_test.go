package gardenlet_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/e2e"
)

// registry serves the pull side of the OCI distribution API, for one repository.
type registry struct {
	host string
	// pulls counts downloads of a chart's archive.
	pulls atomic.Int32
	files sync.Map
	// password, if set, is the one for which user robot gets a bearer token.
	password atomic.Pointer[string]
}

type file struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int    `json:"size"`
	content   []byte
}

const chartMediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

func newRegistry(t *testing.T) *registry {
	r := &registry{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.challenges(w, request) {
			return
		}
		stored, ok := r.files.Load(strings.TrimPrefix(request.URL.Path, "/v2/charts/gardenlet/"))
		if !ok {
			http.NotFound(w, request)
			return
		}
		f := stored.(file)
		if f.MediaType == chartMediaType && request.Method == http.MethodGet {
			r.pulls.Add(1)
		}
		w.Header().Set("Content-Type", f.MediaType)
		w.Header().Set("Docker-Content-Digest", f.Digest)
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(f.content))
	}))
	t.Cleanup(server.Close)
	r.host = server.Listener.Addr().String()
	return r
}

// challenges plays the distribution API's token authentication, and reports whether it has answered.
func (r *registry) challenges(w http.ResponseWriter, request *http.Request) bool {
	const token = "dummy-token"
	want := r.password.Load()
	if want == nil || request.Header.Get("Authorization") == "Bearer "+token {
		return false
	}
	if user, password, _ := request.BasicAuth(); request.URL.Path == "/token" && user == "robot" && password == *want {
		_ = json.NewEncoder(w).Encode(map[string]string{"token": token}) // a failure shows in the pull
		return true
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+request.Host+`/token",service="registry",scope="repository:charts/gardenlet:pull"`)
	w.WriteHeader(http.StatusUnauthorized)
	return true
}

func (r *registry) store(folder, mediaType string, content []byte) file {
	f := file{mediaType, fmt.Sprintf("sha256:%x", sha256.Sum256(content)), len(content), content}
	r.files.Store(folder+"/"+f.Digest, f)
	return f
}

// publish returns the manifest's digest.
func (r *registry) publish(t *testing.T, chartDir, tag string) string {
	dir := t.TempDir()
	_, err := management.Env(t).Run(t.Context(), "helm", "package", chartDir, "--version", tag, "--destination", dir)
	e2e.Must(t, err)
	archive, err := os.ReadFile(filepath.Join(dir, "gardenlet-"+tag+".tgz"))
	e2e.Must(t, err)
	encoded, err := json.Marshal(map[string]any{
		"schemaVersion": 2,
		"config":        r.store("blobs", "application/vnd.cncf.helm.config.v1+json", fmt.Appendf(nil, `{"name":"gardenlet","version":%q}`, tag)),
		"layers":        []file{r.store("blobs", chartMediaType, archive)},
	})
	e2e.Must(t, err)
	manifest := r.store("manifests", "application/vnd.oci.image.manifest.v1+json", encoded)
	r.files.Store("manifests/"+tag, manifest)
	return manifest.Digest
}
