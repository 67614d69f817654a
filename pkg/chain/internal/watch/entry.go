package watch

import (
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Entry is one version of an object in a cache. Nobody may change it, or its Object.
type Entry struct {
	Name    types.NamespacedName
	Version string
	Keys    []string

	object atomic.Pointer[client.Object]
}

// Object is what was kept of the object, or nil.
func (e *Entry) Object() client.Object {
	if kept := e.object.Load(); kept != nil {
		return *kept
	}
	return nil
}

// Fill keeps the object after all. It must be of the entry's version.
func (e *Entry) Fill(obj client.Object) { e.object.Store(&obj) }

// GetObjectMeta gives client-go the name and the version.
func (e *Entry) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.Name.Namespace, Name: e.Name.Name, ResourceVersion: e.Version}
}

func (o Options) toEntry(item any) (any, error) {
	obj, ok := item.(client.Object)
	if !ok {
		return item, nil // it is one already
	}
	obj.GetObjectKind().SetGroupVersionKind(o.Object.GetObjectKind().GroupVersionKind())
	e := &Entry{Name: client.ObjectKeyFromObject(obj), Version: obj.GetResourceVersion()}
	var kept client.Object
	if kept, e.Keys = o.Keep(obj); kept != nil {
		e.Fill(kept)
	}
	return e, nil
}

// WithoutBulk keeps the largest fields out of a cache. On a Secret, kubectl's annotation would also hold the data.
func WithoutBulk(obj client.Object) client.Object {
	obj.SetManagedFields(nil)
	if annotations := obj.GetAnnotations(); annotations[corev1.LastAppliedConfigAnnotation] != "" {
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		obj.SetAnnotations(annotations)
	}
	return obj
}

// Change is an event. Before is nil for a new object, and After for one that has gone.
type Change struct {
	Before, After *Entry
	// InFirstList is set for an object that was there when the watch began.
	InFirstList bool
	// Version is that of the event. It is "" for a deletion that only a later list has shown.
	Version string
}

// Latest is After, or else Before.
func (c Change) Latest() *Entry {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

func handler(onChange func(Change)) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(item any, inFirstList bool) {
			onChange(Change{After: item.(*Entry), InFirstList: inFirstList, Version: item.(*Entry).Version})
		},
		UpdateFunc: func(before, after any) {
			onChange(Change{Before: before.(*Entry), After: after.(*Entry), Version: after.(*Entry).Version})
		},
		DeleteFunc: func(item any) {
			if missed, ok := item.(toolscache.DeletedFinalStateUnknown); !ok {
				onChange(Change{Before: item.(*Entry), Version: item.(*Entry).Version})
			} else if last, ok := missed.Obj.(*Entry); ok {
				onChange(Change{Before: last})
			}
		},
	}
}
