package chain

import (
	"context"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	// EveryChange also wakes the owner for status and annotations, not only
	// for spec, labels, finalizers, keys, creation and deletion.
	EveryChange bool
	// Blocks says that a teardown can do nothing but wait while one exists. The
	// runner then saves the passes over a short wait; a step must still hold.
	Blocks bool
	// Optional lets the chain run while the kind is not served.
	Optional bool
}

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

// Dependents returns the current object's dependents of the given kinds, which
// must be in its chain's list. The cache may say that there are some. That there
// are none comes only from live reads, followed by a check of the object's UID.
func Dependents(ctx context.Context, kinds ...*Dependent) ([]client.Object, error) {
	found, err := CachedDependents(ctx, kinds...)
	if err != nil || len(found) > 0 {
		return found, microerror.Mask(err)
	}
	return confirmedDependents(ctx, kinds)
}

func confirmedDependents(ctx context.Context, kinds []*Dependent) ([]client.Object, error) {
	if found, err := LiveDependents(ctx, kinds...); err != nil || len(found) > 0 {
		return found, microerror.Mask(err)
	}
	return nil, microerror.Mask(passFrom(ctx).confirmIdentity(ctx))
}

// AnyDependent is Dependents for a step that needs no names. It returns at
// least one if there is any, without copying thousands out of the cache.
func AnyDependent(ctx context.Context, kinds ...*Dependent) ([]client.Object, error) {
	found, err := listDependents(ctx, kinds, func(p *pass, d *Dependent, key string) ([]client.Object, error) {
		return p.listCached(ctx, d, key, client.Limit(1))
	})
	if err != nil || len(found) > 0 {
		return found, microerror.Mask(err)
	}
	return confirmedDependents(ctx, kinds)
}

// CachedDependents returns what the cache holds. It must never decide that a deletion may go on.
func CachedDependents(ctx context.Context, kinds ...*Dependent) ([]client.Object, error) {
	return listDependents(ctx, kinds, func(p *pass, d *Dependent, key string) ([]client.Object, error) {
		return p.listCached(ctx, d, key)
	})
}

func (l *loop) listCached(ctx context.Context, d *Dependent, key string, options ...client.ListOption) (found []client.Object, err error) {
	options = append(options, client.MatchingFields{keyIndex: key})
	_, err = l.eachOfPage(ctx, l.dependents[d], newObject(d.Object, l.kinds.dependents[d]), options, func(obj client.Object) { found = append(found, obj) })
	return found, microerror.Mask(err)
}

// LiveDependents returns what the API server holds.
func LiveDependents(ctx context.Context, kinds ...*Dependent) ([]client.Object, error) {
	return listDependents(ctx, kinds, func(p *pass, d *Dependent, key string) ([]client.Object, error) {
		options := &client.ListOptions{}
		if d.Narrow != nil {
			options.ApplyOptions(d.Narrow(p.obj))
		}
		return p.listLive(ctx, d, key, options)
	})
}

// ServedAs returns the version at which a dependent's kind is being watched, if it is served.
func ServedAs(ctx context.Context, d *Dependent) (schema.GroupVersionKind, bool) {
	p := passFrom(ctx)
	if p == nil {
		return schema.GroupVersionKind{}, false
	}
	gvk, served := p.kinds.dependents[d]
	return gvk, served
}

// Refs refers to objects that know their kind, as those from Dependents do.
func Refs(objects []client.Object) []hold.Ref {
	var refs []hold.Ref
	for _, obj := range objects {
		refs = append(refs, hold.Object(obj.GetObjectKind().GroupVersionKind(), obj))
	}
	return refs
}

func listDependents(ctx context.Context, kinds []*Dependent, list func(*pass, *Dependent, string) ([]client.Object, error)) ([]client.Object, error) {
	p := passFrom(ctx)
	if p == nil {
		return nil, microerror.Mask(noPassError)
	}
	var found []client.Object
	for _, d := range kinds {
		gvk, served := p.kinds.dependents[d]
		if !served {
			return nil, microerror.Maskf(missingCRDError, "dependents of type %T %s are not served, or not in the chain's list", d.Object, d.Object.GetObjectKind().GroupVersionKind().Kind)
		}
		key := d.ownerKey(p.obj)
		if key == "" {
			continue
		}
		objects, err := list(p, d, key)
		if err != nil {
			return nil, microerror.Mask(err)
		}
		for _, obj := range objects {
			obj.GetObjectKind().SetGroupVersionKind(gvk)
		}
		found = append(found, objects...)
	}
	return found, nil
}

func (d *Dependent) ownerKey(owner metav1.Object) string {
	if d.OwnerKey != nil {
		return d.OwnerKey(owner)
	}
	return owner.GetNamespace() + "/" + owner.GetName()
}
