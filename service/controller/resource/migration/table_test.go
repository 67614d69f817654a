package migration_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// states describes each object in a few words.
func (w *world) states() map[string]string {
	states, names := map[string]string{}, map[types.UID]string{}
	found := map[string]*unstructured.Unstructured{}
	for name := range objects {
		if obj := w.get(name); obj == nil {
			states[name] = "gone"
		} else {
			found[name], names[obj.GetUID()] = obj, name
		}
	}
	for name, obj := range found {
		var words []string
		add := func(word string, applies bool) {
			if applies {
				words = append(words, word)
			}
		}
		if stage := obj.GetAnnotations()["holdfast.dev/migration.stage"]; stage != "" {
			add("stage "+stage, true)
		}
		add("draft", obj.GetAnnotations()["holdfast.dev/migration.source"] != "")
		add("paused", chain.IsPaused(obj))
		add("terminating", obj.GetDeletionTimestamp() != nil)
		if obj.GetAPIVersion() == "v1" {
			for _, owner := range obj.GetOwnerReferences() {
				add("owned by "+cmp.Or(names[owner.UID], "nothing"), true)
			}
		} else {
			add("finalizers cleared", !slices.ContainsFunc(obj.GetFinalizers(), func(f string) bool { return f != key.MigrationFinalizer }))
		}
		states[name] = cmp.Or(strings.Join(words, ", "), "in service")
	}
	return states
}

// outcome is all that one pass did.
type outcome struct {
	Code        string
	NeedsPerson bool
	Blockers    []string
	// Events leaves out the one that announces the hold.
	Events []string
	// Writes are in order, with repeats folded. Patches of the old MachinePool go through the runner and show only in Changed.
	Writes []string
	// Changed has the new state of each object whose state changed.
	Changed states
}

type (
	states = map[string]string
	list   = []string
	given  = []change
)

type behaviour struct {
	given given
	want  outcome
	// says is a part of the hold's message.
	says string
	// fields maps "object: path" to its value afterwards.
	fields map[string]string
}

func arrange(t *testing.T, changes given) *world {
	w := newWorld(t)
	for _, change := range changes {
		change(w)
	}
	w.client.writes = nil
	return w
}

// testPass makes one pass for each behaviour: a delete if the old MachinePool is terminating, and else a create.
func testPass(t *testing.T, step func(*world) resource.Interface, behaviours map[string]behaviour) {
	for name, b := range behaviours {
		t.Run(name, func(t *testing.T) {
			w := arrange(t, b.given)
			before := w.states()
			res := w.pass(step(w))

			got := outcome{Code: res.Code, Writes: slices.Compact(w.client.writes), Changed: w.states()}
			got.Events = slices.DeleteFunc(res.Events, func(reason string) bool { return reason == res.Code })
			maps.DeleteFunc(got.Changed, func(name, state string) bool { return state == before[name] })
			message := ""
			if res.Hold != nil {
				got.NeedsPerson, got.Blockers, message = res.Hold.NeedsPerson, describe(res.Hold.Blockers), res.Hold.Message
			}
			equal(t, b.want, got)
			if !strings.Contains(message, b.says) {
				t.Errorf("want the hold to say %q; it says %q", b.says, message)
			}
			fields := map[string]string{}
			for field := range b.fields {
				name, path, _ := strings.Cut(field, ": ")
				value, _, _ := unstructured.NestedFieldNoCopy(w.get(name).Object, strings.Split(path, ".")...)
				fields[field] = fmt.Sprint(value)
			}
			equal(t, b.fields, fields)
		})
	}
}

type plan struct {
	Deletes, Blockers, Keeps []string
	Unknown                  bool
}

type preview struct {
	given given
	want  plan
}

func testPlan(t *testing.T, step func(*world) resource.Interface, previews map[string]preview) {
	for name, p := range previews {
		t.Run("plan/"+name, func(t *testing.T) {
			w := arrange(t, p.given)
			got := w.start(step(w)).Plan()
			equal(t, p.want, plan{describe(got.Deletes), describe(got.Blockers), describe(got.Keeps), got.Unknown != ""})
			equal(t, nil, w.client.writes)
		})
	}
}

func describe(refs []hold.Ref) (names []string) {
	for _, ref := range refs {
		names = append(names, strings.TrimSuffix(nameOf(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))+": "+ref.Detail, ": "))
	}
	return names
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
