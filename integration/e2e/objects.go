package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// Create creates objects.
func (e *Env) Create(objects ...client.Object) {
	e.T.Helper()
	for _, obj := range objects {
		Must(e.T, e.Client.Create(e.T.Context(), obj))
	}
}

// Delete requests the deletion of objects.
func (e *Env) Delete(objects ...client.Object) {
	e.T.Helper()
	for _, obj := range objects {
		Must(e.T, e.Client.Delete(e.T.Context(), obj))
	}
}

// Get reads an object again. It must exist.
func (e *Env) Get(obj client.Object) {
	e.T.Helper()
	Must(e.T, e.Refresh(e.T.Context(), obj))
}

// Patch applies a JSON merge patch, given as a format.
func (e *Env) Patch(obj client.Object, format string, args ...any) {
	e.T.Helper()
	Must(e.T, e.Merge(e.T.Context(), obj, fmt.Sprintf(format, args...)))
}

// Eventually waits until check returns nil.
func (e *Env) Eventually(check func() error) {
	e.T.Helper()
	Must(e.T, harness.Eventually(e.T.Context(), check))
}

// Consistently requires check to return nil for a second, which is ten poll intervals.
func (e *Env) Consistently(check func() error) {
	e.T.Helper()
	for range 5 {
		time.Sleep(200 * time.Millisecond)
		Must(e.T, check())
	}
}

// Ready waits until a chain has built everything for the object.
func (e *Env) Ready(obj client.Object, chainName string) {
	e.T.Helper()
	Must(e.T, e.AwaitReady(e.T.Context(), obj, chainName))
}

// Held waits until a chain holds the object with the given code.
func (e *Env) Held(obj client.Object, chainName, code string) *chain.Hold {
	e.T.Helper()
	held, err := e.AwaitHold(e.T.Context(), obj, chainName, code)
	Must(e.T, err)
	return held
}

// Gone waits until the objects no longer exist.
func (e *Env) Gone(objects ...client.Object) {
	e.T.Helper()
	for _, obj := range objects {
		Must(e.T, e.AwaitGone(e.T.Context(), obj))
	}
}

// Event waits for an event with the given reason on the object.
func (e *Env) Event(obj client.Object, reason string) (found corev1.Event) {
	e.T.Helper()
	e.Eventually(func() error {
		events, err := e.Events(e.T.Context(), obj)
		var reasons []string
		for _, event := range events {
			reasons = append(reasons, event.Reason)
		}
		if i := slices.Index(reasons, reason); i >= 0 {
			found = events[i]
			return nil
		}
		return fmt.Errorf("want event %s on %s; there are %q (error: %v)", reason, obj.GetName(), reasons, fmt.Sprint(err))
	})
	return found
}

// Plan asks the operator what deleting the object would do.
func (e *Env) Plan(obj client.Object) v1alpha1.TeardownPlanStatus {
	e.T.Helper()
	return e.PlanAssuming(obj, nil)
}

// PlanAssuming is Plan after requests that have not been made yet.
func (e *Env) PlanAssuming(obj client.Object, assume *v1alpha1.PlanAssumptions) v1alpha1.TeardownPlanStatus {
	e.T.Helper()
	gvk, err := e.Client.GroupVersionKindFor(obj)
	Must(e.T, err)
	plan := &v1alpha1.TeardownPlan{Spec: v1alpha1.TeardownPlanSpec{Target: v1alpha1.PlanTarget{Group: gvk.Group, Kind: gvk.Kind, Name: obj.GetName()}, Assume: assume}}
	plan.GenerateName, plan.Namespace = "plan-", obj.GetNamespace()
	if plan.Namespace == "" {
		plan.Namespace = harness.OperatorNamespace
	}
	e.Create(plan)
	e.Eventually(func() error {
		if e.Get(plan); plan.Status.AnsweredAt == nil {
			return fmt.Errorf("no answer to the plan for %s", obj.GetName())
		}
		return nil
	})
	e.Delete(plan)
	return plan.Status
}

// Abandon gives up on steps of the object's teardown, replacing earlier requests.
func (e *Env) Abandon(obj client.Object, chainName string, steps ...string) {
	e.T.Helper()
	var requests []chain.Abandonment
	for _, step := range steps {
		requests = append(requests, chain.Abandonment{UID: obj.GetUID(), Step: step, Reason: "testing"})
	}
	encoded, err := json.Marshal(requests)
	Must(e.T, err)
	e.Patch(obj, `{"metadata":{"annotations":{%q:%q}}}`, chain.AbandonAnnotation(chainName), encoded)
}

// Record returns the TeardownRecord of an abandoned step. It must exist.
func (e *Env) Record(obj client.Object, chainName, step string) v1alpha1.TeardownRecordSpec {
	e.T.Helper()
	record := &v1alpha1.TeardownRecord{}
	record.Name = chain.RecordName(chainName, obj.GetUID(), step)
	e.Get(record)
	return record.Spec
}
