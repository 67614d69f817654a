package chain

import (
	"context"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/dependents"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Dependent is a kind whose objects belong to those of a chain, called their
// owners here. The two are joined on keys. Release labels play no part.
type Dependent struct {
	// Object is an empty object of the kind, in any form that Chain.For takes.
	// If it names a kind but no version, the best served version is used.
	Object client.Object
	// Keys returns the keys of the owners that a dependent belongs to.
	Keys func(dependent client.Object) []string
	// OwnerKey returns an owner's key from its metadata, or "" if it can have
	// no dependents. The default is "namespace/name", or "/name".
	OwnerKey func(owner metav1.Object) string
	// Narrow returns list options that all of an owner's dependents match. It
	// makes live reads cheaper; the keys still decide.
	Narrow func(owner metav1.Object) []client.ListOption

	// Selector limits what is cached.
	Selector labels.Selector
	// Trim returns what to cache of a dependent, once Keys has seen all of it. It suits a kind that is
	// large and numerous. What comes from the cache is then in that form, and live reads are still whole.
	Trim func(dependent client.Object) client.Object
	// EveryChange also wakes the owner for status and annotations, not only
	// for spec, labels, finalizers, keys, creation and deletion.
	EveryChange bool
	// Blocks says that a teardown can do nothing but wait while one exists. The
	// runner then saves the passes over a short wait; a step must still hold.
	// If it is of the chain's own kind, a cache that was provably fresh a moment ago may tell a teardown's first
	// step that none is left. A step that has itself just shut out new ones must ask LiveDependents.
	Blocks bool
	// Optional lets the chain run while the kind is not served.
	Optional bool

	// OwnerMissing is called with the cached dependents of an owner that the chain does not have: it does
	// not exist, or Selector or Serves leaves it out. It runs outside any pass, so only the Lease fences its
	// writes. If it returns true, it is called again after two poll intervals. It needs the default OwnerKey.
	OwnerMissing func(ctx context.Context, owner types.NamespacedName, dependents []client.Object) (again bool, err error)
}

func (d *Dependent) kind() *dependents.Kind { return (*dependents.Kind)(d) }

func (d *Dependent) isIncomplete() bool { return d.Object == nil || d.Keys == nil }

// ByLabel joins dependents to the owner in their namespace that has the same,
// non-empty value of a label.
func ByLabel(obj client.Object, label string) *Dependent {
	key := func(o metav1.Object) string {
		if o.GetLabels()[label] == "" {
			return ""
		}
		return o.GetNamespace() + "/" + o.GetLabels()[label]
	}
	return &Dependent{
		Object:   obj,
		Keys:     func(dependent client.Object) []string { return []string{key(dependent)} },
		OwnerKey: key,
		Narrow: func(owner metav1.Object) []client.ListOption {
			return []client.ListOption{client.InNamespace(owner.GetNamespace()), client.MatchingLabels{label: owner.GetLabels()[label]}}
		},
	}
}

// Dependents returns the current object's dependents of the given kinds, which must be
// in its chain's list or given to Watch. The cache may say that there are some. That there
// are none comes only from a read that is known to be fresh, followed by a check of the object's UID.
func Dependents(ctx context.Context, kinds ...*Dependent) ([]client.Object, error) {
	return confirmedDependents(ctx, kinds, 0)
}

// AnyDependent is Dependents for a step that needs no names. It returns at
// least one if there is any, without copying thousands out of the cache.
func AnyDependent(ctx context.Context, kinds ...*Dependent) ([]client.Object, error) {
	return confirmedDependents(ctx, kinds, 1)
}

func confirmedDependents(ctx context.Context, kinds []*Dependent, limit int64) ([]client.Object, error) {
	if found, err := cachedDependents(ctx, kinds, limit); err != nil || len(found) > 0 {
		return found, microerror.Mask(err)
	}
	p := pass.From(ctx)
	if len(kinds) == 1 && p.HasNoDependents(ctx, kinds[0].kind()) {
		return nil, nil
	}
	if found, err := LiveDependents(ctx, kinds...); err != nil || len(found) > 0 {
		return found, microerror.Mask(err)
	}
	return nil, microerror.Mask(p.Store().ConfirmIdentity(ctx))
}

// CachedDependents returns what the cache holds. It must never decide that a deletion may go on.
func CachedDependents(ctx context.Context, kinds ...*Dependent) ([]client.Object, error) {
	return cachedDependents(ctx, kinds, 0)
}

func cachedDependents(ctx context.Context, kinds []*Dependent, limit int64) ([]client.Object, error) {
	return listDependents(ctx, kinds, func(p *pass.Pass, k *dependents.Kind) ([]client.Object, error) {
		return p.Dependents().Cached(ctx, k, p.Object(), limit)
	})
}

// LiveDependents returns what the API server holds.
func LiveDependents(ctx context.Context, kinds ...*Dependent) ([]client.Object, error) {
	return listDependents(ctx, kinds, func(p *pass.Pass, k *dependents.Kind) ([]client.Object, error) {
		return p.Dependents().Live(ctx, k, p.Object())
	})
}

func listDependents(ctx context.Context, kinds []*Dependent, list func(*pass.Pass, *dependents.Kind) ([]client.Object, error)) ([]client.Object, error) {
	p := pass.From(ctx)
	if p == nil {
		return nil, microerror.Mask(noPassError)
	}
	var found []client.Object
	for _, d := range kinds {
		objects, err := list(p, d.kind())
		if err != nil {
			return nil, microerror.Mask(err)
		}
		found = append(found, objects...)
	}
	return found, nil
}

// Watch makes a kind that is known only at run time a dependent of the current object, and
// returns once its cache is filled. Call it in each pass that needs the kind. It fails if
// the kind is not served or may not be watched, and the object gets a pass if that happens later.
//
// Objects that pass the same pointer share one watch. It stops when each of them has called
// Unwatch, or the chain is done with it. OwnerKey gets the whole object, not only its metadata.
func Watch(ctx context.Context, d *Dependent) error {
	p := pass.From(ctx)
	if p == nil {
		return microerror.Mask(noPassError)
	}
	if d.isIncomplete() {
		return microerror.Maskf(invalidChainError, "a dependent needs Object and Keys")
	}
	return microerror.Mask(p.Watch(ctx, d.kind()))
}

// Unwatch undoes Watch for the current object.
func Unwatch(ctx context.Context, d *Dependent) {
	if p := pass.From(ctx); p != nil && !p.Planning() {
		p.Dependents().Unwatch(d.kind(), p.Object())
	}
}

// ServedAs returns the version at which a dependent's kind is being watched, if it is served.
func ServedAs(ctx context.Context, d *Dependent) (schema.GroupVersionKind, bool) {
	if p := pass.From(ctx); p != nil {
		return p.Dependents().ServedAs(d.kind())
	}
	return schema.GroupVersionKind{}, false
}

// Refs refers to objects that know their kind, as those from Dependents do.
func Refs(objects []client.Object) []hold.Ref {
	var refs []hold.Ref
	for _, obj := range objects {
		refs = append(refs, hold.Object(obj.GetObjectKind().GroupVersionKind(), obj))
	}
	return refs
}
