package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// tab gives the arguments of __complete for a line, whose last word is the one being typed.
// The timeout is for a loaded machine.
func (w world) tab(line string) []string {
	words := strings.Split(strings.ReplaceAll(line, "NS", w.Namespace), " ")
	return append([]string{"__complete", words[0], "--kubeconfig", w.Kubeconfig, "--request-timeout=2m", "-n", w.Namespace}, words[1:]...)
}

// offers gives the words and then cobra's directive: 4 is "no files", and 6 also "no space".
func (r result) offers() string { return strings.Join(strings.Fields(r.says().stdout), " ") }

func TestCompletionOffersWhatACommandTakes(t *testing.T) {
	w := newWorld(t)
	w.held("held", waitingFor())
	w.guarded(w.configMap("one"))
	w.Create(w.configMap("other"), w.gadget("near", "only"))
	for _, name := range []string{"plain", "p\x1b[2J", "p\n:0", "p$(id)", "p\u202e"} {
		w.Create(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name}})
	}
	w.Patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}, `{"metadata":{"finalizers":[%q]}}`, foreign)

	for line, want := range map[string]string{
		"explain widg":                     "widgets.test.holdfast.dev :4",
		"explain cm,configm":               "cm,configmaps :4",
		"explain tokenrev":                 ":4",
		"plan cm/":                         "cm/one cm/other :4",
		"explain ConfigMap one o":          "other :4",
		"explain cm/one configm":           "configmaps/ :6",
		"explain gdg/on":                   "gdg/only :4",
		"explain roles p":                  "plain :4",
		"explain gizmo/":                   ":4",
		"explain cm -A ":                   ":4",
		"explain cm/one -o y":              "yaml :4",
		"plan cm/one -o ":                  "html json yaml :4",
		"explain -f ":                      "yaml yml json :8",
		"explain -n NS":                    w.Namespace + " :4",
		"explain --context ":               "envtest :4",
		"explain --as nobody cm/":          ":4",
		"adopt cm ":                        "one other :4",
		"detach cm one ":                   ":4",
		"approve cm/one --for ":            "change deletion :4",
		"abandon widget/held --step ":      "disks login network parts :4",
		"abandon widget/held --finalizer ": ":4",
		"abandon cm one --finalizer ":      foreign + " :4",
		"abandon ns/NS --finalizer ":       foreign + " kubernetes :4",
		"abandon cm/typo --step ":          ":4",
		"handover cm":                      ":4",
	} {
		equal(t, line, want, w.inProcess("", w.tab(line)...).offers())
	}
	equal(t, "the binary", "cm/one cm/other :4", w.finish(w.command(w.tab("explain cm/o")...)).offers())
}

func TestKubectlCompletesThePlugin(t *testing.T) {
	w := newWorld(t)
	w.Create(w.configMap("one"))
	binary, err := harness.Binary()
	e2e.Must(t, err)
	bin := t.TempDir()
	for _, name := range []string{"kubectl-holdfast", "kubectl_complete-holdfast"} {
		e2e.Must(t, os.Symlink(binary, filepath.Join(bin, name)))
	}
	kubectl := func(args ...string) result {
		cmd := w.Command(t.Context(), e2e.Program(t, "kubectl"), append([]string{"__complete", "holdfast"}, args...)...)
		cmd.Env = append(cmd.Env, "PATH="+bin)
		return w.finish(cmd)
	}
	kubectl("").says("explain", "abandon").omits("daemon")
	equal(t, "names", "cm/one :4", kubectl(w.tab("explain cm/o")[1:]...).offers())
}

func TestCompletionGivesUpSilentlyOnAServerThatHangs(t *testing.T) {
	w := newWorld(t)
	release := make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer server.Close()
	defer close(release)

	start := time.Now()
	r := execute(t.Context(), "", "__complete", "explain", "--kubeconfig", w.Kubeconfig, "--server", server.URL, "--insecure-skip-tls-verify", "cm/")
	r.t = t
	equal(t, "offers", ":4", r.omits("Error").offers())
	if took := time.Since(start); took >= 30*time.Second {
		t.Errorf("it took %s, as long as an ordinary request may", took)
	}
}
