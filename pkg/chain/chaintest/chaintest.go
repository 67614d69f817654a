// Package chaintest runs one step of a chain in a test, with a fake clock and no
// API server. The passes are the runner's own, so a step meets the same record,
// holds, fence and events as in a cluster.
package chaintest

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/giantswarm/micrologger"
	"github.com/giantswarm/micrologger/loggermeta"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/report"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/tracker"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// Config describes the step and its object. Client, Object, and Step or Steps are required.
type Config struct {
	// Chain is the chain's name; "test" when empty.
	Chain string
	// Setup runs before Step in every pass.
	Setup []resource.Interface
	Step  resource.Interface
	// Steps take the place of Step, for a test of how steps work together. They are deleted in reverse.
	Steps []resource.Interface
	// NewContext, Dependents and Explain are as in chain.Chain. A kind that is not in Dependents counts as not served.
	NewContext func(context.Context) context.Context
	Dependents []*chain.Dependent
	Explain    func(error) (hold.Reason, bool)
	// Identity and Suspended are as in chain.Chain. With an Identity, the client's scheme needs holdfast's types.
	Identity  func(identifiers map[string]string) string
	Suspended func(context.Context, client.Object) (*hold.Reason, error)
	// MayDelete, Receipts and AskedBy are as in chain.Chain.
	MayDelete func(ctx context.Context, obj client.Object, refs []hold.Ref) error
	Receipts  bool
	AskedBy   func(client.Object) (requester, reason string)
	// ManagementCluster is the id in the object's mark; "home" when empty.
	ManagementCluster string
	// Namespaces are as for Runner.WatchNamespaces.
	Namespaces []string

	// Client stands for the API server. It usually comes from NewClient.
	Client client.Client
	// Object is created if it is missing, and read again after each pass.
	Object client.Object
	// Record is what earlier passes have recorded. If it is nil, the object is new and
	// pristine, unless it already has the chain's finalizer.
	Record map[string]string
}

// Runner makes passes over one object. What a pass stores is there for the next.
type Runner struct {
	// Clock is what chain.Now reads. It stands still until the test moves it.
	Clock *clocktesting.FakeClock

	t      testing.TB
	obj    client.Object
	env    *pass.Env
	events *eventLog
	scope  kinds.Scope
}

// Result is how a pass ended.
type Result struct {
	// Code is that of Hold, or "" if the step finished.
	Code string
	Hold *chain.Hold
	// Err is what the step returned if it failed. A wait is no failure.
	Err error
	// Record holds the identifiers after the pass.
	Record map[string]string
	// Remarks are those that stand after the pass.
	Remarks map[string]string
	// Events are the reasons of the events that the pass emitted. A new hold emits its code.
	Events []string
	// After is the time to the next pass, with chain.DefaultPollInterval. It is zero after a failure that backs off.
	After time.Duration
}

// New stores the object and returns a Runner for it.
func New(t testing.TB, config Config) *Runner {
	t.Helper()
	r := &Runner{Clock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second)), t: t, obj: config.Object, events: &eventLog{}, scope: config.Namespaces}
	kind, err := config.Client.GroupVersionKindFor(config.Object)
	r.must(err)
	logger, err := micrologger.New(micrologger.Config{IOWriter: io.Discard})
	r.must(err)

	var steps []pass.Step
	for _, s := range config.Setup {
		steps = append(steps, pass.Step{Interface: s, Setup: true})
	}
	if config.Step != nil {
		config.Steps = []resource.Interface{config.Step}
	}
	for _, s := range pass.Ungroup[chain.Together](config.Steps) {
		s.Plan = pass.PlanOf[chain.Plan](s.Interface)
		steps = append(steps, s)
	}
	teardown := slices.Clone(steps)
	slices.Reverse(teardown[len(config.Setup):])
	name := cmp.Or(config.Chain, "test")
	listed := newListedDependents(config.Client, config.Dependents)
	r.env = &pass.Env{
		Chain: pass.Chain{
			Name: name, Kind: kind, Prototype: config.Object, Create: steps, Delete: teardown,
			Finalizers: []string{chain.DefaultFinalizer(name)}, NewContext: config.NewContext, Explain: config.Explain,
			Identity: config.Identity, VerifyIntent: config.Identity != nil, Suspended: config.Suspended,
			MayDelete: config.MayDelete, AskedBy: config.AskedBy,
			IsPaused: func(metav1.Object) bool { return false }, CanAbandon: func(string) bool { return true },
		},
		Client:     config.Client,
		Dependents: listed,
		Clock:      r.Clock,
		Timing:     schedule.Timing{PassTimeout: chain.DefaultPassTimeout, PollInterval: chain.DefaultPollInterval, Resync: chain.DefaultResync},
		Tracker:    tracker.New(t.Context()),
		Reporter:   report.Reporter{Logger: logger, Kind: kind, Events: r.events},
		Metrics:    report.NewMetrics(),
		Running:    t.Context(),
		Cached:     func(types.NamespacedName) metav1.Object { return r.obj },
		Wake:       func(types.NamespacedName) {},
	}
	if config.Identity != nil || config.Receipts {
		r.env.Receipts = inventory.NewStore(config.Client, inventory.KnownHome(cmp.Or(config.ManagementCluster, "home")), r.Clock, name, kind)
	}
	if config.Identity != nil {
		r.env.Inventories = r.env.Receipts
		r.env.Rivals = pass.RivalKind(r.env.Chain)
		r.env.RemovedKind = func(context.Context, client.Object) (string, error) { return "", nil }
		listed.listed.Insert(r.env.Inventories.Dependent)
	}
	r.store(config.Record)
	return r
}

// store leaves the object as the runner's first write would have, so that Delete can be the first call.
func (r *Runner) store(record map[string]string) {
	r.t.Helper()
	err := r.env.Client.Get(r.t.Context(), client.ObjectKeyFromObject(r.obj), r.obj)
	if apierrors.IsNotFound(err) {
		err = r.env.Client.Create(r.t.Context(), r.obj)
	}
	r.must(err)
	key := chain.StatusAnnotation(r.env.Chain.Name)
	r.change(func() {
		isNew := r.obj.GetDeletionTimestamp() == nil && controllerutil.AddFinalizer(r.obj, r.env.Chain.Finalizers[0]) && r.obj.GetAnnotations()[key] == ""
		if isNew || record != nil {
			r.annotate(key, status.Encode(chain.Status{Phase: chain.PhaseReconciling, Record: record, Pristine: record == nil}))
		}
	})
}

// Create makes one pass over the live object.
func (r *Runner) Create() Result {
	r.t.Helper()
	if r.refresh(); r.obj.GetDeletionTimestamp() != nil {
		r.t.Fatal("Create was called for an object that is being deleted")
	}
	return r.run()
}

// Delete requests the object's deletion, if nobody has, and makes one pass. If the step finishes, the finalizer goes.
func (r *Runner) Delete() Result {
	r.t.Helper()
	if r.refresh(); r.obj.GetDeletionTimestamp() == nil {
		r.must(r.env.Client.Delete(r.t.Context(), r.obj))
	}
	return r.run()
}

// Plan returns the step's part of a TeardownPlan. The fence refuses every write meanwhile.
func (r *Runner) Plan() v1alpha1.StepPlan {
	r.t.Helper()
	steps := r.Preview(nil).Steps
	return steps[len(steps)-1]
}

// Preview returns the whole answer to a TeardownPlan, under assumptions if there are any.
func (r *Runner) Preview(assume *v1alpha1.PlanAssumptions) v1alpha1.TeardownPlanStatus {
	r.t.Helper()
	return *r.read().Plan(r.scope.Into(r.t.Context()), assume, true)
}

// Abandon gives up on steps, as a person would. It replaces earlier requests.
func (r *Runner) Abandon(steps ...string) {
	r.t.Helper()
	var requests []chain.Abandonment
	for _, step := range steps {
		requests = append(requests, chain.Abandonment{UID: r.obj.GetUID(), Step: step, Reason: "testing"})
	}
	text, err := json.Marshal(requests)
	r.must(err)
	r.change(func() { r.annotate(chain.AbandonAnnotation(r.env.Chain.Name), string(text)) })
}

// Adopt asks for an adoption, as holdfast adopt does.
func (r *Runner) Adopt() {
	r.t.Helper()
	asked := request.Request{UID: r.obj.GetUID(), Reason: "testing", Time: metav1.NewTime(r.Clock.Now())}
	r.change(func() { r.annotate(request.Annotation(r.env.Chain.Name, v1alpha1.ActionAdopt), asked.Encode()) })
}

// Approve allows the change that a hold's Approval names, as holdfast approve does.
func (r *Runner) Approve(approval string) {
	r.t.Helper()
	asked := request.Request{UID: r.obj.GetUID(), Reason: "testing", Time: metav1.NewTime(r.Clock.Now()), Subject: approval}
	r.change(func() { r.annotate(request.Annotation(r.env.Chain.Name, v1alpha1.ActionApprove), asked.Encode()) })
}

func (r *Runner) run() Result {
	r.t.Helper()
	p := r.read()
	ended := p.Run(loggermeta.NewContext(r.scope.Into(r.t.Context()), loggermeta.New()), 0)
	stored, _ := p.Status() // a damaged one has been replaced
	result := Result{Hold: ended.Hold, Err: ended.Err, Record: stored.Record, Remarks: stored.Remarks, Events: r.events.take(), After: ended.After}
	if ended.Hold != nil {
		result.Code = ended.Hold.Code
	} else if ended.Err != nil {
		result.Code = chain.CodeError // an interrupted pass stores no hold, but has not finished either
	}
	r.refresh()
	return result
}

func (r *Runner) read() *pass.Pass {
	r.t.Helper()
	p, err := pass.Read(r.t.Context(), r.env, client.ObjectKeyFromObject(r.obj))
	r.must(err)
	if p == nil {
		r.t.Fatal("the object is gone")
	}
	return p
}

func (r *Runner) refresh() {
	r.t.Helper()
	r.must(client.IgnoreNotFound(r.env.Client.Get(r.t.Context(), client.ObjectKeyFromObject(r.obj), r.obj)))
}

func (r *Runner) change(edit func()) {
	r.t.Helper()
	before := r.obj.DeepCopyObject().(client.Object)
	edit()
	r.must(r.env.Client.Patch(r.t.Context(), r.obj, client.MergeFrom(before)))
}

func (r *Runner) annotate(key, value string) {
	r.obj.SetAnnotations(labels.Merge(r.obj.GetAnnotations(), labels.Set{key: value}))
}

func (r *Runner) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
