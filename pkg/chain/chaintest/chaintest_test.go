package chaintest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// step does the same whichever way it is taken.
type step func(context.Context) error

func (step) Name() string                                     { return "step" }
func (s step) EnsureCreated(ctx context.Context, _ any) error { return s(ctx) }
func (s step) EnsureDeleted(ctx context.Context, _ any) error { return s(ctx) }
func (s step) PlanDeleted(ctx context.Context, _ any) (chain.Plan, error) {
	return chain.Plan{Deletes: hold.CloudResources("Bucket", []string{"b"})}, s(ctx)
}

func newClient(t *testing.T, objects ...client.Object) client.Client {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	return chaintest.NewClient(scheme, objects...)
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "default", Name: name, Labels: map[string]string{"bucket": name}}
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestAWaitFollowsTheFakeClock(t *testing.T) {
	var until time.Time
	r := chaintest.New(t, chaintest.Config{Client: newClient(t), Object: &corev1.ConfigMap{ObjectMeta: named("a")}, Step: step(func(ctx context.Context) error {
		if chain.Now(ctx).Before(until) {
			hold.Until(ctx, hold.Reason{Code: "TooSoon"})
		}
		return nil
	})})
	until = r.Clock.Now().Add(time.Hour)

	first := r.Delete()
	equal(t, "the first pass", []any{"TooSoon", []string{"TooSoon"}, time.Second}, []any{first.Code, first.Events, first.After})
	r.Clock.Step(160 * time.Second)
	equal(t, "1/32 of the hold's age", 5*time.Second, r.Delete().After)
	r.Clock.Step(50 * time.Minute)
	equal(t, "the longest interval", 30*time.Second, r.Delete().After)
	r.Clock.Step(10 * time.Minute)
	equal(t, "the last code", "", r.Delete().Code)
}

func TestEveryFormOfObjectKeepsItsRecordAndThenGoes(t *testing.T) {
	custom := &unstructured.Unstructured{}
	custom.SetAPIVersion("example.com/v1")
	custom.SetKind("Widget")
	custom.SetName("a")
	metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: named("a")}
	for form, tc := range map[string]struct{ stored, watched client.Object }{
		"typed":        {&corev1.ConfigMap{ObjectMeta: named("a")}, &corev1.ConfigMap{ObjectMeta: named("a")}},
		"unstructured": {custom.DeepCopy(), custom},
		"metadata":     {&corev1.Secret{ObjectMeta: named("a")}, metadata},
	} {
		t.Run(form, func(t *testing.T) {
			var pristine []bool
			c := newClient(t, tc.stored)
			r := chaintest.New(t, chaintest.Config{Client: c, Object: tc.watched, Step: step(func(ctx context.Context) error {
				pristine = append(pristine, chain.Pristine(ctx))
				return chain.Record(ctx, map[string]string{"passes": chain.Recorded(ctx, "passes") + "I"})
			})})
			equal(t, "error", nil, r.Create().Err)
			last := r.Delete()
			equal(t, "error", nil, last.Err)
			equal(t, "record", map[string]string{"passes": "II"}, last.Record)
			equal(t, "pristine", []bool{true, false}, pristine)
			equal(t, "gone", true, apierrors.IsNotFound(c.Get(t.Context(), client.ObjectKeyFromObject(tc.stored), tc.stored)))
		})
	}
}

func TestOnlyListedKindsAndMatchingKeysAreDependents(t *testing.T) {
	users, unlisted := chain.ByLabel(&corev1.Pod{}, "bucket"), chain.ByLabel(&corev1.Service{}, "bucket")
	c := newClient(t, &corev1.Pod{ObjectMeta: named("a")}, &corev1.Pod{ObjectMeta: named("b")})
	ask := users
	r := chaintest.New(t, chaintest.Config{Client: c, Object: &corev1.ConfigMap{ObjectMeta: named("a")}, Dependents: []*chain.Dependent{users}, Step: step(func(ctx context.Context) error {
		found, err := chain.Dependents(ctx, ask)
		hold.Until(ctx, hold.Reason{Code: "InUse", Blockers: chain.Refs(found)})
		return err
	})})
	equal(t, "blockers", []hold.Ref{{APIVersion: "v1", Kind: "Pod", Namespace: "default", Name: "a"}}, r.Delete().Hold.Blockers)
	ask = unlisted
	equal(t, "code", chain.CodeError, r.Delete().Code)
}

func TestAPlanCannotWriteAndAnAbandonedStepDoesNotRun(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: named("a")}
	c := newClient(t, pod)
	r := chaintest.New(t, chaintest.Config{Client: c, Object: &corev1.ConfigMap{ObjectMeta: named("a")}, Step: step(func(ctx context.Context) error { return c.Delete(ctx, pod) })})
	equal(t, "plan", v1alpha1.StepPlan{Name: "step", Deletes: []hold.Ref{{Kind: "Bucket", Name: "b"}}, Unknown: "fenced error: a plan changes nothing"}, r.Plan())
	r.Abandon("step")
	equal(t, "events", []string{"Abandoned"}, r.Delete().Events)
	equal(t, "reading the pod", nil, c.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
}

func TestTheClientChecksAUIDPrecondition(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: named("a")}
	c := newClient(t, pod)
	equal(t, "another UID conflicts", true, apierrors.IsConflict(c.Delete(t.Context(), pod, client.Preconditions{UID: new(types.UID("other"))})))
	equal(t, "its own UID", nil, c.Delete(t.Context(), pod, client.Preconditions{UID: &pod.UID}))
}
