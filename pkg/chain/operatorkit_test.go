package chain_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/giantswarm/micrologger/microloggertest"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/cachekeycontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/finalizerskeptcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/reconciliationcanceledcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/resourcecanceledcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/updateallowedcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/resource/crud"
	"github.com/giantswarm/operatorkit/v7/pkg/resource/k8s/configmapresource"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// colourMap wants one ConfigMap with the Widget's colour.
type colourMap struct{ clients kubernetes.Interface }

func (m colourMap) GetCurrentState(ctx context.Context, obj any) ([]*corev1.ConfigMap, error) {
	current, err := m.clients.CoreV1().ConfigMaps(obj.(*object).GetNamespace()).Get(ctx, "colour", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return []*corev1.ConfigMap{current}, err
}

func (colourMap) GetDesiredState(_ context.Context, obj any) ([]*corev1.ConfigMap, error) {
	colour, _, err := unstructured.NestedString(obj.(*object).Object, "spec", "colour")
	return []*corev1.ConfigMap{{
		ObjectMeta: metav1.ObjectMeta{Namespace: obj.(*object).GetNamespace(), Name: "colour"},
		Data:       map[string]string{"colour": colour},
	}}, err
}

func (w *world) configMapResource() *crud.Resource {
	clients := kubernetes.NewForConfigOrDie(w.Config)
	operations, err := configmapresource.New(configmapresource.Config{K8sClient: clients, Logger: microloggertest.New(), StateGetter: colourMap{clients}, Name: "colour"})
	e2e.Must(w.T, err)
	configMaps, err := crud.NewResource(crud.ResourceConfig{CRUD: operations, Logger: microloggertest.New()})
	e2e.Must(w.T, err)
	return configMaps
}

type guardedCRUD struct{ *crud.Resource }

func (guardedCRUD) EnsureDeleted(ctx context.Context, _ any) error {
	finalizerskeptcontext.SetKept(ctx)
	return nil
}

func TestAResourceThatEmbedsACRUDResourceKeepsItsOwnMethods(t *testing.T) {
	w := newWorld(t)
	w.start(chainOf(guardedCRUD{w.configMapResource()}))
	obj := w.readyWidget("one")
	w.Delete(obj)
	w.Held(obj, name, chain.CodeFinalizerKept)
	w.Get(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "colour"}})
}

func TestOperatorkitsConfigMapResourceRunsUnchanged(t *testing.T) {
	w := newWorld(t)
	w.start(chainOf(w.configMapResource()))

	obj := w.readyWidget("one")
	made := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "colour"}}
	w.Get(made)
	w.Patch(obj, `{"spec":{"colour":"red"}}`)
	w.Eventually(func() error {
		if w.Get(made); made.Data["colour"] != "red" {
			return fmt.Errorf("the ConfigMap holds %v", made.Data)
		}
		return nil
	})
	w.Delete(obj)
	w.Gone(obj)
	equal(t, "the ConfigMap is gone", true, apierrors.IsNotFound(w.Refresh(t.Context(), made)))
}

func TestOperatorkitsFlagsKeepTheirMeaning(t *testing.T) {
	tests := map[string]struct {
		set func(context.Context)
		// next is what the following step sees, and empty if it must not run.
		next, heldWith string
	}{
		"kept goes on and keeps":                {set: finalizerskeptcontext.SetKept, next: "canceled=false updates=false", heldWith: chain.CodeFinalizerKept},
		"canceled stops and keeps":              {set: reconciliationcanceledcontext.SetCanceled, heldWith: chain.CodeCanceled},
		"a canceled resource ends only itself":  {set: resourcecanceledcontext.SetCanceled, next: "canceled=false updates=false"},
		"allowed updates reach the later steps": {set: updateallowedcontext.SetUpdateAllowed, next: "canceled=false updates=true"},
	}
	for title, tc := range tests {
		t.Run(title, func(t *testing.T) {
			w := newWorld(t)
			c := chainOf(
				widget.Step{Called: "sets", Delete: func(ctx context.Context, _ *object) error { tc.set(ctx); return nil }},
				widget.Step{Called: "next", Delete: func(ctx context.Context, _ *object) error {
					w.steps.add(fmt.Sprintf("canceled=%t updates=%t", resourcecanceledcontext.IsCanceled(ctx), updateallowedcontext.IsUpdateAllowed(ctx)))
					return nil
				}},
			)
			c.SameOrder = true
			w.start(c)
			obj := w.readyWidget("one")
			w.Delete(obj)
			if tc.heldWith == "" {
				w.Gone(obj)
			} else {
				equal(t, "step", "sets", w.Held(obj, name, tc.heldWith).Step)
			}
			equal(t, "what the next step saw", tc.next, append(w.steps.read(), "")[0])
		})
	}
}

func TestEachPassHasItsOwnCacheKey(t *testing.T) {
	w := newWorld(t)
	note := func(ctx context.Context, _ *object) error {
		key, _ := cachekeycontext.FromContext(ctx)
		w.steps.add(key)
		return nil
	}
	w.start(chainOf(widget.Step{Called: "a", Create: note, Delete: note}, widget.Step{Called: "b", Create: note}))
	obj := w.readyWidget("one")
	w.Delete(obj)
	w.Gone(obj)
	// The numbers vary, because answering another test's plan takes one too.
	if keys := w.steps.read(); len(keys) != 3 || keys[0] == "" || keys[0] != keys[1] || keys[2] == "" || keys[2] == keys[0] {
		t.Errorf("want one key for both creates and another for the delete, got %q", keys)
	}
}
