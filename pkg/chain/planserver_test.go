package chain_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

func (w *world) planFor(obj *object) *v1alpha1.TeardownPlan {
	return &v1alpha1.TeardownPlan{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "by-hand"},
		Spec:       v1alpha1.TeardownPlanSpec{Target: v1alpha1.PlanTarget{Group: obj.GroupVersionKind().Group, Kind: obj.GetKind(), Name: obj.GetName()}},
	}
}

func TestAnObjectWithoutTheFinalizerHasNoPlan(t *testing.T) {
	w := newWorld(t)
	w.start(w.cloudChain(&atomic.Bool{}))
	obj := widget.New(w.Namespace, "one", w.Release)
	obj.SetAnnotations(map[string]string{chain.PauseAnnotations()[0]: "true"})
	w.Create(obj)
	equal(t, "answer", `Widget "one" has no finalizer of chain widget, so deleting it runs no step`, w.Plan(obj).Error)
}

func TestAPlanForAnEarlierObjectOfTheNameIsRefused(t *testing.T) {
	w := newWorld(t)
	w.start(w.cloudChain(&atomic.Bool{}))
	plan := w.planFor(w.readyWidget("one"))
	plan.Spec.Target.UID = "an-earlier-one"
	w.Create(plan)
	w.Eventually(func() error {
		if w.Get(plan); plan.Status.AnsweredAt == nil {
			return errors.New("no answer")
		}
		return nil
	})
	equal(t, "answer", `Widget "one" was replaced by another object of the same name`, plan.Status.Error)
}

func TestATenantGetsNoPlanForAnotherNamespace(t *testing.T) {
	w := newWorld(t)
	w.start(w.cloudChain(&atomic.Bool{}))
	tenants := w.planFor(w.readyWidget("one"))
	tenants.Spec.Target.Namespace = w.Namespace
	own := tenants.DeepCopy()
	tenants.Namespace = w.Namespace + "-tenant"
	e2e.Must(t, w.EnsureNamespace(t.Context(), tenants.Namespace))
	w.Create(tenants, own)
	isAnswered := func(plan *v1alpha1.TeardownPlan, want bool) func() error {
		return func() error {
			if w.Get(plan); (plan.Status.AnsweredAt != nil) != want {
				return fmt.Errorf("the plan in %s has the status %+v", plan.Namespace, plan.Status)
			}
			return nil
		}
	}
	w.Eventually(isAnswered(own, true))
	w.Consistently(isAnswered(tenants, false))
}

func TestOldPlansAreRemoved(t *testing.T) {
	w := newWorld(t)
	// Only the API server sets an object's age, so the operator is told another.
	var aged atomic.Bool
	created := regexp.MustCompile(`"creationTimestamp":"\d{4}`)
	w.start(w.cloudChain(&atomic.Bool{}), intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil || !aged.Load() || !strings.HasSuffix(r.URL.Path, w.Namespace+"/teardownplans/by-hand") {
			return response, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		response.Body = io.NopCloser(bytes.NewReader(created.ReplaceAll(body, []byte(`"creationTimestamp":"2020`))))
		return response, err
	}))
	plan := w.planFor(w.readyWidget("one"))
	w.Create(plan)
	w.Consistently(func() error { return w.Refresh(t.Context(), plan) })
	aged.Store(true)
	w.Patch(plan, `{"metadata":{"labels":{"looked-at":"again"}}}`)
	w.Gone(plan)
}
