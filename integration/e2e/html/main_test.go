package html_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/browser"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

const (
	selected = `[role=treeitem][aria-selected=true]`
	foreign  = "example.com/backup"
	password = "correct-horse-battery"
)

var shared = &e2e.Shared{
	Options:    harness.ClusterOptions{CRDs: []string{harness.CRDs("widget"), tccp.CRDs(), harness.CRDs("capi")}},
	BeforeStop: func() error { browser.Stop(); return nil },
}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

// world is not parallel, because -A sees the whole cluster, and tabs would compete for the processor.
type world struct{ *e2e.Env }

func newWorld(t *testing.T) world { return world{shared.Env(t)} }

// html runs a command with -o html. No page may have the password of a Secret.
func (w world) html(args ...string) (string, error) {
	w.T.Helper()
	out, err := w.Run(w.T.Context(), "holdfast", append(args, "-o", "html")...)
	for _, secret := range []string{password, base64.StdEncoding.EncodeToString([]byte(password))} {
		if strings.Contains(out.Stdout, secret) {
			w.T.Errorf("the page of %q has a Secret's data", args)
		}
	}
	return out.Stdout, err
}

// open shows the page of a command that succeeds in the world's namespace.
func (w world) open(args ...string) *browser.Tab {
	w.T.Helper()
	page, err := w.html(append(args, "-n", w.Namespace)...)
	e2e.Must(w.T, err)
	return browser.Open(w.T, page)
}

// apply uses kubectl, which copies each manifest into an annotation.
func (w world) apply(manifests string) {
	w.T.Helper()
	path := filepath.Join(w.T.TempDir(), "manifests.yaml")
	e2e.Must(w.T, os.WriteFile(path, []byte(manifests), 0o600))
	_, err := w.Run(w.T.Context(), "kubectl", "apply", "-f", path, "-n", w.Namespace)
	e2e.Must(w.T, err)
}

// secret creates one with another controller's finalizer, and with the password in its data and in an annotation.
func (w world) secret(name string) *corev1.Secret {
	w.T.Helper()
	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: ` + name + `}, stringData: {password: ` + password + `}}`)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name}}
	if w.Get(secret); !strings.Contains(secret.Annotations[corev1.LastAppliedConfigAnnotation], password) {
		w.T.Fatal("kubectl did not copy the password into the annotation")
	}
	secret.Finalizers = []string{foreign}
	e2e.Must(w.T, w.Client.Update(w.T.Context(), secret, client.FieldOwner("backup-controller")))
	return secret
}

// stuck creates an object with another controller's finalizer, and deletes it.
func (w world) stuck(obj client.Object) {
	w.T.Helper()
	obj.SetFinalizers([]string{foreign})
	e2e.Must(w.T, w.Client.Create(w.T.Context(), obj, client.FieldOwner("backup-controller")))
	w.Delete(obj)
}

// hostile is markup that would call a server of the test's own, and then fail the test.
func (w world) hostile() string {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	w.T.Cleanup(func() {
		if server.Close(); requests.Load() > 0 {
			w.T.Errorf("the page sent %d requests", requests.Load())
		}
	})
	return `</script><img src=` + server.URL + ` onerror=console.log(1)>`
}

func readable(tab *browser.Tab) {
	for _, scheme := range []string{"dark", "light"} {
		tab.Prefer(scheme)
		tab.Readable()
	}
	tab.Resize(360, 740)
	tab.Readable()
}
