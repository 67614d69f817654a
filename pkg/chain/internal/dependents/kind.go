// Package dependents joins other kinds' objects to those of a chain, called their owners here.
package dependents

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Kind is chain.Dependent, which documents the fields. A pointer to one converts to a pointer to the other.
type Kind struct {
	Object   client.Object
	Keys     func(dependent client.Object) []string
	OwnerKey func(owner metav1.Object) string
	Narrow   func(owner metav1.Object) []client.ListOption
	Selector labels.Selector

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

// Handler calls wake with the owners' keys of each dependent that comes, goes, or changes in a way that matters.
func (k *Kind) Handler(wake func(key string)) toolscache.ResourceEventHandlerDetailedFuncs {
	wakeOwners := func(event any) {
		if last, missed := event.(toolscache.DeletedFinalStateUnknown); missed {
			event = last.Obj
		}
		if obj, ok := event.(client.Object); ok {
			for _, key := range k.Keys(obj) {
				wake(key)
			}
		}
	}
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, inFirstList bool) {
			if !inFirstList { // no owner's pass reads the cache before that list is in it
				wakeOwners(obj)
			}
		},
		UpdateFunc: func(before, after any) {
			if k.matters(before.(client.Object), after.(client.Object)) {
				wakeOwners(before)
				wakeOwners(after)
			}
		},
		DeleteFunc: wakeOwners,
	}
}

func (k *Kind) matters(before, after client.Object) bool {
	// Kinds without a generation give no cheaper sign that their content changed.
	return k.EveryChange || after.GetGeneration() == 0 ||
		before.GetGeneration() != after.GetGeneration() ||
		before.GetUID() != after.GetUID() ||
		!maps.Equal(before.GetLabels(), after.GetLabels()) ||
		!slices.Equal(before.GetFinalizers(), after.GetFinalizers()) ||
		!slices.Equal(k.Keys(before), k.Keys(after))
}
