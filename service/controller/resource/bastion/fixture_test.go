package bastion_test

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/sim"
	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/azureclient"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

const (
	office = "203.0.113.0/24"
	// pollInterval is the default, so the waits in the tables are those of the docs.
	pollInterval = time.Second

	finished = "finished"
	working  = "waits: AzureWorking"
)

// behaviours maps a claim to what shows it. Each pass, plan and note of run adds
// one line to a trace, which must equal want. In a trace, B is the machine's name.
type behaviours map[string]struct {
	run  func(*world)
	want []string
}

// check gives each behaviour a world of its own. needs are the parts that earlier
// steps would have handed to this one.
func (table behaviours) check(t *testing.T, step resource.Interface, needs ...azure.Kind) {
	for claim, b := range table {
		t.Run(claim, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, step, needs)
			b.run(w)
			if diff := cmp.Diff(b.want, w.trace); diff != "" {
				t.Errorf("trace (-want +got):\n%s", diff)
			}
		})
	}
}

// world is one shoot with one Bastion, in a simulator that the real SDK calls.
type world struct {
	t       *testing.T
	cloud   *armsim.Simulator
	net     armsim.Network
	shoot   *fixture.Shoot
	client  client.Client
	bastion *extensions.Bastion
	name    string
	// home is the management cluster's id.
	home string

	// step is nil to test the Setup step alone.
	step  resource.Interface
	needs []azure.Kind
	// record is what earlier passes recorded, and last is the latest pass.
	record map[string]string
	last   chaintest.Result
	runner *chaintest.Runner

	trace  []string
	traced int // writes
}

func newWorld(t *testing.T, step resource.Interface, needs []azure.Kind) *world {
	w := &world{t: t, home: "home", step: step, needs: needs, cloud: armsim.New(armsim.Config{RetryAfter: 7 * time.Second})}
	t.Cleanup(func() { fixture.CloseCloud(t, w.cloud) })
	w.shoot = fixture.NewShoot("shoot", "")
	w.shoot.Network.Subnets = []armsim.Subnet{{Name: "z1", CIDR: "10.1.0.0/24"}, {Name: "z2", CIDR: "10.2.0.0/24"}}
	w.must(w.shoot.Seed(w.cloud))
	w.net = w.shoot.Network

	w.bastion = &extensions.Bastion{}
	w.must(runtime.DefaultUnstructuredConverter.FromUnstructured(w.shoot.Bastion("cli", office).Object, w.bastion))
	w.name = fixture.Name(w.bastion)
	w.client = w.newAPIServer(w.bastion, w.shoot.Cluster, w.shoot.Infrastructure, w.shoot.Secret)
	return w
}

func (w *world) newAPIServer(objects ...client.Object) client.Client {
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{corev1.AddToScheme, extensions.AddToScheme, v1alpha1.AddToScheme} {
		w.must(add(scheme))
	}
	return chaintest.NewClient(scheme, objects...)
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// start waits for the first pass, so that a behaviour can arrange the world before it.
func (w *world) start() *chaintest.Runner {
	if w.runner != nil {
		return w.runner
	}
	poolClock, url := &struct{ clock.Clock }{}, w.cloud.URL(w.home)
	pool := azure.NewPool(azure.Config{Endpoint: url, Authority: url, Transport: w.cloud.Client(), PollInterval: pollInterval, Clock: poolClock})
	config := chaintest.Config{
		Chain: key.BastionChain, NewContext: controllercontext.NewContext, Client: w.client, Object: w.bastion, Record: w.record,
		Identity: key.BastionIdentity, ManagementCluster: w.home,
		Step: azureclient.New(w.client, pool, azure.China),
	}
	if w.step != nil {
		config.Setup, config.Step = []resource.Interface{config.Step, earlierSteps(w.needs)}, w.step
	}
	w.runner = chaintest.New(w.t, config)
	poolClock.Clock = w.runner.Clock
	return w.runner
}

// earlierSteps fills the controller context as the publicip and nic steps would.
type earlierSteps []azure.Kind

func (earlierSteps) Name() string                             { return "earlier" }
func (earlierSteps) EnsureDeleted(context.Context, any) error { return nil }

func (kinds earlierSteps) EnsureCreated(ctx context.Context, _ any) error {
	b, err := controllercontext.BastionFrom(ctx)
	if err == nil && slices.Contains(kinds, azure.PublicIP) {
		b.PublicIP, err = b.Azure.Get(ctx, azure.PublicIP, key.BastionName(b.Object)+key.BastionPublicIP)
	}
	if err == nil && slices.Contains(kinds, azure.NIC) {
		b.NIC, err = b.Azure.Get(ctx, azure.NIC, key.BastionName(b.Object)+key.BastionNIC)
	}
	return err
}

func (w *world) create(passes int) {
	for range passes {
		w.notePass(w.start().Create())
	}
}

func (w *world) delete(passes int) {
	for range passes {
		w.notePass(w.start().Delete())
	}
}

func (w *world) wait(d time.Duration) { w.start().Clock.Step(d) }

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, strings.ReplaceAll(fmt.Sprintf(format, args...), w.name, "B"))
}

// notePass traces the writes that reached Azure, and how the pass ended.
func (w *world) notePass(result chaintest.Result) {
	w.last = result
	end := finished
	switch held := result.Hold; {
	case held == nil && result.Err != nil:
		end = "interrupted"
	case held == nil:
	case held.NeedsPerson:
		end = "needs a person: " + held.Code
	case held.Failed:
		end = "fails: " + held.Code
	default:
		end = "waits: " + held.Code
	}
	w.note("%s", strings.Join(append(w.newWrites(), end), ", "))
}

func (w *world) newWrites() (list []string) {
	writes := w.cloud.Log().Calls(w.here(), sim.Writes)
	for _, call := range writes[w.traced:] {
		method, _, _ := strings.Cut(call.Action, " ")
		if !call.Applied {
			method = "refused " + method
		}
		list = append(list, method+" "+call.Target)
	}
	w.traced = len(writes)
	return list
}

// plan traces the step's plan, and any write that making it caused.
func (w *world) plan() {
	plan := w.start().Plan()
	items := w.newWrites()
	add := func(verb string, refs []hold.Ref) {
		for _, ref := range refs {
			items = append(items, strings.TrimSpace(verb+" "+path.Base(ref.Name)+" "+ref.Detail))
		}
	}
	add("deletes", plan.Deletes)
	add("blocked by", plan.Blockers)
	add("keeps", plan.Keeps)
	if plan.Unknown != "" {
		items = append(items, "unconfirmed")
	}
	w.note("plan: [%s]", strings.Join(items, ", "))
}

// says requires the text in the message of the latest hold.
func (w *world) says(text string) {
	w.t.Helper()
	if w.last.Hold == nil || !strings.Contains(w.last.Hold.Message, text) {
		w.t.Errorf("want a hold that says %q, got %+v", text, w.last.Hold)
	}
}

func (w *world) noteRules(suffixes ...string) {
	for _, r := range w.cloud.Rules(w.net) {
		if slices.Contains(suffixes, strings.TrimPrefix(r.Name, w.name)) {
			w.note("%d %s %s %s %s to %s port %s", r.Priority, r.Direction, r.Access, r.Protocol, r.Sources, r.Destinations, r.Ports)
		}
	}
}

func (w *world) here() sim.Filter { return sim.In(w.net.Subscription) }

func (w *world) id(kind armsim.Kind, suffix string) string { return w.net.ID(kind, w.name+suffix) }

func (w *world) place() map[string]string {
	return map[string]string{"cloud": "AzurePublic", "subscription": "sub-shoot", "region": "westeurope", "resourceGroup": "shoot", "securityGroup": "shoot-workers", "name": w.name}
}

// inherited makes a whole bastion as Gardener's controller leaves it: no record and no owner tags.
func (w *world) inherited() {
	_, err := w.cloud.SeedBastion(w.net, "shoot", "cli", office)
	w.must(err)
	w.patch(w.bastion, `{"metadata":{"finalizers":[%q]}}`, chain.DefaultFinalizer(key.BastionChain))
}

// built makes a whole bastion, with its mark and with its place on record.
func (w *world) built() {
	w.inherited()
	w.tagAll(map[string]string{"holdfast-owner": "shoot/cli", "holdfast-management-cluster": w.home})
	w.record = w.place()
}

func (w *world) tagAll(tags map[string]string) {
	for _, part := range w.cloud.Inventory(taggable...) {
		w.must(w.cloud.Tag(part.ID, tags))
	}
}

var taggable = []armsim.Kind{armsim.KindPublicIP, armsim.KindNIC, armsim.KindVM, armsim.KindDisk}

// seed makes one part with an owner mark, and puts the place on record.
func (w *world) seed(kind armsim.Kind, suffix, owner string) {
	w.must(w.cloud.SeedResource(w.net, kind, w.name+suffix, map[string]string{"Holdfast-Owner": owner, "Holdfast-Management-Cluster": w.home}))
	w.record = w.place()
}

func (w *world) removePart(kind armsim.Kind, suffix string) {
	w.must(w.cloud.Remove(w.id(kind, suffix)))
}

func (w *world) addRule(name string, priority int) {
	w.must(w.cloud.AddRule(w.net, armsim.Rule{Name: name, Priority: priority}))
}

func (w *world) refuse(action string, status int, code string) (lift func()) {
	return w.cloud.Log().Inject(sim.Fault{Match: sim.Action(action), Effect: sim.Refuse, Status: status, Code: code})
}

func (w *world) failNext(method string, kind armsim.Kind, code string) {
	w.cloud.FailNext(armsim.Failure{Method: method, Kind: kind, Code: code, Message: "Out of luck."})
}

func (w *world) patch(obj client.Object, format string, args ...any) {
	w.t.Helper()
	w.must(w.client.Patch(w.t.Context(), obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

func (w *world) removeObjects(objects ...client.Object) {
	for _, obj := range objects {
		w.must(w.client.Delete(w.t.Context(), obj))
	}
}

func (w *world) setRanges(blocks ...string) {
	w.patch(w.bastion, `{"spec":{"ingress":[{"ipBlock":%s}]}}`, strings.Join(blocks, `},{"ipBlock":`))
}

func (w *world) withdrawImage() {
	w.patch(w.shoot.Cluster, `{"spec":{"cloudProfile":{"spec":{"machineImages":[]}}}}`)
}
