package cli_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

const (
	// chainName is no chain of holdfast's, so the commands know it only from its annotations.
	chainName = "widget"
	foreign   = "example.com/backup"
)

var (
	shared = &e2e.Shared{Options: harness.ClusterOptions{
		CRDs: append(migration.CRDs(), tccp.CRDs(), harness.CRDs("gardener"), harness.CRDs("garden"), harness.CRDs("rancher"),
			harness.CRDs("widget"), "testdata/gadgets.yaml"),
		GarbageCollector: true,
	}}
	update = flag.Bool("update", false, "rewrite the golden files")
)

func TestMain(m *testing.M) { e2e.Main(m, shared) }

type object = unstructured.Unstructured

type world struct{ *e2e.Env }

func newWorld(t *testing.T) world {
	t.Parallel()
	return world{shared.Env(t)}
}

// result is how a command ended.
type result struct {
	t              *testing.T
	stdout, stderr string
	exit           int
}

func (w world) command(args ...string) *exec.Cmd {
	binary, err := harness.Binary()
	e2e.Must(w.T, err)
	return w.Command(w.T.Context(), binary, args...)
}

// running is a command that has not been waited for.
type running struct {
	*exec.Cmd
	wait func() result
}

func (w world) launch(cmd *exec.Cmd) running {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	e2e.Must(w.T, cmd.Start())
	return running{cmd, func() result {
		exit := harness.ExitCode(cmd.Wait())
		w.T.Logf("$ %s\n%s%s", strings.Join(cmd.Args[1:], " "), &stdout, &stderr)
		return result{t: w.T, stdout: stdout.String(), stderr: stderr.String(), exit: exit}
	}}
}

func (w world) finish(cmd *exec.Cmd) result { return w.launch(cmd).wait() }

// start starts a command in the world's namespace.
func (w world) start(args ...string) running {
	return w.launch(w.command(append(args, "-n", w.Namespace)...))
}

// holdfast runs a command in the world's namespace.
func (w world) holdfast(args ...string) result { return w.start(args...).wait() }

// says requires success, and the phrases however they are wrapped.
func (r result) says(phrases ...string) result {
	r.t.Helper()
	return r.check(0, r.stdout, phrases)
}

func (r result) fails(phrases ...string) result {
	r.t.Helper()
	return r.check(1, r.stderr, phrases)
}

// shows is says, whatever the exit code.
func (r result) shows(phrases ...string) result {
	r.t.Helper()
	return r.check(r.exit, r.stdout, phrases)
}

func (r result) check(exit int, output string, phrases []string) result {
	r.t.Helper()
	if r.exit != exit {
		r.t.Fatalf("exit code %d, want %d", r.exit, exit)
	}
	for _, phrase := range phrases {
		if !strings.Contains(unwrap(output), phrase) {
			r.t.Errorf("the output lacks %q", phrase)
		}
	}
	return r
}

func (r result) omits(phrases ...string) result {
	r.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(unwrap(r.stdout+r.stderr), phrase) {
			r.t.Errorf("the output has %q", phrase)
		}
	}
	return r
}

func (r result) fitsOneScreen() result {
	r.t.Helper()
	lines := strings.Split(r.stdout, "\n")
	if len(lines) > 40 {
		r.t.Errorf("the output has %d lines", len(lines))
	}
	for _, line := range lines {
		if len([]rune(line)) > 80 {
			r.t.Errorf("wider than 80 columns: %s", line)
		}
	}
	return r
}

func unwrap(output string) string {
	return strings.Join(strings.Fields(strings.NewReplacer("\\\n", "", "│", "").Replace(output)), " ")
}

var varying = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`)

// golden compares JSON, apart from what differs between runs.
func (w world) golden(name string, r result) {
	w.T.Helper()
	got := strings.NewReplacer(w.Namespace, "NAMESPACE", w.Release, "RELEASE").Replace(varying.ReplaceAllString(r.says().stdout, "TIME"))
	path := filepath.Join("testdata", name)
	if *update {
		e2e.Must(w.T, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	e2e.Must(w.T, err)
	equal(w.T, name, string(want), got)
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// lease stands in for a running deployment that never acts, and returns its claim.
func (w world) lease(release, chains, shard string) string {
	return w.leaseOf(release, chains, shard, "someone")
}

// olderLease is what version 0.1.0 makes of a Lease after a rollback.
func (w world) olderLease(release, chains string) { w.leaseOf(release, chains, "", "its predecessor") }

func (w world) leaseOf(release, chains, shard, checksOwnership string) string {
	l := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, GenerateName: "lease-", Labels: map[string]string{lease.Label: release},
			Annotations: map[string]string{"holdfast.dev/chains": chains, "holdfast.dev/selector": shard, "holdfast.dev/checks-ownership": checksOwnership},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new("someone"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())},
	}
	w.Create(l)
	return l.Namespace + "/" + l.Name
}

func (w world) annotate(obj client.Object, key, value string) {
	w.T.Helper()
	patch, err := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": {key: value}}})
	e2e.Must(w.T, err)
	w.Patch(obj, "%s", patch)
}

// held is a terminating Widget with the status that a runner would have left at step "parts".
func (w world) held(name string, h chain.Hold) *object {
	w.T.Helper()
	obj := widget.New(w.Namespace, name, w.Release)
	obj.SetFinalizers([]string{chain.DefaultFinalizer(chainName)})
	w.Create(obj)
	w.Delete(obj)
	h.Step, h.Since = "parts", metav1.NewTime(time.Now().Add(-3*time.Hour))
	w.setStatus(obj, chainName, chain.Status{Phase: chain.PhaseDeleting, Hold: &h, Steps: []string{"login", "parts", "disks", "network"}})
	return obj
}

func (w world) setStatus(obj *object, name string, status chain.Status) {
	w.T.Helper()
	status.Version = chain.StatusVersion
	encoded, err := json.Marshal(status)
	e2e.Must(w.T, err)
	w.annotate(obj, chain.StatusAnnotation(name), string(encoded))
}

func waitingFor(blockers ...hold.Ref) chain.Hold {
	return chain.Hold{Code: "PartsRemain", Message: "Waiting for the parts", Blockers: blockers, BlockerCount: len(blockers)}
}

func (w world) ref(kind, name string) hold.Ref {
	return hold.Ref{APIVersion: widget.GroupVersion.String(), Kind: kind, Namespace: w.Namespace, Name: name}
}

// guarded creates an object with another controller's finalizer.
func (w world) guarded(obj client.Object) client.Object {
	w.T.Helper()
	obj.SetFinalizers([]string{foreign})
	e2e.Must(w.T, w.Client.Create(w.T.Context(), obj, client.FieldOwner("backup-controller")))
	return obj
}

// stuckPart is terminating, and held by another controller.
func (w world) stuckPart(name string) client.Object {
	w.T.Helper()
	part := w.guarded(widget.NewPart(w.Namespace, name, "w"))
	w.Delete(part)
	return part
}

func (w world) removeFinalizers(obj client.Object) { w.Patch(obj, `{"metadata":{"finalizers":null}}`) }

// user returns the flag for an account with only these rights, in the world's namespace.
func (w world) user(rules ...rbacv1.PolicyRule) string {
	w.T.Helper()
	meta := metav1.ObjectMeta{Namespace: w.Namespace, Name: "tenant"}
	w.Create(&corev1.ServiceAccount{ObjectMeta: meta}, &rbacv1.Role{ObjectMeta: meta, Rules: rules}, &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: meta.Namespace, Name: meta.Name}},
	})
	path, _, err := w.KubeconfigFor(w.T.Context(), meta.Namespace, meta.Name)
	e2e.Must(w.T, err)
	w.Eventually(func() error {
		_, err := w.Run(w.T.Context(), "kubectl", "auth", "can-i", "get", rules[0].Resources[0], "-n", w.Namespace, "--kubeconfig", path)
		return err
	})
	return "--kubeconfig=" + path
}

func onWidgets(verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{widget.GroupVersion.Group}, Resources: []string{"widgets"}, Verbs: verbs}
}
