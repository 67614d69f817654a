// Package loop is a running chain: its watches, its queue and its workers.
package loop

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/discovery"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/intent"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/kinds"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/report"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/tracker"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/watch"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// Shared is what all chains of a runner have in common.
type Shared struct {
	Manager          manager.Manager
	Client           client.WithWatch
	Discovery        discovery.DiscoveryInterface
	Logger           micrologger.Logger
	Events           record.EventRecorder
	Metrics          *report.Metrics
	Lease            *lease.Lease
	Timing           schedule.Timing
	Workers          int
	Home             *inventory.Home
	ReceiptRetention time.Duration
	Authorization    authorizationclient.AuthorizationV1Interface
	Scope            kinds.Scope
	// OnForbidden is called when a pass was refused a request.
	OnForbidden func()
}

// Live lists from the API server, within the Scope.
func (s Shared) Live() kinds.Lister {
	return kinds.Lister{Reader: s.Client, Scheme: s.Manager.GetScheme(), Scope: s.Scope, Mapper: s.Manager.GetRESTMapper()}
}

// Chain adds to what a pass needs which objects get one, and what wakes them.
type Chain struct {
	pass.Chain
	Selector labels.Selector
	// Narrower is optional, and sees the whole object.
	Narrower func(client.Object) bool
	// HasWork is false if a pass would run no step. TearsDown is true if a deletion would run them.
	HasWork, TearsDown   func(metav1.Object) bool
	Dependents           []*dependents.Kind
	AnyRelease, Optional bool
	// Inventories is nil unless the chain has an Identity. Its kind is then among Dependents.
	Inventories *inventory.Store
	// Receipts is nil unless the chain leaves any. With an Identity, it is Inventories.
	Receipts *inventory.Store
	// Passes numbers the passes, across restarts of the loop.
	Passes *atomic.Uint64
}

// Serves reports whether the object is this chain's, in this deployment.
func (c Chain) Serves(obj client.Object) bool {
	return c.Selector.Matches(labels.Set(obj.GetLabels())) && (c.Narrower == nil || c.Narrower(obj))
}

// Served is the version at which each of a chain's dependent kinds is served.
type Served map[*dependents.Kind]schema.GroupVersionKind

// Loop lasts as long as the context that New was given.
type Loop struct {
	Chain Chain

	shared     Shared
	env        *pass.Env
	dependents *dependents.Set
	backoff    schedule.Backoff
	// owners holds only the metadata of the watched kind.
	owners *watch.Watch
	proven *proven
	// moved holds, by key, the UIDs of objects that went with clusterctl's annotation, until their Inventories say so.
	moved sync.Map
	// letGo holds, by key and for a moment, the UIDs of objects whose finalizers a pass has removed.
	letGo *cache.Expiring
	// queue is nil until the workers are about to start. Every object gets a pass then.
	queue atomic.Pointer[priorityqueue.PriorityQueue[reconcile.Request]]
}

// New returns a Loop that has yet to Run.
func New(ctx context.Context, shared Shared, chain Chain) *Loop {
	l := &Loop{Chain: chain, shared: shared, backoff: schedule.NewBackoff(shared.Timing), letGo: cache.NewExpiring()}
	l.dependents = dependents.NewSet(ctx, dependents.Config{
		Client: shared.Client, Discovery: shared.Discovery, Live: shared.Live(),
		Workers: shared.Workers, ListTimeout: shared.Timing.PassTimeout, Wake: l.wake,
		HasOwner: func(key string) bool { return len(l.owners.ByKey(key)) > 0 },
	})
	l.proven = newProven(l)
	crds := intent.CRDs{
		Client: shared.Client, Discovery: shared.Discovery, Kind: chain.Kind,
		Latest: func() string { return l.owners.Latest() }, Standing: cache.NewExpiring(), Life: shared.Timing.ProofLife,
	}
	l.env = &pass.Env{
		Chain: chain.Chain, Client: shared.Client, Dependents: l.dependents,
		Clock: clock.RealClock{}, Timing: shared.Timing, Tracker: tracker.New(ctx),
		Reporter: report.Reporter{Logger: shared.Logger, Kind: chain.Kind, Events: shared.Events}, Metrics: shared.Metrics,
		Inventories: chain.Inventories, Receipts: chain.Receipts, Rivals: pass.RivalKind(chain.Chain), RemovedKind: crds.Removed,
		Lease: shared.Lease, Running: ctx, Cached: l.cached, Proven: l.proven, Proofs: l.proven.proofs, Wake: l.wake,
	}
	return l
}

// Run fills the caches, calls synced, and makes passes until the Loop's context ends.
func (l *Loop) Run(served Served, onWatchError toolscache.WatchErrorHandlerWithContext, synced func()) error {
	ctx := l.env.Running
	if filled, err := l.fillCaches(ctx, served, onWatchError); !filled {
		return microerror.Mask(err)
	}
	workers, err := l.newWorkers()
	if err != nil {
		return microerror.Mask(err)
	}
	synced()
	return microerror.Mask(workers.Start(ctx))
}

func (l *Loop) newWorkers() (controller.Controller, error) {
	workers, err := controller.NewUnmanaged(l.Chain.Name, controller.Options{
		Reconciler:              reconcile.Func(l.reconcile),
		MaxConcurrentReconciles: l.shared.Workers,
		SkipNameValidation:      new(true),
		Logger:                  l.shared.Manager.GetLogger(),
	})
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return workers, microerror.Mask(workers.Watch(source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		l.queue.Store(new(queue.(priorityqueue.PriorityQueue[reconcile.Request])))
		allQueued, err := l.owners.Subscribe(l.onOwnerChange)
		if err == nil && allQueued(ctx) {
			go l.findStrayClaims(ctx)
			go l.findMissingOwners()
		}
		return microerror.Mask(err)
	})))
}

// wake is for news from outside the watched kind, which may be later than what the cache has of the object.
func (l *Loop) wake(key types.NamespacedName) {
	l.proven.proofs.Outdate(key)
	l.enqueue(key, 0)
}

func (l *Loop) enqueue(key types.NamespacedName, priority int) {
	if queue := l.queue.Load(); queue != nil {
		(*queue).AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: key})
	}
}

// cached returns the object's metadata, or nil if the selector does not match it. Nobody may change it.
func (l *Loop) cached(key types.NamespacedName) metav1.Object {
	if e := l.owners.Get(key); e != nil {
		return e.Object()
	}
	return nil
}

// Watches reports whether the chain sees a namespace.
func (l *Loop) Watches(namespace string) bool { return l.shared.Scope.Has(namespace) }

// CollectHolds sends the metrics of the objects that the chain holds.
func (l *Loop) CollectHolds(out chan<- prometheus.Metric) {
	report.CollectHolds(out, l.Chain.Name, l.env.Tracker, l.env.Clock.Now())
}
