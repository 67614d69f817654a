package tccp_test

import (
	"context"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/awsclient"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/management"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/nodes"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/capicluster"
)

const (
	stackName = "cluster-h7k2q-tccp"
	// places is how many passes an account admits at once.
	places = 8
)

var (
	describes = sim.Action("cloudformation:DescribeStacks")
	creates   = sim.Action("cloudformation:CreateStack")
	forbidden = sim.Fault{Effect: sim.Refuse, Status: 403}
)

// world is one cluster in a simulated AWS, and one step that runs after the real
// Setup. A stack operation stays in progress until the test calls finish.
type world struct {
	t      *testing.T
	aws    *awssim.Sim
	tenant fixture.Cluster
	site   fixture.Site
	pool   *aws.Pool
	// management is zero unless the world has that account.
	management awssim.Management
	thaw       func()
	// aliases are pairs of an id and the word that stands for it in an outcome.
	aliases []string

	// These are read at the first pass.
	step func(*world) resource.Interface
	// before are steps that are created ahead of step, and deleted after it.
	before    []func(*world) resource.Interface
	settings  flag.Daemon
	cluster   *giantswarm.AWSCluster
	secret    *corev1.Secret
	objects   []client.Object
	record    map[string]string
	nodeKinds []*chain.Dependent
	// home is the id of the management cluster; "home" when empty.
	home string

	client   client.Client
	clusters *capicluster.Clusters
	runner   *chaintest.Runner
	last     chaintest.Result
}

func newWorld(t *testing.T, step func(*world) resource.Interface) *world {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_SESSION_TOKEN": "", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CA_BUNDLE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	w := &world{
		t: t, step: step, aws: fixture.NewAWS(awssim.Config{}),
		tenant: fixture.Cluster{ID: "h7k2q", Namespace: "org", Account: awssim.HomeAccount},
		settings: flag.Daemon{
			Installation: fixture.Installation, PollInterval: time.Second,
			TCCP: flag.TCCP{VPCRange: "10.1.0.0/24", SecretNamespaces: []string{"giantswarm"}},
		},
		nodeKinds: nodes.Kinds(false),
	}
	t.Cleanup(w.aws.Close)
	t.Cleanup(func() { equal(t, nil, w.aws.Violations()) })
	w.pool = aws.NewPool(aws.Config{Endpoint: w.aws.URL("holdfast"), RateLimit: 1e6, MaxPasses: places, PollInterval: time.Second})
	w.site, w.secret = w.tenant.In(w.aws), w.tenant.Secret()
	w.cluster = typed[giantswarm.AWSCluster](t, w.tenant.AWSCluster())
	w.freeze()
	return w
}

func (w *world) regions() []*awssim.Region {
	return []*awssim.Region{w.site.Region, w.aws.Region(fixture.ManagementAccount, fixture.Region)}
}

func (w *world) freeze() {
	tenant, managing := w.regions()[0].Freeze(), w.regions()[1].Freeze()
	w.thaw = func() { tenant(); managing() }
}

func typed[T any](t *testing.T, obj *unstructured.Unstructured) *T {
	var out T
	must(t, kruntime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &out))
	return &out
}

func (w *world) start() *chaintest.Runner {
	if w.runner != nil {
		return w.runner
	}
	scheme := kruntime.NewScheme()
	must(w.t, corev1.AddToScheme(scheme))
	must(w.t, giantswarm.AddToScheme(scheme))
	must(w.t, v1alpha1.AddToScheme(scheme))
	if w.client == nil {
		w.client = chaintest.NewClient(scheme, append(w.objects, w.secret, w.cluster)...)
	}
	w.clusters = capicluster.New(w.client)
	var steps []resource.Interface
	for _, step := range append(slices.Clone(w.before), w.step) {
		steps = append(steps, step(w))
	}
	w.runner = chaintest.New(w.t, chaintest.Config{
		Chain: key.TCCPChain, Setup: []resource.Interface{awsclient.New(w.client, w.pool, w.settings), management.New(w.pool, w.settings)}, Steps: steps,
		Identity: key.AWSIdentity, Suspended: w.clusters.Paused, ManagementCluster: w.home,
		NewContext: awsclient.NewContext, Dependents: append([]*chain.Dependent{w.clusters.SameName}, w.nodeKinds...), Explain: w.pool.Explain,
		Client: w.client, Object: w.cluster, Record: w.record,
	})
	return w.runner
}

// build has the stack step build the real template, and keeps what it stored.
func (w *world) build() {
	builder := *w
	builder.step, builder.cluster, builder.secret, builder.objects = stackStep, w.cluster.DeepCopy(), w.tenant.Secret(), nil
	builder.addControlPlane("a")
	builder.create()
	builder.finish()
	equal(w.t, "", builder.create().Code)
	w.thaw, w.record, w.cluster.Status = builder.thaw, builder.last.Record, builder.cluster.Status
}

// finish lets the running stack operations end.
func (w *world) finish() {
	w.thaw()
	for _, region := range w.regions() {
		awaitStacks(region)
	}
	w.freeze()
}

func awaitStacks(region *awssim.Region) {
	for slices.ContainsFunc(region.StackNames(), func(name string) bool {
		stack, _ := region.Stack(name)
		return strings.HasSuffix(stack.Status, "_IN_PROGRESS")
	}) {
		runtime.Gosched()
	}
}

func (w *world) force(status, reason string) {
	must(w.t, w.site.ForceStatus(stackName, status, reason))
}

// seedStack adds a stack of the cluster's name, as aws-operator builds it.
func (w *world) seedStack(installation string, tags awssim.Tags) {
	_, err := w.site.SeedLegacyControlPlane(awssim.Cluster{ID: w.tenant.ID, Installation: installation, Tags: tags})
	must(w.t, err)
}

func (w *world) inject(match sim.Filter, fault sim.Fault) (lift func()) {
	fault.Match = match
	return w.aws.Log().Inject(fault)
}

// hideStack makes AWS answer that the stack does not exist, by id and by name.
func (w *world) hideStack() {
	for _, target := range []string{w.site.TCCP().ID, stackName} {
		w.inject(sim.All(describes, func(c sim.Call) bool { return c.Target == target }), invalid("Stack with id "+target+" does not exist"))
	}
}

func invalid(message string) sim.Fault {
	return sim.Fault{Effect: sim.Refuse, Status: 400, Code: "ValidationError", Message: message}
}

// occupy gives other clusters so many of the account's places.
func (w *world) occupy(count int) { w.occupyIn(w.tenant.Account, count) }

func (w *world) occupyIn(account string, count int) {
	for range count {
		other := w.open(w.t.Context(), account)
		for other.Client.Admit(w.t.Context()) != nil {
			runtime.Gosched() // an ended pass gives its place back in the background
		}
	}
}

func (w *world) open(ctx context.Context, account string) controllercontext.AWSAccount {
	c, err := w.pool.Open(ctx, aws.Role{ARN: fixture.Cluster{Account: account}.Role(), Account: account}, fixture.Region)
	must(w.t, err)
	return controllercontext.AWSAccount{ID: account, Region: fixture.Region, Client: c}
}

func (w *world) add(obj client.Object) {
	if w.runner == nil {
		w.objects = append(w.objects, obj)
		return
	}
	must(w.t, w.client.Create(w.t.Context(), obj))
}

func (w *world) addControlPlane(zones string) {
	w.add(typed[giantswarm.AWSControlPlane](w.t, w.tenant.ControlPlane(zones)))
}

func (w *world) addNodePool(owner fixture.Cluster, zones string, finalizers ...string) {
	pool := typed[giantswarm.AWSMachineDeployment](w.t, owner.NodePool("web", zones))
	pool.Finalizers = finalizers
	w.add(pool)
}

// save stores a change to the cluster's metadata or spec.
func (w *world) save() {
	if w.runner != nil {
		must(w.t, w.client.Update(w.t.Context(), w.cluster))
	}
}

func (w *world) as(alias, id string) string {
	w.aliases = append(w.aliases, id, alias)
	return id
}

// outcome is what one pass came to.
type outcome struct {
	Code        string
	NeedsPerson bool
	Blockers    []string
	// Writes are the changes that the pass asked of AWS.
	Writes []string
}

func (w *world) create() outcome { return w.pass(w.start().Create) }
func (w *world) delete() outcome { return w.pass(w.start().Delete) }

func (w *world) pass(run func() chaintest.Result) outcome {
	var got outcome
	got.Writes = w.calls(sim.Writes, func() {
		// On a slow machine, a pass stops waiting for a listing. A change set takes a second pass to read.
		for w.last = run(); w.last.Code == aws.CodeListing || w.last.Hold != nil && strings.Contains(w.last.Hold.Message, "to work out"); {
			w.last = run()
		}
	})
	if w.last.Code == chain.CodePanic {
		w.t.Fatal(w.last.Err)
	}
	if got.Code = w.last.Code; w.last.Hold != nil {
		got.NeedsPerson, got.Blockers = w.last.Hold.NeedsPerson, w.names(w.last.Hold.Blockers)
	}
	return got
}

// calls names the calls that AWS gets during run.
func (w *world) calls(match sim.Filter, run func()) (names []string) {
	before := len(w.aws.Log().Calls(match))
	run()
	for _, call := range w.aws.Log().Calls(match)[before:] {
		names = append(names, operation(call.Action))
	}
	return names
}

func operation(action string) string { return action[strings.Index(action, ":")+1:] }

func everyCall(sim.Call) bool { return true }

type plan struct {
	Deletes, Blockers, Keeps []string
	Unknown                  bool
}

func (w *world) plan() (got plan) {
	equal(w.t, nil, w.calls(sim.Writes, func() {
		step := w.start().Plan()
		got = plan{w.names(step.Deletes), w.names(step.Blockers), w.names(step.Keeps), step.Unknown != ""}
	}))
	return got
}

var stackARN = regexp.MustCompile(`^arn:.*:stack/(.*)/.*$`)

// names gives each reference as "name" or "name: detail", without generated ids.
func (w *world) names(refs []hold.Ref) (names []string) {
	for _, ref := range refs {
		name := strings.TrimSuffix(stackARN.ReplaceAllString(ref.Name, "$1")+": "+ref.Detail, ": ")
		names = append(names, strings.NewReplacer(w.aliases...).Replace(name))
	}
	slices.Sort(names)
	return names
}

func list(items ...string) []string { return items }

func needsPerson(code string, blockers ...string) outcome {
	return outcome{Code: code, NeedsPerson: true, Blockers: blockers}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (o outcome) after(writes ...string) outcome {
	o.Writes = writes
	return o
}
