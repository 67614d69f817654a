package orphans_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller"
)

const chainName = "tccp-orphans"

// world is a whole cluster of aws-operator's, whose AWSCluster is gone, and the real chain and scanner.
type world struct {
	t      *testing.T
	aws    *awssim.Sim
	tenant fixture.Cluster
	site   fixture.Site
	built  awssim.UpstreamCluster
	// vpc and subnet are the stack's, and the others are what its workloads have left.
	vpc, subnet, balancer, group, volume string
	// installation is what the management account has without the cluster.
	installation []string

	settings flag.Daemon
	client   client.Client
	// apiDown makes the lists of AWSClusters fail.
	apiDown bool
	stored  *v1alpha1.OrphanScan
	cleanup *v1alpha1.OrphanCleanup
	runner  *chaintest.Runner
}

func newWorld(t *testing.T) *world {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_SESSION_TOKEN": "", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CA_BUNDLE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	w := &world{t: t, aws: fixture.NewAWS(awssim.Config{}), tenant: fixture.Cluster{ID: "h7k2q", Namespace: "org", Account: "111122223333"}, settings: flag.Defaults()}
	t.Cleanup(w.aws.Close)
	t.Cleanup(func() { equal(t, nil, w.aws.Violations()) })
	fixture.AllowScan(w.aws)
	management := fixture.AddManagement(w.aws)
	w.site, w.installation = w.tenant.In(w.aws), fixture.Standing(w.aws, fixture.ManagementAccount)

	var err error
	w.built, err = w.site.SeedUpstream(awssim.Upstream{Cluster: w.site.Seed(), Management: management})
	must(t, err)
	w.vpc, w.subnet = w.built.TCCP.Resources["VPC"], w.site.Subnet()
	w.group = w.site.AddSecurityGroup(w.vpc, "k8s-elb", w.site.Owned())
	w.balancer = w.site.AddClassicLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: []string{w.subnet}, SecurityGroups: []string{w.group}, Tags: w.site.Owned()})
	w.volume = w.site.AddVolume("", w.ours())

	s := &w.settings
	s.Chains, s.Namespace, s.Installation = []string{fixture.Chain}, "holdfast", fixture.Installation
	s.TCCP.Endpoint, s.TCCP.RateLimit, s.TCCP.ManagementRole = w.aws.URL("holdfast"), 1e6, fixture.ManagementRole
	s.Scan.MinAge, s.Scan.Regions = 0, []string{fixture.Region}

	secret := w.tenant.Secret()
	w.stored = &v1alpha1.OrphanScan{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Deployment().LeaseName()},
		Spec:       v1alpha1.OrphanScanSpec{Secrets: []string{client.ObjectKeyFromObject(secret).String()}},
	}
	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: "home"}}
	w.client = interceptor.NewClient(chaintest.NewClient(controller.NewScheme(), secret, system, w.stored), interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if _, ofClusters := list.(*giantswarm.AWSClusterList); ofClusters && w.apiDown {
				return errors.New("connection refused")
			}
			return c.List(ctx, list, options...)
		},
	})
	return w
}

// ours are tags that name the cluster and the installation, and more in pairs.
func (w *world) ours(more ...string) awssim.Tags {
	tags := w.site.Owned()
	tags["giantswarm.io/installation"] = fixture.Installation
	for pair := range slices.Chunk(more, 2) {
		tags[pair[0]] = pair[1]
	}
	return tags
}

func (w *world) config() controller.Config {
	return controller.Config{Settings: w.settings, Client: w.client}.WithClouds()
}

func (w *world) scan(times int) {
	for range times {
		must(w.t, w.client.Get(w.t.Context(), client.ObjectKeyFromObject(w.stored), w.stored))
		w.stored.Status = w.config().Scanner.Scan(w.t.Context(), w.stored, func(string) {})
		must(w.t, w.client.Status().Update(w.t.Context(), w.stored))
	}
}

// write makes a confirmed cleanup by hand. It gives every consent, and lists all that the
// scan names, spared or not, and the extra things: only the operator stands in its way.
func (w *world) write(extra ...hold.Ref) {
	w.t.Helper()
	i := slices.IndexFunc(w.stored.Status.Clusters, func(c v1alpha1.OrphanedCluster) bool { return c.Name == w.tenant.ID })
	if i < 0 {
		w.t.Fatalf("the scan has not found the cluster: %+v", w.stored.Status)
	}
	found := w.stored.Status.Clusters[i]
	w.cleanup = &v1alpha1.OrphanCleanup{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: w.tenant.Namespace, Name: "by-hand", UID: "first", CreationTimestamp: metav1.Now(),
			Annotations: map[string]string{v1alpha1.ConfirmedAnnotation: "first"},
		},
		Spec: v1alpha1.OrphanCleanupSpec{
			Chain: found.Chain, Identifiers: found.Identifiers, Object: found.Object, Things: extra, Secret: w.tenant.Secret().Name,
			DeleteVolumes: true, DeleteBuckets: true, DeleteKey: true, Reason: "testing", Requester: "alice",
		},
	}
	for _, thing := range found.Things {
		if thing.PartOf == "" {
			w.cleanup.Spec.Things = append(w.cleanup.Spec.Things, hold.Ref{Kind: thing.Kind, Name: thing.Name})
		}
	}
}

// review is what most tests start with.
func (w *world) review(extra ...hold.Ref) {
	w.t.Helper()
	w.scan(2)
	w.write(extra...)
}

func (w *world) unlist(ids ...string) {
	w.cleanup.Spec.Things = slices.DeleteFunc(w.cleanup.Spec.Things, func(ref hold.Ref) bool { return slices.Contains(ids, ref.Name) })
}

func (w *world) start() *chaintest.Runner {
	if w.runner == nil {
		chains, err := controller.New(w.config())
		must(w.t, err)
		c := chains[slices.IndexFunc(chains, func(c chain.Chain) bool { return c.Name == chainName })]
		w.runner = chaintest.New(w.t, chaintest.Config{
			Chain: c.Name, Setup: c.Setup, Steps: c.Resources, NewContext: c.NewContext, Explain: c.Explain, Identity: c.Identity,
			MayDelete: c.MayDelete, AskedBy: c.AskedBy, Client: w.client, Object: w.cleanup,
		})
	}
	return w.runner
}

// run makes passes until the cleanup has ended, has failed or needs a person, and returns its code.
func (w *world) run() string {
	w.t.Helper()
	var last chaintest.Result
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if last = w.start().Delete(); last.Hold == nil || last.Hold.NeedsPerson || last.Hold.Failed {
			w.t.Logf("ended with %+v, %v", last.Hold, last.Err)
			return last.Code
		}
	}
	w.t.Fatalf("the cleanup still waits: %+v", last.Hold)
	return ""
}

// left lists what stands in both accounts, apart from the installation's own. A stack stands for its resources.
func (w *world) left() (ids []string) {
	for _, item := range slices.Concat(w.aws.Remaining(w.tenant.Account), w.aws.Remaining(fixture.ManagementAccount)) {
		// The management account shows the stack's peering too.
		if !item.PendingDeletion && item.ID != w.built.TCCP.Outputs["VPCPeeringConnectionID"] && !slices.Contains(w.installation, item.ID) && (item.StackID == "" || item.StackID == item.ID) {
			ids = append(ids, item.ID)
		}
	}
	return ids
}

// stackAndAfter are the stack, and what cannot go before it.
func (w *world) stackAndAfter() []string {
	return []string{w.built.TCCP.ID, w.built.TCCPI.ID, w.built.Bucket, w.built.LogBucket, w.built.Key}
}

func (w *world) writes() (actions []string) {
	for _, call := range w.aws.Log().Calls(sim.Writes) {
		actions = append(actions, call.Action)
	}
	return actions
}

// comeBack creates the cluster's object, under a release that this deployment does not serve.
func (w *world) comeBack() client.Object {
	returned := w.tenant
	returned.Release = "99.0.0"
	return w.create(returned.AWSCluster(), &giantswarm.AWSCluster{})
}

func (w *world) create(from *unstructured.Unstructured, obj client.Object) client.Object {
	must(w.t, runtime.DefaultUnstructuredConverter.FromUnstructured(from.Object, obj))
	must(w.t, w.client.Create(w.t.Context(), obj))
	return obj
}

func (w *world) receipt() (deleted []string, kept map[string]string) {
	var all v1alpha1.InventoryList
	must(w.t, w.client.List(w.t.Context(), &all))
	kept = map[string]string{}
	for _, inv := range all.Items {
		if inv.Spec.ObjectUID != w.cleanup.UID {
			continue
		}
		for _, step := range inv.Spec.Receipt.Steps {
			for _, ref := range step.Deleted {
				deleted = append(deleted, ref.Name)
			}
			for _, ref := range step.Kept {
				kept[ref.Name] = ref.Detail
			}
		}
	}
	return deleted, kept
}

// keptBecause requires the receipt to give that reason for a thing.
func (w *world) keptBecause(id, words string) {
	w.t.Helper()
	if _, kept := w.receipt(); !strings.Contains(kept[id], words) {
		w.t.Errorf("want %s kept because of %q, got %q", id, words, kept)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
