package gardenlet_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const chainName = "gardenlet"

var (
	// One API server is both the management cluster and the garden.
	management                     = &e2e.Shared{Options: harness.ClusterOptions{CRDs: []string{harness.CRDs("garden")}}}
	seedCluster, secondSeedCluster = &e2e.Shared{Options: plain}, &e2e.Shared{Options: plain}
	plain                          = harness.ClusterOptions{WithoutOwnCRDs: true}
)

func TestMain(m *testing.M) {
	if harness.Upstream() != "" {
		crds, err := gardenersCRDs()
		if err != nil {
			log.Fatal(err)
		}
		management.Options.CRDs = crds
	}
	e2e.Main(m, management, seedCluster, secondSeedCluster)
}

// suite is a daemon for cases that run one after another, as they share the seed cluster's fixed names.
type suite struct {
	t        *testing.T
	release  string
	daemon   *harness.Daemon
	chartDir string
	// dockerConfig is the folder in which the daemon looks for registry logins.
	dockerConfig string
}

func newSuite(t *testing.T, settings map[string]any) *suite {
	e := management.Env(t)
	s := &suite{t: t, release: e.Release, chartDir: t.TempDir(), dockerConfig: t.TempDir()}
	e2e.Must(t, fixture.WriteCharts(s.chartDir))
	all := map[string]any{"gardenlet-chart-dir": s.chartDir}
	maps.Copy(all, settings)
	home := t.TempDir()
	t.Cleanup(func() {
		if files, err := os.ReadDir(home); len(files) > 0 || err != nil {
			t.Errorf("the pod's file system is read-only, but the daemon wrote %v (error: %v)", files, err)
		}
	})
	s.daemon = e.Daemon(harness.DaemonOptions{Chains: []string{chainName}, Settings: all, Env: []string{"HOME=" + home, "TMPDIR=" + home, "DOCKER_CONFIG=" + s.dockerConfig}})
	return s
}

func (s *suite) run(name string, test func(*world)) {
	s.t.Run(name, func(t *testing.T) { test(s.newWorld(t, seedCluster, false)) })
}

// world's Env is the management cluster and the garden.
type world struct {
	*e2e.Env
	suite   *suite
	seed    *e2e.Env
	names   fixture.World
	in      *v1alpha1.GardenletInstallation
	standIn *fixture.StandIn
}

func (s *suite) newWorld(t *testing.T, cluster *e2e.Shared, legacy bool) *world {
	w := &world{Env: management.Env(t), suite: s, seed: cluster.Env(t)}
	w.names = fixture.World{Management: w.Cluster, Garden: w.Cluster, SeedCluster: w.seed.Cluster, Name: w.Namespace, Release: s.release, Legacy: legacy}
	gardenKubeconfig, err := w.names.GardenKubeconfig(t.Context())
	e2e.Must(t, err)
	e2e.Must(t, w.names.Prepare(t.Context(), gardenKubeconfig, []byte(w.kubeconfigOf(w.seed))))
	w.in, w.standIn = w.names.Installation(), w.names.Start()
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		if t.Failed() {
			t.Logf("the stand-in's history: %q; its last error: %v", w.standIn.History(), w.standIn.Err())
		}
		w.standIn.Stop()
		// Without its label, the daemon lets go of an installation that the case left.
		e2e.Must(t, client.IgnoreNotFound(w.Merge(ctx, w.in, `{"metadata":{"labels":null}}`)))
		e2e.Must(t, harness.Eventually(ctx, func() error {
			if w.Refresh(ctx, w.in) == nil && w.in.Annotations[chain.OwnerAnnotation(chainName)] != "" {
				return errors.New("the daemon still claims the installation")
			}
			return nil
		}))
		e2e.Must(t, w.names.Sweep(ctx))
	})
	return w
}

func (w *world) kubeconfigOf(e *e2e.Env) string {
	content, err := os.ReadFile(e.Kubeconfig)
	e2e.Must(w.T, err)
	return string(content)
}

// setKubeconfig also asks for a pass, as the chain does not watch Secrets.
func (w *world) setKubeconfig(secret, content string) {
	w.Patch(fixture.Secret(w.Namespace, secret, "", ""), `{"stringData":{"kubeconfig":%q}}`, content)
	if w.in.UID != "" {
		w.nudge()
	}
}

func (w *world) nudge() {
	w.Patch(w.in, `{"metadata":{"annotations":{"nudge":%q}}}`, time.Now().Format(time.RFC3339Nano))
}

func (w *world) install() {
	w.T.Helper()
	w.Create(w.in)
	w.awaitReady()
	// The pass that ends the bootstrap can write its Secrets once more, and the next removes them.
	token, kubeconfig := w.token(), fixture.Secret("garden", "gardenlet-kubeconfig-bootstrap", "", "")
	if w.Refresh(w.T.Context(), token) == nil || w.seed.Refresh(w.T.Context(), kubeconfig) == nil {
		w.nudge()
		w.Gone(token)
		w.seed.Gone(kubeconfig)
	}
}

// awaitReady waits for the condition to be true of the current spec.
func (w *world) awaitReady() {
	w.T.Helper()
	w.Eventually(func() error {
		w.Get(w.in)
		if w.in.Status.ObservedGeneration != w.in.Generation || !meta.IsStatusConditionTrue(w.in.Status.Conditions, v1alpha1.ConditionReady) {
			return fmt.Errorf("want generation %d ready; the status is %+v", w.in.Generation, w.in.Status)
		}
		return nil
	})
	w.Ready(w.in, chainName)
}

// awaitNotReady waits for the condition to be false of the current spec.
func (w *world) awaitNotReady(reason string) {
	w.T.Helper()
	w.Eventually(func() error {
		w.Get(w.in)
		ready := meta.FindStatusCondition(w.in.Status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || ready.ObservedGeneration != w.in.Generation || ready.Status != metav1.ConditionFalse || ready.Reason != reason {
			return fmt.Errorf("want generation %d not ready with %s; the condition is %+v", w.in.Generation, reason, ready)
		}
		return nil
	})
}

// setValues is for an installation that is yet to be created.
func (w *world) setValues(values string) {
	w.in.Spec.Values = &runtime.RawExtension{Raw: []byte(values)}
}

func (w *world) held(code string) *chain.Hold {
	w.T.Helper()
	return w.Held(w.in, chainName, code)
}

// heldSaying waits for a hold whose message contains a text.
func (w *world) heldSaying(code, text string) {
	w.T.Helper()
	_, err := w.AwaitStatus(w.T.Context(), w.in, chainName, fmt.Sprintf("held with %s, saying %q", code, text), func(s chain.Status) bool {
		return s.Hold != nil && s.Hold.Code == code && strings.Contains(s.Hold.Message, text)
	})
	e2e.Must(w.T, err)
}

// heldBy waits for a hold with exactly these blockers.
func (w *world) heldBy(code string, blockers ...string) {
	w.T.Helper()
	slices.Sort(blockers)
	_, err := w.AwaitStatus(w.T.Context(), w.in, chainName, fmt.Sprintf("held with %s by %q", code, blockers), func(s chain.Status) bool {
		return s.Hold != nil && s.Hold.Code == code && slices.Equal(describe(s.Hold.Blockers), blockers)
	})
	e2e.Must(w.T, err)
}

func describe(refs []hold.Ref) []string {
	var names []string
	for _, ref := range refs {
		names = append(names, ref.Cluster+": "+ref.String())
	}
	slices.Sort(names)
	return names
}

func (w *world) remains() []string {
	remains, err := w.names.Remains(w.T.Context())
	e2e.Must(w.T, err)
	var refs []hold.Ref
	for _, r := range remains {
		refs = append(refs, r.Ref)
	}
	return describe(refs)
}

// versions changes with every write to what the installation has made.
func (w *world) versions() map[string]string {
	remains, err := w.names.Remains(w.T.Context())
	e2e.Must(w.T, err)
	versions := map[string]string{}
	for _, r := range remains {
		versions[r.Ref.String()] = r.Object.GetResourceVersion()
	}
	return versions
}

func (w *world) equal(what string, want, got any) {
	w.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// goneLeaving waits for the end of a teardown that did no harm.
func (w *world) goneLeaving(remains ...string) {
	w.T.Helper()
	w.Gone(w.in)
	w.equal("remains", remains, w.remains())
	for _, harm := range []string{fixture.StoppedEarly, fixture.DeletedInUse} {
		if slices.Contains(w.standIn.History(), harm) {
			w.T.Errorf("the gardenlet %s", harm)
		}
	}
}

func (w *world) uninstall() {
	w.T.Helper()
	w.Delete(w.in)
	w.goneLeaving()
}

func (w *world) crashAndRestart(meanwhile func()) {
	d := w.suite.daemon
	d.Kill()
	meanwhile()
	e2e.Must(w.T, errors.Join(d.SkipLeaseWait(w.T.Context()), d.Start(w.T.Context())))
}

// revisions returns the status of each revision of the Helm release.
func (w *world) revisions() []string {
	var secrets corev1.SecretList
	e2e.Must(w.T, w.seed.Client.List(w.T.Context(), &secrets, client.InNamespace("garden"), client.MatchingLabels{"owner": "helm"}))
	var statuses []string
	for _, secret := range secrets.Items {
		statuses = append(statuses, secret.Labels["status"])
	}
	return statuses
}

func (w *world) gardenSecret(name string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name}}
	w.Get(secret)
	return secret
}

// neverShown fails if a text is in the log, an event or the installation's status.
func (w *world) neverShown(secret string) {
	w.T.Helper()
	events, err := w.Events(w.T.Context(), w.in)
	e2e.Must(w.T, err)
	if shown := fmt.Sprint(w.suite.daemon.Logs(), events, w.in.Annotations, w.in.Status); strings.Contains(shown, secret) {
		w.T.Errorf("%q was shown", secret)
	}
}

func deployment() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "garden", Name: "gardenlet"}}
}

const (
	firstRevision   = "sh.helm.release.v1.gardenlet.v1"
	addFinalizer    = `{"metadata":{"finalizers":["example.com/slow"]}}`
	clearFinalizers = `{"metadata":{"finalizers":null}}`
)
