package cleanup_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/cleanup"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: cleanup.CRDs()}}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

func startDaemon(e *e2e.Env) *harness.Daemon {
	return e.Daemon(harness.DaemonOptions{Chains: []string{cleanup.Chain}})
}

func within(t *testing.T, e *e2e.Env) *e2e.Env {
	sub := *e
	sub.T = t
	return &sub
}

func wantFinalizerRemoved(e *e2e.Env, rancher *unstructured.Unstructured, why string) {
	e.T.Helper()
	if message := e.Event(rancher, "FinalizerReleased").Message; !strings.Contains(message, why) {
		e.T.Errorf("want the event to say %q; it says %q", why, message)
	}
}

func withoutLabel(obj *unstructured.Unstructured, label string) {
	unstructured.RemoveNestedField(obj.Object, "metadata", "labels", label)
}

func TestOnlyTheTurtlesFinalizerGoesAndOnlyWhenSafe(t *testing.T) {
	t.Parallel()
	e := shared.Env(t)
	startDaemon(e)

	live, foreign := cleanup.New(e.Namespace, "live", e.Release), cleanup.New(e.Namespace, "foreign", e.Release)
	withoutLabel(foreign.Rancher, cleanup.OwnedLabel)
	e.Create(live.Rancher, foreign.Rancher)
	e.Delete(foreign.Rancher)
	e.Get(foreign.Rancher)

	safe := map[string]func(*e2e.Env, cleanup.World){
		"does not exist": func(*e2e.Env, cleanup.World) {},
		"is marked as imported": func(e *e2e.Env, w cleanup.World) {
			w.Owner.SetAnnotations(map[string]string{"imported": ""})
			e.Create(w.Owner)
		},
	}
	for why, arrange := range safe {
		t.Run(why, func(t *testing.T) {
			e, w := within(t, e), cleanup.New(e.Namespace, strings.ReplaceAll(why, " ", "-"), e.Release)
			w.Rancher.SetFinalizers([]string{"example.com/first", cleanup.TurtlesFinalizer, cleanup.RancherFinalizer})
			arrange(e, w)
			e.Create(w.Rancher)
			if step := e.Plan(w.Rancher).Steps[0]; len(step.Blockers) > 0 || step.Unknown != "" {
				t.Errorf("the plan expects a wait: %+v", step)
			}
			e.Delete(w.Rancher)
			wantFinalizerRemoved(e, w.Rancher, why)

			e.Get(w.Rancher)
			want := []any{[]string{"example.com/first", cleanup.RancherFinalizer}, map[string]any{"displayName": w.Owner.GetName()}, 0}
			if diff := cmp.Diff(want, []any{w.Rancher.GetFinalizers(), w.Rancher.Object["spec"], len(w.Rancher.GetAnnotations())}); diff != "" {
				t.Errorf("finalizers, spec and number of annotations (-want +got):\n%s", diff)
			}
		})
	}

	for _, untouched := range []*unstructured.Unstructured{live.Rancher, foreign.Rancher} {
		before := untouched.DeepCopy()
		if e.Get(untouched); !cmp.Equal(before, untouched) {
			t.Errorf("%s was changed:\n%s", untouched.GetName(), cmp.Diff(before, untouched))
		}
	}
}

func TestALiveOwnerHolds(t *testing.T) {
	t.Parallel()
	root := shared.Env(t)
	startDaemon(root)

	t.Run("as planned, until Turtles marks it", func(t *testing.T) {
		e, w := within(t, root), cleanup.New(root.Namespace, "marked", root.Release)
		e.Create(w.Owner, w.Rancher)
		owner := hold.Object(w.Owner.GroupVersionKind(), w.Owner)
		blocker, kept := owner, owner
		blocker.Detail, kept.Detail = "not marked as imported", "only its import into Rancher is removed"
		if diff := cmp.Diff([]v1alpha1.StepPlan{{Name: "reimport", Blockers: []hold.Ref{blocker}, Keeps: []hold.Ref{kept}}}, e.Plan(w.Rancher).Steps); diff != "" {
			t.Errorf("plan (-want +got):\n%s", diff)
		}
		planned := w.Rancher.GetResourceVersion()
		if e.Get(w.Rancher); w.Rancher.GetResourceVersion() != planned {
			t.Error("planning changed the object")
		}

		e.Delete(w.Rancher)
		if diff := cmp.Diff([]hold.Ref{owner}, e.Held(w.Rancher, cleanup.Chain, "WouldReimport").Blockers); diff != "" {
			t.Errorf("blockers (-want +got):\n%s", diff)
		}
		e.Patch(w.Owner, `{"metadata":{"annotations":{"imported":"true"}}}`)
		e.Gone(w.Rancher)
		e.Get(w.Owner)
	})

	t.Run("with a reason that follows the import labels, until it is deleted", func(t *testing.T) {
		e, w := within(t, root), cleanup.New(root.Namespace, "labels", root.Release)
		withoutLabel(w.Owner, cleanup.ImportLabel)
		e.Create(w.Owner, w.Rancher)
		e.Delete(w.Rancher)
		if !e.Held(w.Rancher, cleanup.Chain, "OwnerNotMarked").NeedsPerson {
			t.Error("Turtles will never end this hold, yet it asks for no person")
		}
		namespace := &corev1.Namespace{}
		namespace.Name = e.Namespace
		e.Patch(namespace, `{"metadata":{"labels":{%q:"true"}}}`, cleanup.ImportLabel)
		e.Held(w.Rancher, cleanup.Chain, "WouldReimport")
		e.Patch(w.Owner, `{"metadata":{"labels":{%q:"false"}}}`, cleanup.ImportLabel)
		e.Held(w.Rancher, cleanup.Chain, "OwnerNotMarked")
		e.Delete(w.Owner)
		e.Gone(w.Rancher)
	})

	t.Run("until a person abandons the step", func(t *testing.T) {
		e, w := within(t, root), cleanup.New(root.Namespace, "abandoned", root.Release)
		e.Create(w.Owner, w.Rancher)
		e.Delete(w.Rancher)
		e.Held(w.Rancher, cleanup.Chain, "WouldReimport")
		e.Abandon(w.Rancher, cleanup.Chain, "reimport")
		e.Gone(w.Rancher)
		if left := e.Record(w.Rancher, cleanup.Chain, "reimport").Left; len(left) != 1 || len(left[0].Blockers) != 1 || left[0].Blockers[0].Name != "abandoned" {
			t.Errorf("want the record to name the owner; it has %+v", left)
		}
	})
}

func TestUnconditionalIgnoresTheOwner(t *testing.T) {
	t.Parallel()
	e := shared.Env(t)
	e.Daemon(harness.DaemonOptions{Chains: []string{cleanup.Chain}, Settings: map[string]any{"cleanup-unconditional": true}})
	w := cleanup.New(e.Namespace, "prod", e.Release)
	e.Create(w.Owner, w.Rancher)
	e.Delete(w.Rancher)
	e.Gone(w.Rancher)
	wantFinalizerRemoved(e, w.Rancher, "--cleanup-unconditional")
}

func TestAnUnservedOwnerKindIsUnknownUntilAnyVersionIsServed(t *testing.T) {
	t.Parallel()
	e := e2e.Private(t, harness.ClusterOptions{CRDs: []string{harness.CRDs("rancher")}})
	e.Daemon(harness.DaemonOptions{Chains: []string{cleanup.Chain}})
	gone := cleanup.New(e.Namespace, "gone", e.Release)
	e.Create(gone.Rancher)
	e.Delete(gone.Rancher)
	e.Held(gone.Rancher, cleanup.Chain, "OwnerUnknown")

	e2e.Must(t, e.InstallCRDs("testdata/v1beta2.yaml"))
	e.Gone(gone.Rancher)

	w := cleanup.New(e.Namespace, "prod", e.Release)
	w.Owner.SetAPIVersion("cluster.x-k8s.io/v1beta2")
	e.Create(w.Owner, w.Rancher)
	e.Delete(w.Rancher)
	if got := e.Held(w.Rancher, cleanup.Chain, "WouldReimport").Blockers[0].APIVersion; got != w.Owner.GetAPIVersion() {
		t.Errorf("the owner was found as %s", got)
	}
	e.Patch(w.Owner, cleanup.MarkImported)
	e.Gone(w.Rancher)
}

// The samples have no release label, as real Rancher Clusters have none.
func TestSamplesEndAsTheyDescribe(t *testing.T) {
	t.Parallel()
	var manifests []string
	for _, name := range []string{"not-owned", "owner-gone", "owner-live", "owner-marked"} {
		manifests = append(manifests, e2e.Sample(t, "rancher/"+name+".yaml"))
	}
	objects, err := harness.Parse(strings.Join(manifests, "\n---\n"))
	e2e.Must(t, err)
	e := shared.Env(t)
	e.Release = ""
	startDaemon(e)
	e2e.Must(t, e.EnsureNamespace(t.Context(), "team-a"))
	for _, obj := range objects {
		e.Create(obj)
	}
	clusters := slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool { return obj.GetNamespace() != "" })
	for _, obj := range clusters {
		e.Delete(obj)
	}

	e.Held(clusters[2], cleanup.Chain, "WouldReimport")
	e.Gone(clusters[3])
	e.Eventually(func() error {
		e.Get(clusters[0])
		e.Get(clusters[1])
		if got := slices.Concat(clusters[0].GetFinalizers(), clusters[1].GetFinalizers()); !slices.Equal(got, []string{cleanup.TurtlesFinalizer, cleanup.RancherFinalizer}) {
			return fmt.Errorf("finalizers: %q", got)
		}
		return nil
	})
}
