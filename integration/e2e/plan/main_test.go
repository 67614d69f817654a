// Package plan_test compares what plan says with what Kubernetes' own controllers then do.
package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const foreign = "example.com/backup"

// No operator is installed, not even its CRDs.
var shared = &e2e.Shared{Options: harness.ClusterOptions{
	WithoutOwnCRDs: true, CRDs: []string{"testdata/snapshots.yaml"}, GarbageCollector: true, Controllers: harness.VolumeControllers,
}}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

type world struct{ *e2e.Env }

func newWorld(t *testing.T) world {
	t.Parallel()
	e2e.Program(t, "kube-controller-manager")
	return world{shared.Env(t)}
}

// document is plan's JSON, as a user's program would declare it.
type document struct {
	Verdict                                    struct{ DataLoss, Blocked, Unknown bool }
	Losses, Blockers, Unknowns, Effects, Keeps findings
	Missing                                    []hold.Ref
	Objects                                    []planned
}

type planned struct {
	hold.Ref
	Way     string
	Through *hold.Ref
	Perhaps bool
}

type findings []struct {
	Code, Message string
	Objects       []hold.Ref
	Kinds         []string
	Unconfirmed   bool
}

// brief gives "Code name", with a question mark if it is unconfirmed.
func (list findings) brief() (lines []string) {
	for _, f := range list {
		line := f.Code
		for _, ref := range f.Objects {
			line += " " + ref.Name
		}
		if f.Unconfirmed {
			line += "?"
		}
		lines = append(lines, line)
	}
	return lines
}

func (d document) names() (names []string) {
	for _, o := range d.Objects {
		names = append(names, o.Name)
	}
	return names
}

// run requires an exit status of plan, and returns what it printed.
func (w world) run(exit int, args ...string) string {
	w.T.Helper()
	output, err := w.Run(w.T.Context(), "holdfast", append([]string{"plan"}, args...)...)
	w.T.Logf("$ plan %s\n%s%s", strings.Join(args, " "), output.Stdout, output.Stderr)
	if got := harness.ExitCode(err); got != exit {
		w.T.Fatalf("exit status %d, want %d", got, exit)
	}
	return output.Stdout
}

func (w world) plan(args ...string) (d document) {
	w.T.Helper()
	e2e.Must(w.T, json.Unmarshal([]byte(w.run(0, append(args, "-o", "json")...)), &d))
	return d
}

func (w world) equal(what string, got []string, want ...string) {
	w.T.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// says requires the phrases in this order, however they are wrapped.
func (w world) says(text string, phrases ...string) {
	w.T.Helper()
	rest := strings.Join(strings.Fields(strings.ReplaceAll(text, "│", "")), " ")
	for _, phrase := range phrases {
		_, after, found := strings.Cut(rest, phrase)
		if !found {
			w.T.Fatalf("want %q in: %s", phrase, rest)
		}
		rest = after
	}
}

func (w world) meta(name string, owners ...client.Object) metav1.ObjectMeta {
	w.T.Helper()
	meta := metav1.ObjectMeta{Namespace: w.Namespace, Name: name}
	for _, owner := range owners {
		meta.OwnerReferences = append(meta.OwnerReferences, w.reference(owner))
	}
	return meta
}

func (w world) reference(owner client.Object) metav1.OwnerReference {
	gvk, err := w.Client.GroupVersionKindFor(owner)
	e2e.Must(w.T, err)
	return metav1.OwnerReference{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Name: owner.GetName(), UID: owner.GetUID()}
}

func (w world) configMap(name string, owners ...client.Object) *corev1.ConfigMap {
	w.T.Helper()
	obj := &corev1.ConfigMap{ObjectMeta: w.meta(name, owners...)}
	w.Create(obj)
	return obj
}

func (w world) namespace() *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}
	w.Get(namespace)
	return namespace
}

// reader returns the flag for a user who may get and list these resources everywhere, and nothing else.
func (w world) reader(resources ...string) string {
	w.T.Helper()
	meta := metav1.ObjectMeta{Name: fmt.Sprint(w.Namespace, "-", len(resources), resources[0])}
	meta.Name = strings.ReplaceAll(meta.Name, "*", "all")
	w.Create(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: resources, Verbs: []string{"get", "list"}}}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: meta.Name}}})
	w.Eventually(func() error {
		_, err := w.Run(w.T.Context(), "kubectl", "auth", "can-i", "list", resources[0], "--as", meta.Name)
		return err
	})
	return "--as=" + meta.Name
}
