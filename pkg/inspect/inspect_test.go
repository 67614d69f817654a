package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
)

const foreign = "example.com/backup"

var shared = &e2e.Shared{}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

// newInspector wires an inspector to a manager, as a daemon does.
func newInspector(t *testing.T) (*e2e.Env, *inspect.Inspector) {
	t.Helper()
	env := shared.Env(t)
	mgr, err := manager.New(env.Config, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	e2e.Must(t, err)
	inspector, err := inspect.New(inspect.Config{
		Reader:    mgr.GetAPIReader(),
		Discovery: discovery.NewDiscoveryClientForConfigOrDie(mgr.GetConfig()),
		Scheme:    mgr.GetScheme(),
		Chains:    []chain.Chain{{Name: "accounts", For: &corev1.ServiceAccount{}}},
	})
	e2e.Must(t, err)
	return env, inspector
}

func configMap(env *e2e.Env, name string, finalizers ...string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: name, Finalizers: finalizers}}
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestExplainFindsEachCauseMostUrgentFirst(t *testing.T) {
	env, inspector := newInspector(t)
	blocker, pause := configMap(env, "blocker", foreign), chain.PauseAnnotations()[0]
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: env.Namespace, Name: "held", Finalizers: []string{chain.DefaultFinalizer("accounts")},
		Annotations: map[string]string{pause: "true", chain.StatusAnnotation("accounts"): fmt.Sprintf(
			`{"version":1,"phase":"Deleting","hold":{"step":"maps","code":"MapsRemain","blockers":[{"apiVersion":"v1","kind":"ConfigMap","namespace":%q,"name":"blocker"}]}}`, env.Namespace)},
	}}
	env.Create(blocker, account)
	env.Delete(blocker, account)

	// A daemon's workers share one inspector.
	var workers errgroup.Group
	for range 3 {
		workers.Go(func() error {
			explanation, err := inspector.Explain(t.Context(), account)
			var got []string
			for _, c := range explanation.Causes {
				got = append(got, fmt.Sprintf("%s %s %s %v", c.Code, c.Node.Name, c.Node.State, c.PauseAnnotations))
			}
			equal(t, "causes", []string{"Paused held Terminating [" + pause + "]", "Unserved held Terminating []", "ForeignFinalizer blocker Terminating []"}, got)
			return err
		})
	}
	e2e.Must(t, workers.Wait())
}

func TestExplainTellsAnObjectFromANewOneWithItsName(t *testing.T) {
	env, inspector := newInspector(t)
	old := configMap(env, "twice")
	env.Create(old)
	env.Delete(old)
	env.Create(configMap(env, "twice"))

	for want, obj := range map[inspect.State]*corev1.ConfigMap{inspect.StateGone: old, inspect.StateLive: configMap(env, "twice")} {
		explanation, err := inspector.Explain(t.Context(), obj)
		e2e.Must(t, err)
		equal(t, fmt.Sprintf("state for UID %q", obj.UID), want, explanation.Object.State)
	}
}

func TestListHeldSeesLaterPagesAndNewKinds(t *testing.T) {
	env, inspector := newInspector(t)
	held := func() (names []string) {
		list, err := inspector.ListHeld(t.Context())
		e2e.Must(t, err)
		for _, item := range list.Items {
			if item.Namespace == env.Namespace {
				names = append(names, item.Name)
			}
		}
		return names
	}
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := range 500 { // one page
		writers.Go(func() error { return env.Client.Create(t.Context(), configMap(env, fmt.Sprint("filler-", i))) })
	}
	e2e.Must(t, writers.Wait())
	last := configMap(env, "on-page-two", foreign)
	env.Create(last)
	env.Delete(last)
	equal(t, "held objects", []string{"on-page-two"}, held())

	e2e.Must(t, env.InstallCRDs(harness.CRDs("widget")))
	part := widget.NewPart(env.Namespace, "part", "w")
	part.SetFinalizers([]string{foreign})
	env.Create(part)
	env.Delete(part)
	equal(t, "held objects after a CRD was added", []string{"on-page-two", "part"}, held())
}

func TestACancelledCallIsAnErrorAndNoEmptyAnswer(t *testing.T) {
	env, inspector := newInspector(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, explainErr := inspector.Explain(ctx, configMap(env, "any"))
	_, listErr := inspector.ListHeld(ctx)
	if !errors.Is(explainErr, context.Canceled) || !errors.Is(listErr, context.Canceled) {
		t.Errorf("Explain: %v; ListHeld: %v", explainErr, listErr)
	}
}

func TestNewNamesWhatIsMissing(t *testing.T) {
	if _, err := inspect.New(inspect.Config{}); err == nil || !strings.Contains(err.Error(), "Reader") {
		t.Errorf("got %v", err)
	}
}

func TestThePackageNeedsNoCommandLine(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	e2e.Must(t, err)
	for _, banned := range []string{"holdfast/pkg/cli", "spf13/cobra", "k8s.io/cli-runtime"} {
		if strings.Contains(string(imports), banned) {
			t.Errorf("it depends on %s", banned)
		}
	}
}
