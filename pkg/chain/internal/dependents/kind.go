// Package dependents joins other kinds' objects to those of a chain, called their owners here.
package dependents

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/watch"
)

// Kind is chain.Dependent, which documents the fields. A pointer to one converts to a pointer to the other.
type Kind struct {
	Object   client.Object
	Keys     func(dependent client.Object) []string
	OwnerKey func(owner metav1.Object) string
	Narrow   func(owner metav1.Object) []client.ListOption
	Selector labels.Selector
	Trim     func(dependent client.Object) client.Object

	EveryChange, Blocks, Optional bool

	OwnerMissing func(ctx context.Context, owner types.NamespacedName, dependents []client.Object) (again bool, err error)
}

// KeyOf returns the key on which an owner is joined, or "" if it can have no dependents.
func (k *Kind) KeyOf(owner metav1.Object) string {
	if k.OwnerKey != nil {
		return k.OwnerKey(owner)
	}
	return owner.GetNamespace() + "/" + owner.GetName()
}

// ListOptions are those that all of an owner's dependents match.
func (k *Kind) ListOptions(owner metav1.Object) *client.ListOptions {
	options := &client.ListOptions{}
	if k.Narrow != nil {
		options.ApplyOptions(k.Narrow(owner))
	}
	return options
}

// OwnerKeys puts all kinds' keys in one index. They are mostly the same, and
// each entry costs a quarter of what the cached object does.
func OwnerKeys(all []*Kind) func(client.Object) []string {
	return func(owner client.Object) (keys []string) {
		for _, k := range all {
			if key := k.KeyOf(owner); key != "" && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
		return keys
	}
}

// keep is what a cache holds of a dependent.
func (k *Kind) keep(obj client.Object) client.Object {
	if k.Trim != nil {
		obj = k.Trim(obj)
	}
	return watch.WithoutBulk(obj)
}

// Concerned returns the keys of the owners that a change matters to.
func (k *Kind) Concerned(c watch.Change) []string {
	switch {
	case c.InFirstList:
		return nil // no owner's pass reads the cache before that list is in it
	case c.Before == nil || c.After == nil:
		return c.Latest().Keys
	case !slices.Equal(c.Before.Keys, c.After.Keys):
		return slices.Concat(c.Before.Keys, c.After.Keys)
	case c.Before.Version == c.After.Version:
		return nil // a later list has repeated it
	case k.matters(c.Before.Object(), c.After.Object()):
		return c.After.Keys
	}
	return nil
}

func (k *Kind) matters(before, after client.Object) bool {
	// Kinds without a generation give no cheaper sign that their content changed.
	return k.EveryChange || before == nil || after == nil || after.GetGeneration() == 0 ||
		before.GetGeneration() != after.GetGeneration() ||
		before.GetUID() != after.GetUID() ||
		!maps.Equal(before.GetLabels(), after.GetLabels()) ||
		!slices.Equal(before.GetFinalizers(), after.GetFinalizers())
}
