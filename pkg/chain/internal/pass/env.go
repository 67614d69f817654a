// Package pass is one walk through a chain's steps for one object.
package pass

import (
	"context"
	"errors"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fresh"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/report"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/tracker"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// ErrNeedsSetup is chain.ErrNeedsSetup.
var ErrNeedsSetup = errors.New("the step that prepares its clients did not finish")

// Env is what every pass of one chain is given.
type Env struct {
	Chain Chain
	// Client reads live, and asks fence.Required before each write.
	Client     client.Client
	Dependents Dependents
	Clock      clock.PassiveClock
	Timing     schedule.Timing
	Tracker    *tracker.Tracker
	Reporter   report.Reporter
	Metrics    *report.Metrics

	// Inventories is nil unless the chain has an Identity.
	Inventories *inventory.Store
	// Receipts is nil unless the chain leaves any. With an Identity, it is Inventories.
	Receipts *inventory.Store
	// Rivals comes from RivalKind. Passes that share it share their lists.
	Rivals *dependents.Kind
	// RemovedKind returns the name of a CRD or a kind whose removal is why an object is terminating, or "".
	RemovedKind func(context.Context, client.Object) (string, error)

	// Lease may be nil. Running ends when the chain stops.
	Lease   *lease.Lease
	Running context.Context
	// Cached returns an object's metadata, or nil once the chain's selector no longer matches it.
	Cached func(types.NamespacedName) metav1.Object
	// Proven and Proofs are nil where there is no cache.
	Proven Proven
	Proofs *fresh.Proofs
	// Wake queues a pass.
	Wake func(types.NamespacedName)
}

// Claims reads the chain's claims.
func (e *Env) Claims() fence.Claims {
	if e.Chain.Unclaimed {
		return fence.Claims{Chain: e.Chain.Name}
	}
	return fence.Claims{Chain: e.Chain.Name, Lease: e.Lease}
}

// Chain is as much of a chain.Chain as a pass needs. The hooks may be nil, except IsPaused and CanAbandon.
type Chain struct {
	Name      string
	Kind      schema.GroupVersionKind
	Prototype client.Object
	// Create and Delete are each in the order in which they are taken.
	Create, Delete []Step
	// Finalizers are removed after a teardown. The first is added, unless NoFinalizer is set.
	Finalizers                           []string
	NoFinalizer, Unclaimed, VerifyIntent bool

	NewContext func(context.Context) context.Context
	IsPaused   func(metav1.Object) bool
	CanAbandon func(step string) bool
	Explain    func(error) (hold.Reason, bool)
	Report     func(context.Context, client.Object, Outcome) error
	Forced     func(client.Object) (reason string, forced bool)
	Identity   func(identifiers map[string]string) string
	Suspended  func(context.Context, client.Object) (*hold.Reason, error)
	MayDelete  func(context.Context, client.Object, []hold.Ref) error
	AskedBy    func(client.Object) (requester, reason string)
}

// Step is a resource in a chain.
type Step struct {
	resource.Interface
	Setup bool
	// Group is the same for the members of a chain.Together, and otherwise 0.
	Group int
	// Plan is nil if the resource cannot plan.
	Plan func(ctx context.Context, obj any) (StepPlan, error)
}

// Outcome is chain.Outcome.
type Outcome struct {
	Deleting bool
	Hold     *status.Hold
	Err      error
}

// Dependents finds an object's dependents. dependents.Set documents the methods.
type Dependents interface {
	ServedAs(*dependents.Kind) (schema.GroupVersionKind, bool)
	Cached(ctx context.Context, k *dependents.Kind, owner metav1.Object, limit int64) ([]client.Object, error)
	Live(ctx context.Context, k *dependents.Kind, owner metav1.Object) ([]client.Object, error)
	Search(ctx context.Context, k *dependents.Kind, gvk schema.GroupVersionKind, key string) ([]client.Object, error)
	Watch(ctx, lifetime context.Context, k *dependents.Kind, owner metav1.Object, key string) error
	Unwatch(k *dependents.Kind, owner metav1.Object)
}

// Proven answers from the caches while they are provably fresh.
type Proven interface {
	// Object returns nil if the object has to be read live.
	Object(context.Context, types.NamespacedName) client.Object
	// HasNoDependents returns false if that has to be asked live.
	HasNoDependents(ctx context.Context, k *dependents.Kind, owner client.Object) bool
}

func (c Chain) steps(deleting bool) []Step {
	if deleting {
		return c.Delete
	}
	return c.Create
}

func (c Chain) stepNames(deleting bool) (names []string) {
	for _, s := range c.steps(deleting) {
		names = append(names, s.Name())
	}
	return names
}
