package scan_test

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/scan"
)

const (
	home, elsewhere = "home-id", "other-id"
	day             = 24 * time.Hour

	record, installation, name = v1alpha1.AttributionRecord, v1alpha1.AttributionInstallation, v1alpha1.AttributionName
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "operator", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_CA_BUNDLE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_WEB_IDENTITY_TOKEN_FILE": "",
	} {
		os.Setenv(name, value)
	}
	m.Run()
}

// world is a management cluster and its scanner.
type world struct {
	*testing.T
	*scan.Scanner
	kube client.Client
	// refused is a kind of list that the API server fails.
	refused atomic.Value
	// ahead moves the scanner's clock.
	ahead  time.Duration
	object v1alpha1.OrphanScan
}

func newWorld(t *testing.T, chain string, awsURL string, azureConfig azure.Config) *world {
	w, settings := &world{T: t}, flag.Defaults()
	settings.Chains, settings.Namespace, settings.Installation, settings.Scan.MinAge = []string{chain}, "holdfast", tccp.Installation, 0

	capi := schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta1"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{capi})
	mapper.Add(capi.WithKind("Cluster"), meta.RESTScopeNamespace)
	scheme := controller.NewScheme()
	scheme.AddKnownTypeWithName(capi.WithKind("Cluster"), &unstructured.Unstructured{})
	scheme.AddKnownTypeWithName(capi.WithKind("ClusterList"), &unstructured.UnstructuredList{})
	w.kube = fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(mapper).WithInterceptorFuncs(interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if gvk, _ := c.GroupVersionKindFor(list); strings.TrimSuffix(gvk.Kind, "List") == w.refused.Load() {
				return context.DeadlineExceeded
			}
			return c.List(ctx, list, options...)
		},
	}).Build()
	w.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: home}})

	w.Scanner = scan.New(scan.Config{
		Settings: settings, Client: w.kube, Azure: azure.NewPool(azureConfig),
		AWS: aws.NewPool(aws.Config{Endpoint: awsURL, RateLimit: 1e5, MaxPasses: 8, PollInterval: time.Second}),
	})
	w.SetClock(func() time.Time { return time.Now().Add(w.ahead) })
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) create(objects ...client.Object) {
	w.Helper()
	for _, obj := range objects {
		w.must(w.kube.Create(w.Context(), obj))
	}
}

// scan follows the one before.
func (w *world) scan() v1alpha1.OrphanScanStatus {
	w.object.Status = w.Scan(w.Context(), &w.object, func(string) {})
	return w.object.Status
}

// settle scans twice, as a thing needs, and stores the result for Judge.
func (w *world) settle() v1alpha1.OrphanScanStatus {
	w.scan()
	w.scan()
	w.object.Namespace, w.object.Name = w.Settings.Namespace, w.Settings.Deployment().LeaseName()
	w.create(w.object.DeepCopy())
	return w.object.Status
}

// inventory is of an object that lived from ten days ago until yesterday.
func (w *world) inventory(state v1alpha1.InventoryState, object hold.Ref, identifiers map[string]string, changes ...func(*v1alpha1.Inventory)) {
	inv := &v1alpha1.Inventory{
		ObjectMeta: metav1.ObjectMeta{Name: "inventory-" + rand.String(6), CreationTimestamp: metav1.NewTime(time.Now().Add(-10 * day))},
		Spec: v1alpha1.InventorySpec{
			Chain: w.Settings.Chains[0], Object: object, ObjectUID: "uid", ManagementCluster: home, Identifiers: identifiers,
			State: state, Since: metav1.NewTime(time.Now().Add(-day)),
		},
	}
	for _, change := range changes {
		change(inv)
	}
	w.create(inv)
}

// awsWorld has one account, whose role is in the shared namespace.
type awsWorld struct {
	*world
	sim     *awssim.Sim
	cluster tccp.Cluster
	site    tccp.Site
	// stack is set by build.
	stack awssim.Stack
}

func newAWSWorld(t *testing.T, config awssim.Config) *awsWorld {
	t.Parallel()
	sim := tccp.NewAWS(config)
	t.Cleanup(sim.Close)
	tccp.AllowScan(sim)
	cluster := tccp.Cluster{ID: "old01", Namespace: "org-a", Account: "111122223333"}
	w := &awsWorld{world: newWorld(t, tccp.Chain, sim.URL("scan"), azure.Config{}), sim: sim, cluster: cluster, site: cluster.In(sim)}
	w.Settings.Scan.Regions = []string{tccp.Region}
	w.create(w.secretIn("giantswarm"))
	return w
}

func (w *awsWorld) secretIn(namespace string) *corev1.Secret {
	secret := w.cluster.Secret()
	secret.Namespace = namespace
	return secret
}

// build adds the control-plane stack, nine days old.
func (w *awsWorld) build(tags awssim.Tags) {
	seed := w.site.Seed()
	seed.Tags = tags
	var err error
	w.stack, err = w.site.SeedLegacyControlPlane(seed)
	w.must(err)
	w.site.Backdate(9*day, w.stack.ID)
}

func (w *awsWorld) vpc() string { return w.stack.Resources["VPC"] }

// owned is the ownership tag, and more as keys and values.
func (w *awsWorld) owned(more ...string) awssim.Tags {
	tags := w.site.Owned()
	for pair := range slices.Chunk(more, 2) {
		tags[pair[0]] = pair[1]
	}
	return tags
}

func (w *awsWorld) volume(age time.Duration, tags awssim.Tags) string {
	id := w.site.AddVolume("", tags)
	w.site.Backdate(age, id)
	return id
}

func (w *awsWorld) ref() hold.Ref {
	return hold.Ref{Kind: "AWSCluster", Namespace: w.cluster.Namespace, Name: w.cluster.ID}
}

func (w *awsWorld) identifiers() map[string]string {
	all := map[string]string{
		"account": w.cluster.Account, "region": tccp.Region, "cluster": w.cluster.ID, "installation": tccp.Installation,
		"secret": "giantswarm/" + w.cluster.Secret().Name, "stack": w.stack.ID,
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

func (w *awsWorld) recorded(state v1alpha1.InventoryState, changes ...func(*v1alpha1.Inventory)) {
	w.inventory(state, w.ref(), w.identifiers(), changes...)
}

func (w *awsWorld) teardownRecord(action v1alpha1.RecordAction, left ...v1alpha1.LeftBehind) {
	w.create(&v1alpha1.TeardownRecord{ObjectMeta: metav1.ObjectMeta{Name: rand.String(8)}, Spec: v1alpha1.TeardownRecordSpec{
		Chain: tccp.Chain, Object: w.ref(), Action: action, Reason: "for the audit", Identifiers: w.identifiers(), Left: left, RequestedAt: metav1.NewTime(time.Now().Add(-day)),
	}})
}

func (w *awsWorld) judge() (v1alpha1.OrphanedCluster, error) {
	return w.Judge(w.Context(), tccp.Chain, w.identifiers(), client.ObjectKeyFromObject(w.secretIn("giantswarm")))
}

func find(t *testing.T, status v1alpha1.OrphanScanStatus, cluster, id string) (v1alpha1.OrphanedCluster, v1alpha1.OrphanedThing) {
	t.Helper()
	for _, c := range status.Clusters {
		if i := slices.IndexFunc(c.Things, func(thing v1alpha1.OrphanedThing) bool { return thing.Name == id }); i >= 0 && c.Name == cluster {
			return c, c.Things[i]
		}
	}
	t.Fatalf("%s is not listed for %s: %+v", id, cluster, status)
	return v1alpha1.OrphanedCluster{}, v1alpha1.OrphanedThing{}
}

// says requires a text to hold a fragment, or to be empty if that is.
func says(t *testing.T, what, fragment, text string) {
	t.Helper()
	if !strings.Contains(text, fragment) || fragment == "" && text != "" {
		t.Errorf("%s: want %q, got %q", what, fragment, text)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}
