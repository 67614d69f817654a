package html_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/browser"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// held creates a terminating Widget with the status that a runner would have left at step "parts".
func (w world) held(name, message string, blockers ...hold.Ref) {
	w.T.Helper()
	status, err := json.Marshal(chain.Status{
		Version: chain.StatusVersion, Phase: chain.PhaseDeleting, Steps: []string{"login", "parts", "disks", "network"},
		Hold: &chain.Hold{Step: "parts", Code: "PartsRemain", Message: message, Since: metav1.NewTime(time.Now().Add(-3 * time.Hour)), Blockers: blockers, BlockerCount: len(blockers)},
	})
	e2e.Must(w.T, err)
	obj := widget.New(w.Namespace, name, w.Release)
	obj.SetFinalizers([]string{chain.DefaultFinalizer("widget")})
	obj.SetAnnotations(map[string]string{chain.StatusAnnotation("widget"): string(status)})
	w.Create(obj)
	w.Delete(obj)
}

func (w world) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name}}
}

func TestExplainLeadsToTheCause(t *testing.T) {
	w := newWorld(t)
	w.stuck(w.configMap("settings"))
	w.Delete(w.secret("login"))
	w.held("w", "Waiting for the parts",
		hold.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: w.Namespace, Name: "settings"},
		hold.Ref{APIVersion: "v1", Kind: "Secret", Namespace: w.Namespace, Name: "login"},
		hold.Ref{Kind: "Volume", Name: "vol-1", Detail: "still attached"})
	tab := w.open("explain", "widget/w")

	tab.Shows("header", "explain Widget "+w.Namespace+"/w", "context ")
	tab.Shows("h1", "is held, and needs a person")
	tab.InView("#verdict")
	tab.InView("#section-0 li h3")
	tab.Shows("#section-0", "Who must act", foreign)
	tab.Shows("#section-0 code", "-n "+w.Namespace)
	tab.Shows("#section-0 dl", "If forced", "cleanup is skipped")
	tab.Shows("#section-0 dd code", "holdfast abandon configmap/settings", "--finalizer "+foreign)
	tab.Shows("#tree", "chain widget parts: PartsRemain for 3h", "waits for Secret "+w.Namespace+"/login", "Volume vol-1")

	tab.Click(".label", "chain widget")
	tab.Shows("#details", "Waiting for the parts", "Steps held parts", "Steps waiting disks, network")
	tab.Press("/", "backup-controller", kb.ArrowDown)
	tab.Shows("#details", "Set by backup-controller", "whether its controller runs")
	tab.Omits("#tree", "vol-1")
	tab.Press(kb.Escape, "/", "attached")
	tab.Shows(selected, "vol-1")
	tab.Click("#section-0 .locate", "")
	tab.Shows(selected, "needs a person")
	readable(tab)
}

func TestExplainSaysWhatFreesAClaim(t *testing.T) {
	w := newWorld(t)
	w.apply(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: db}
spec: {nodeName: a, containers: [{name: db, image: db}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}`)
	w.Delete(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "data"}})
	tab := w.open("explain", "pvc/data")

	tab.Shows("#section-0 dl", "To free it", "If forced")
	tab.Shows("#tree", "finalizer kubernetes.io/pvc-protection waits for Pod "+w.Namespace+"/db")
}

func TestExplainKeepsHostileTextAsText(t *testing.T) {
	w := newWorld(t)
	markup := w.hostile()
	w.held("w", markup+"\u202e\x1b[2J", hold.Ref{Kind: "<b>Disk", Name: markup, Detail: markup})
	tab := w.open("explain", "widget/w")

	tab.Shows("#tree", "<b>Disk "+markup)
	tab.Click(".label", "chain widget")
	tab.Shows("#details", markup+"\ufffd\ufffd[2J")
	if made := tab.Count("img, #tree b"); made > 0 {
		t.Errorf("the text has made %d elements", made)
	}
}

func TestExplainSeveralAndAll(t *testing.T) {
	w := newWorld(t)
	w.stuck(w.configMap("stuck"))
	w.Create(w.configMap("live"))
	w.Delete(w.secret("login"))

	tab := w.open("explain", "configmap/live")
	tab.Shows("#verdict.fine, #verdict.unknown", "live is not held")

	tab = w.open("explain", "configmap/stuck", "configmap/live", "secret/login")
	tab.Shows("h1", "Found 2 held objects")
	tab.Shows("#tree", "/stuck deleting for", "/live not being deleted", "/login")
	tab.Omits("#section-0", "/live")

	page, err := w.html("explain", "configmap/stuck", "configmap/absent", "-n", w.Namespace)
	if err == nil {
		t.Error("a missing object did not fail the command")
	}
	browser.Open(t, page).Shows(".findings.unknown", "absent")

	page, err = w.html("explain", "-A")
	e2e.Must(t, err)
	tab = browser.Open(t, page)
	tab.Shows("h1", "held objects")
	tab.Press("/", w.Namespace)
	tab.Shows("#matches", "1 of 2")
	tab.Shows("#details", foreign, "holdfast explain ")
	readable(tab)

	if _, err := w.html("explain", "-A", "--watch"); err == nil || !strings.Contains(err.Error(), "does not go with --watch") {
		t.Errorf("with --watch: %v", err)
	}
}
