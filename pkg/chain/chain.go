// Package chain runs ordered lists of operatorkit resources on
// controller-runtime, and holds each deletion until every one of them has found
// its part gone.
//
// Any resource.Interface runs unchanged, with operatorkit's context flags.
// A resource that knows this package can also say why it waits (package hold),
// keep identifiers on the object (Record), wait for other objects (Dependents)
// and preview its deletion (Planner).
package chain

import (
	"context"
	"slices"
	"strconv"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Chain builds and tears down what stands behind the objects of one kind.
// Only Name, For and Resources are required.
type Chain struct {
	// Name is part of the finalizer and the annotations, so it must never change.
	Name string
	// For is an empty object of the watched kind: a registered type, or an
	// Unstructured or PartialObjectMetadata with its kind set. Resources get
	// an object of this type, from a read that is known to be fresh.
	For client.Object

	// Setup resources run first, in order, both ways. They fill the controller
	// context, and also run for a plan, when they must change nothing.
	Setup []resource.Interface
	// Resources are created in order and deleted in reverse. See also Together.
	Resources []resource.Interface
	// SameOrder deletes in the order of creation, as operatorkit does.
	SameOrder bool
	// NewContext adds an empty controller context to each pass.
	NewContext func(context.Context) context.Context
	// Dependents are the kinds whose changes wake the chain.
	Dependents []*Dependent

	// Finalizer replaces the default, "operatorkit.giantswarm.io/holdfast-<name>".
	Finalizer string
	// NoFinalizer makes the chain add none. Unless it inherits one, it then
	// gets to see only those terminating objects that something else holds.
	NoFinalizer bool
	// Inherits are other controllers' finalizers. The chain never adds them,
	// but tears down an object that has one, and then removes it.
	Inherits []string
	// DeleteOnly leaves objects alone until they are terminating.
	DeleteOnly bool
	// AllTerminating also runs the teardown for terminating objects that have
	// none of the chain's finalizers, so that they can be given a reason.
	AllTerminating bool

	// Selector and Serves narrow which objects are the chain's.
	Selector labels.Selector
	Serves   func(client.Object) bool
	// AnyRelease serves objects whatever their release label or shard.
	AnyRelease bool
	// Unclaimed does without a claim, and keeps a status only while held. It
	// suits a chain that writes nothing but the object itself.
	Unclaimed bool
	// Optional makes a missing CRD of the watched kind mean "nothing to do"
	// instead of "not ready".
	Optional bool
	// Paused replaces IsPaused. It sees only the object's metadata.
	Paused func(metav1.Object) bool

	// Identity gives the chain Inventories. From an object's identifiers it derives the name of
	// what they stand for, such as "account/region/stack", or "" if they are too few. A Setup
	// step must then call Own. It implies VerifyIntent.
	Identity func(identifiers map[string]string) string
	// VerifyIntent tears nothing down for a deletion that nobody meant: one that comes from
	// clusterctl move, or from the removal of the object's CRD or of an owner's.
	VerifyIntent bool
	// Suspended is asked before the first step of each pass, both ways. It returns
	// a reason if no step may run for now, as while an owning Cluster is paused.
	Suspended func(ctx context.Context, obj client.Object) (*hold.Reason, error)
	// MayDelete is asked whenever a step calls WillDelete, on every pass. An error, such as a
	// *hold.Error, or a call of hold.Until refuses the whole batch: the step ends, and sends nothing.
	MayDelete func(ctx context.Context, obj client.Object, refs []hold.Ref) error

	// Receipts leaves an Inventory as the receipt of each teardown, as a chain with an Identity always
	// does. Without that CRD, or the permission to write it, the teardown goes on and leaves none.
	Receipts bool
	// AskedBy tells a receipt who asked for the object's deletion and why, if the object says so.
	AskedBy func(client.Object) (requester, reason string)

	// Explain gives a reason to errors that bring none, such as an SDK's.
	Explain func(error) (hold.Reason, bool)
	// Report is told how each pass ended, before any finalizer is removed. It
	// is the place to write the kind's own status, through PatchStatus.
	Report func(ctx context.Context, obj client.Object, outcome Outcome) error
	// Forced tells whether the kind's own API asks to give up on a terminating
	// object, and why. No step runs then, and a TeardownRecord is stored.
	Forced func(client.Object) (reason string, forced bool)
}

// Outcome is how a pass ended.
type Outcome struct {
	Deleting bool
	// Hold is nil when every step finished.
	Hold *Hold
	// Err is what the held step returned, if it failed.
	Err error
}

// PauseAnnotations stop a chain, deletion included.
func PauseAnnotations() []string {
	return []string{"cluster.x-k8s.io/paused", "operatorkit.giantswarm.io/paused"}
}

// IsPaused reports whether a pause annotation is present and does not say
// "false". Cluster API's own tools set theirs to the empty string.
func IsPaused(obj metav1.Object) bool {
	return slices.ContainsFunc(PauseAnnotations(), func(key string) bool {
		value, present := obj.GetAnnotations()[key]
		paused, err := strconv.ParseBool(value)
		return present && (paused || err != nil)
	})
}

// IsPaused reports whether the chain would leave the object alone for now.
func (c Chain) IsPaused(obj metav1.Object) bool {
	if c.Paused != nil {
		return c.Paused(obj)
	}
	return IsPaused(obj)
}

// DefaultFinalizer is the finalizer of a chain that names no other.
func DefaultFinalizer(chain string) string { return "operatorkit.giantswarm.io/holdfast-" + chain }

// Finalizers are those that the chain removes after a teardown. Its own, if it
// has one, comes first.
func (c Chain) Finalizers() []string {
	switch {
	case c.NoFinalizer:
		return c.Inherits
	case c.Finalizer != "":
		return append([]string{c.Finalizer}, c.Inherits...)
	default:
		return append([]string{DefaultFinalizer(c.Name)}, c.Inherits...)
	}
}

// Steps names the steps in the order in which a pass takes them.
func (c Chain) Steps(deleting bool) []string {
	var names []string
	for _, r := range inOrder(c, c.Setup, c.Ungrouped(), deleting) {
		names = append(names, r.Name())
	}
	return names
}

// CanAbandon reports whether giving up on a step could bring a teardown further.
// The last step of a chain without finalizers is itself what lets the object go.
func (c Chain) CanAbandon(step string) bool {
	steps := c.Steps(true)
	return len(c.Finalizers()) > 0 || len(steps) == 0 || step != steps[len(steps)-1]
}

func inOrder[T any](c Chain, setup, resources []T, deleting bool) []T {
	all := slices.Concat(setup, resources)
	if deleting && !c.SameOrder {
		slices.Reverse(all[len(setup):])
	}
	return all
}

// HasWork is false for objects on which a pass would run no step. It never
// turns true again for a terminating object, which can gain no finalizer.
func (c Chain) HasWork(obj metav1.Object) bool {
	if obj.GetDeletionTimestamp() == nil {
		return !c.DeleteOnly
	}
	return c.tearsDown(obj)
}

// tearsDown reports whether deleting the object, as it is, runs the steps.
func (c Chain) tearsDown(obj metav1.Object) bool {
	finalizers := c.Finalizers()
	return c.AllTerminating || len(finalizers) == 0 || hasAny(obj.GetFinalizers(), finalizers)
}

func hasAny(list, wanted []string) bool {
	return slices.ContainsFunc(list, func(s string) bool { return slices.Contains(wanted, s) })
}

var invalidChainError = &microerror.Error{Kind: "invalidChainError"}

func (c Chain) validate() error {
	if problems := slices.Concat(validation.IsDNS1123Label(c.Name), validation.IsQualifiedName(DefaultFinalizer(c.Name))); len(problems) > 0 {
		return microerror.Maskf(invalidChainError, "name %q: %s", c.Name, problems[0])
	}
	if c.For == nil || len(c.Ungrouped()) == 0 {
		return microerror.Maskf(invalidChainError, "chain %q needs For and at least one resource", c.Name)
	}
	if slices.ContainsFunc(pass.Ungroup[Together](c.Setup), func(s pass.Step) bool { return s.Group != 0 }) {
		return microerror.Maskf(invalidChainError, "chain %q: Setup steps cannot go Together", c.Name)
	}
	steps := c.Steps(false)
	for i, name := range steps {
		if name == "" || slices.Contains(steps[:i], name) {
			return microerror.Maskf(invalidChainError, "chain %q: step name %q is empty or used twice", c.Name, name)
		}
	}
	if slices.ContainsFunc(c.Dependents, (*Dependent).isIncomplete) {
		return microerror.Maskf(invalidChainError, "chain %q: each dependent needs Object and Keys", c.Name)
	}
	return nil
}
