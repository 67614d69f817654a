package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-operator/holdfast/integration/e2e"
)

func TestSeveralSecretsAreExplainedFromMetadataAndOneSearch(t *testing.T) {
	w := newWorld(t)
	for i := range 5 {
		w.Delete(w.guarded(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: fmt.Sprint("s", i)}, StringData: map[string]string{"k": "hunter2"}}))
	}
	upstream, err := url.Parse(w.Config.Host)
	e2e.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport, err = rest.TransportFor(w.Config)
	e2e.Must(t, err)
	var mutex sync.Mutex
	var searches int
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/secrets") && !strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata") {
			t.Errorf("%s %s asks for more than metadata", r.Method, r.URL)
		}
		if strings.HasSuffix(r.URL.Path, w.Namespace+"/configmaps") {
			mutex.Lock()
			searches++
			mutex.Unlock()
		}
		proxy.ServeHTTP(rw, r)
	}))
	defer server.Close()

	through := " -n NS -o json --insecure-skip-tls-verify --server " + server.URL
	equal(t, "by kind", "Secret/s0 Secret/s1 Secret/s2 Secret/s3 Secret/s4", w.explain("secrets"+through).says().omits("hunter2").explained())
	mutex.Lock()
	equal(t, "searches of the namespace", 1, searches)
	mutex.Unlock()
	equal(t, "by manifest", "Secret/s0", w.explain("-f -"+through, manifestOf("v1", "Secret", "name: s0")).says().explained())
}
