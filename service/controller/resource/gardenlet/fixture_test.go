package gardenlet_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller"
)

func TestMain(m *testing.M) {
	klog.SetLogger(klog.Logger{}) // informers complain when their fake cluster closes
	m.Run()
}

// The objects of installation "eu", whose UID is "ours".
const (
	theSeed            = "Seed eu"
	theDeployment      = "Deployment garden/gardenlet"
	nameReservation    = "ConfigMap kube-system/holdfast-seed-eu"
	clusterReservation = "ConfigMap kube-system/holdfast-gardenlet"
	firstRevision      = "Secret garden/sh.helm.release.v1.gardenlet.v1"
	bootstrapSecret    = "Secret garden/gardenlet-kubeconfig-bootstrap"
	certificateSecret  = "Secret garden/gardenlet-kubeconfig"
)

// Lines of YAML for them.
const (
	ours           = "metadata: {annotations: {holdfast.dev/installations: ours}}"
	theirs         = "metadata: {annotations: {holdfast.dev/installations: theirs}}"
	ourReservation = "metadata: {annotations: {" + ourMark + "}}\ndata: {installation: eu, seed: eu, garden: garden-id}"
	ourMark        = "holdfast.dev/installations: ours, holdfast.dev/installation-uids: ours, holdfast.dev/management-cluster: home"
	oursButSlow    = "metadata: {annotations: {holdfast.dev/installations: ours}, finalizers: [example.com/slow]}"
	stoppedByUs    = "metadata: {annotations: {holdfast.dev/stopped-replicas: '2'}}\nspec: {replicas: 0}"
	foreignHelm    = "metadata: {labels: {owner: helm, name: gardenlet, version: '1', status: deployed}}"
	ourHelm        = "metadata: {labels: {owner: helm, name: gardenlet, version: '1', status: deployed, holdfast.dev/inputs: x}}"
	gardenletPod   = "metadata: {labels: {app: gardener, role: gardenlet}}"
	rolloutStatus  = "status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, conditions: [{type: Available, status: 'True'}%s]}"
)

// world is an installation and its three clusters. The step under test runs behind
// the chain's real Setup. Without one, the whole chain runs.
type world struct {
	t            *testing.T
	management   client.Client
	garden, seed *fakeCluster
	in           *v1alpha1.GardenletInstallation

	// record is what earlier passes stored, and earlier are steps that hand the tested one its facts.
	// Both count only until the first pass.
	record  map[string]string
	earlier []resource.Interface
	step    resource.Interface
	// home is the management cluster's id.
	home   string
	runner *chaintest.Runner
	last   chaintest.Result
}

// newStep is given the world, as some steps take the management cluster's client.
type newStep func(*world) resource.Interface

func newWorld(t *testing.T, step newStep) *world {
	return newWorldAt(t, step, newFakeCluster(t, "garden"), newFakeCluster(t, "seed"))
}

func newWorldAt(t *testing.T, step newStep, garden, seed *fakeCluster) *world {
	scheme := runtime.NewScheme()
	must(t, errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	w := &world{t: t, garden: garden, seed: seed, home: "home"}
	w.in = &v1alpha1.GardenletInstallation{
		ObjectMeta: metav1.ObjectMeta{Name: "eu", UID: "ours"},
		Spec: v1alpha1.GardenletInstallationSpec{
			SeedName:         "eu",
			GardenKubeconfig: v1alpha1.SecretReference{Namespace: "seeds", Name: "garden"},
			SeedKubeconfig:   v1alpha1.SecretReference{Namespace: "seeds", Name: "seed"},
			Chart:            v1alpha1.ChartSource{Path: "chart"},
		},
	}
	w.configure("seedConfig: {}")
	w.management = chaintest.NewClient(scheme,
		managementSecret("garden", "kubeconfig", kubeconfig(w.garden.url)),
		managementSecret("seed", "kubeconfig", kubeconfig(w.seed.url)),
		managementSecret("backup", "accessKey", "current"),
	)
	w.step = step(w)
	return w
}

func managementSecret(name, key, value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "seeds", Name: name}, Data: map[string][]byte{key: []byte(value)}}
}

func kubeconfig(server string) string {
	return fmt.Sprintf("{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: x, context: {cluster: c}}], current-context: x}", server)
}

// configure sets spec.config before the first pass.
func (w *world) configure(config string) { w.in.Spec.Config.Raw = toJSON(w.t, config) }

func gardenletChain(t *testing.T, management client.Client) chain.Chain {
	settings := flag.Defaults()
	settings.Chains, settings.Gardenlet.ChartDir, settings.Gardenlet.RequestTimeout = []string{"gardenlet"}, "testdata", time.Minute
	chains, err := controller.New(controller.Config{Settings: settings, Client: management})
	must(t, err)
	return chains[0]
}

// run returns the runner, which the first call makes.
func (w *world) run() *chaintest.Runner {
	if w.runner == nil {
		c := gardenletChain(w.t, w.management)
		w.runner = chaintest.New(w.t, chaintest.Config{
			Chain: c.Name, Setup: append(c.Setup, w.earlier...), Step: w.step, Steps: c.Resources,
			NewContext: c.NewContext, Explain: c.Explain, Identity: c.Identity, ManagementCluster: w.home,
			Client: w.management, Object: w.in, Record: w.record,
		})
	}
	return w.runner
}

// outcome is how a pass ended, and every write that it sent to the garden and then the seed cluster.
type outcome struct {
	Code        string
	NeedsPerson bool
	Blockers    []string
	Writes      []string
}

// The outcomes of errors that have no reason of their own.
var failed, forbidden = waits("Error"), needsPerson("Error")

func wrote(writes ...string) outcome { return outcome{Writes: writes} }

func waits(code string, blockers ...string) outcome { return outcome{Code: code, Blockers: blockers} }

func needsPerson(code string, blockers ...string) outcome {
	return outcome{Code: code, NeedsPerson: true, Blockers: blockers}
}

func (o outcome) after(writes ...string) outcome {
	o.Writes = writes
	return o
}

func (w *world) create() outcome { return w.outcomeOf(w.run().Create()) }

func (w *world) delete() outcome { return w.outcomeOf(w.run().Delete()) }

func (w *world) outcomeOf(result chaintest.Result) outcome {
	w.last = result
	got := outcome{Code: result.Code, Writes: w.takeWrites()}
	if held := result.Hold; held != nil {
		w.t.Logf("%s: %s (error: %v)", held.Code, held.Message, result.Err)
		got.NeedsPerson, got.Blockers = held.NeedsPerson, describe(held.Blockers)
	}
	return got
}

func (w *world) takeWrites() []string { return append(w.garden.takeWrites(), w.seed.takeWrites()...) }

type plan struct {
	Deletes, Blockers, Keeps []string
	Unknown                  bool
}

var unknown = plan{Unknown: true}

func deletes(names ...string) plan { return plan{Deletes: names} }

func keeps(names ...string) plan { return plan{Keeps: names} }

func blockedBy(names ...string) plan { return plan{Blockers: names} }

func (w *world) plan() plan {
	got := w.run().Plan()
	w.equal("writes of a plan", []string(nil), w.takeWrites())
	return plan{Deletes: describe(got.Deletes), Blockers: describe(got.Blockers), Keeps: describe(got.Keeps), Unknown: got.Unknown != ""}
}

// describe gives "Kind name" or "Kind name: detail", sorted.
func describe(refs []hold.Ref) (names []string) {
	for _, ref := range refs {
		names = append(names, strings.TrimSuffix(ref.String()+": "+ref.Detail, ": "))
	}
	slices.Sort(names)
	return names
}

// behaviours maps a statement about a step to the case that shows it.
type behaviours map[string]behaviour

type behaviour struct {
	given func(*world)
	// plan is what a preview says just before the pass. Only a teardown has one.
	plan plan
	want outcome
	// then checks what the outcome does not show, or makes further passes.
	then func(*world)
}

// testCreate makes one pass over a new installation.
func testCreate(t *testing.T, step newStep, cases behaviours) { testPass(t, step, cases, false) }

// testDelete plans and then makes one pass of a teardown. Unless the case says
// otherwise, the installation has made its reservations and its Helm release.
func testDelete(t *testing.T, step newStep, cases behaviours) { testPass(t, step, cases, true) }

func testPass(t *testing.T, step newStep, cases behaviours, deleting bool) {
	pass := (*world).create
	if deleting {
		pass = (*world).delete
	}
	for name, tc := range cases {
		arrange := func(t *testing.T) *world {
			w := newWorld(t, step)
			if deleting {
				w.record = map[string]string{"claimed": "true", "release": "garden/gardenlet"}
			}
			if tc.given != nil {
				tc.given(w)
			}
			return w
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := arrange(t)
			if deleting {
				w.equal("plan", tc.plan, w.plan())
			}
			w.equal("outcome", tc.want, pass(w))
			if tc.then != nil && !t.Failed() {
				tc.then(w)
			}
			for count := 1; count <= len(tc.want.Writes); count++ {
				t.Run(fmt.Sprint("the fence stops write ", count), func(t *testing.T) {
					w := arrange(t)
					w.replaceDuringWrite(count)
					if got := pass(w).Writes; len(got) != count {
						t.Errorf("want %d writes, got %q", count, got)
					}
				})
			}
		})
	}
}

// replaceDuringWrite replaces the installation while a cluster throttles a write. Only the fence can stop the retry.
func (w *world) replaceDuringWrite(count int) {
	var writes atomic.Int64
	for _, c := range []*fakeCluster{w.garden, w.seed} {
		earlier := c.before
		c.before = func(request string) {
			if earlier(request); !strings.HasPrefix(request, http.MethodGet) && writes.Add(1) == int64(count) {
				w.in.UID, c.refusals[request] = "a replacement", http.StatusTooManyRequests
			}
		}
	}
}

// neverInstalled leaves an installation that has made only its reservations.
func (w *world) neverInstalled() { delete(w.record, "release") }

// lose makes a cluster unreachable, and abandons its Setup step.
func (w *world) lose(cluster *fakeCluster, step string) {
	cluster.refuse("GET Namespace kube-system", 503)
	w.run().Abandon(step)
}

// rollOut adds a Deployment whose rollout has finished, and its pod.
func (w *world) rollOut(image string) {
	w.seed.add(theDeployment, "spec: {replicas: 1, template: {spec: {containers: [{name: proxy, image: 'proxy:v9.9.9'}, {name: gardenlet, image: '"+image+"'}]}}}", fmt.Sprintf(rolloutStatus, ""))
	w.seed.add("Pod garden/gardenlet-new", gardenletPod)
}

func (w *world) equal(what string, want, got any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// data is the line of YAML for a Secret's keys and values.
func data(pairs ...string) string {
	var entries []string
	for pair := range slices.Chunk(pairs, 2) {
		entries = append(entries, fmt.Sprintf("%s: %q", pair[0], base64.StdEncoding.EncodeToString([]byte(pair[1]))))
	}
	return "data: {" + strings.Join(entries, ", ") + "}"
}

func (c *fakeCluster) secretValue(name, key string) string {
	value, err := base64.StdEncoding.DecodeString(field(c.get(name), "data", key))
	must(c.t, err)
	return string(value)
}

func (c *fakeCluster) owners(name string) string {
	return c.get(name).GetAnnotations()["holdfast.dev/installations"]
}

func toJSON(t *testing.T, text string) []byte {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	must(t, err)
	return encoded
}

func mergePatch(t *testing.T, change string) client.Patch {
	return client.RawPatch(types.MergePatchType, toJSON(t, change))
}

// must does not stop the test, as the fake clusters' goroutines call it too.
func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}
