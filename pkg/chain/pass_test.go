package chain_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestStepsRunInOrderOnceEachWay(t *testing.T) {
	for sameOrder, deletes := range map[bool][]string{false: {"delete b", "delete a"}, true: {"delete a", "delete b"}} {
		t.Run(fmt.Sprint("SameOrder=", sameOrder), func(t *testing.T) {
			w := newWorld(t)
			c := chainOf(w.noting("a"), w.noting("b"))
			c.Setup, c.SameOrder = []resource.Interface{w.noting("setup")}, sameOrder
			w.start(c)
			obj := w.readyWidget("one")
			w.Delete(obj)
			w.Gone(obj)
			w.Consistently(func() error {
				if requests := w.requests.read(); len(requests) > 6 {
					return fmt.Errorf("the runner woke itself: %q", requests)
				}
				return nil
			})

			equal(t, "steps", append([]string{"create setup", "create a", "create b", "delete setup"}, deletes...), w.steps.read())
			equal(t, "requests", []string{"GET", "PATCH", "GET", "PATCH", "GET", "PATCH"}, w.requests.read())
		})
	}
}

func TestFinalizerAndClaimAreStoredBeforeTheFirstStep(t *testing.T) {
	w := newWorld(t)
	operator := w.start(chainOf(widget.Step{Called: "look", Create: func(ctx context.Context, obj *object) error {
		live := obj.DeepCopy()
		err := w.Refresh(ctx, live)
		w.steps.add(fmt.Sprint(live.GetFinalizers(), live.GetAnnotations()["holdfast.dev/widget.owner"]))
		return err
	}}))
	w.readyWidget("one")
	equal(t, "seen by the step", []string{"[operatorkit.giantswarm.io/holdfast-widget]" + operator.Claim}, w.steps.read())
}

func TestAHoldIsBoundedStoredOnceAndAnnouncedOnce(t *testing.T) {
	w := newWorld(t)
	var ids []string
	for i := range 3000 {
		ids = append(ids, fmt.Sprintf("vol-%04d", i))
	}
	reversed := slices.Clone(ids)
	slices.Reverse(reversed)
	var passes atomic.Int64
	c := chainOf(w.noting("later"), widget.Step{Called: "volumes", Delete: func(ctx context.Context, _ *object) error {
		w.steps.add("look")
		listed := [][]string{ids, reversed}[passes.Add(1)%2]
		hold.Until(ctx, hold.Reason{Code: "VolumesRemain", Message: "Waiting", Blockers: hold.CloudResources("Volume", listed)})
		return nil
	}})
	first := w.start(c)
	obj := w.readyWidget("one")
	w.Delete(obj)

	got := w.Held(obj, name, "VolumesRemain")
	want := &chain.Hold{Step: "volumes", Code: "VolumesRemain", Message: "Waiting", Blockers: hold.CloudResources("Volume", ids[:20]), BlockerCount: 3000}
	equal(t, "hold", want, got, cmpopts.IgnoreFields(chain.Hold{}, "Since"))
	equal(t, "event", "Waiting: Volume vol-0000, Volume vol-0001, Volume vol-0002, Volume vol-0003, Volume vol-0004 and 2995 more", w.Event(obj, "VolumesRemain").Message)

	version := obj.GetResourceVersion()
	w.Eventually(w.steps.reaches("look", 4))
	equal(t, "stop", nil, first.Stop())
	w.start(c)
	w.Eventually(w.steps.reaches("look", w.steps.count("look")+4))

	w.Get(obj)
	equal(t, "resource version after more passes and a restart", version, obj.GetResourceVersion())
	equal(t, "event count", 1, w.Event(obj, "VolumesRemain").Count)
	events, _ := w.Events(t.Context(), obj)
	equal(t, "events", 1, len(events))
	equal(t, "runs of the later step", 0, w.steps.count("delete later"))
}

func TestAFailedStepKeepsTheFinalizerAndIsRetried(t *testing.T) {
	denied := errors.New("denied")
	tests := map[string]struct {
		fail        func(context.Context) error
		code        string
		needsPerson bool
	}{
		"plain error": {fail: func(context.Context) error { return errors.New("broken") }, code: chain.CodeError},
		"panic":       {fail: func(context.Context) error { panic("hunter2") }, code: chain.CodePanic, needsPerson: true},
		"timeout":     {fail: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, code: chain.CodeTimeout},
		"timeout that the step swallows": {
			fail: func(ctx context.Context) error { <-ctx.Done(); return nil }, code: chain.CodeTimeout,
		},
		"error with a reason": {
			fail: func(context.Context) error { return &hold.Error{Reason: hold.Reason{Code: "Mine"}} }, code: "Mine",
		},
		"error that the chain explains": {
			fail: func(context.Context) error { return fmt.Errorf("hunter2: %w", denied) }, code: "Denied", needsPerson: true,
		},
	}
	for title, tc := range tests {
		t.Run(title, func(t *testing.T) {
			w := newWorld(t)
			var mended atomic.Bool
			c := chainOf(widget.Step{Called: "shaky", Delete: func(ctx context.Context, obj *object) error {
				if obj.GetName() == "bad" && !mended.Load() {
					return tc.fail(ctx)
				}
				return nil
			}})
			c.Explain = func(err error) (hold.Reason, bool) {
				return hold.Reason{Code: "Denied", NeedsPerson: true}, errors.Is(err, denied)
			}
			w.start(c, func(o *widget.Options) { o.Config.PassTimeout = 300 * time.Millisecond })
			bad, good := w.readyWidget("bad"), w.readyWidget("good")
			w.Delete(bad, good)
			w.Gone(good)

			got := w.Held(bad, name, tc.code)
			want := &chain.Hold{Step: "shaky", Code: tc.code, Failed: true, NeedsPerson: tc.needsPerson}
			equal(t, "hold", want, got, cmpopts.IgnoreFields(chain.Hold{}, "Since", "Message"))
			equal(t, "event type", "Warning", w.Event(bad, tc.code).Type)
			equal(t, "message shows the hidden text", false, strings.Contains(got.Message, "hunter2"))

			mended.Store(true)
			w.Gone(bad)
		})
	}
}

func TestFailuresBackOff(t *testing.T) {
	w := newWorld(t)
	starts := make(chan time.Time, 1000)
	w.start(chainOf(widget.Step{Called: "broken", Create: func(context.Context, *object) error {
		starts <- time.Now()
		return errors.New("broken")
	}}))
	w.widget("one")
	// Only lower bounds, which load cannot break.
	last := <-starts
	for least := 20 * time.Millisecond; least < time.Second; least *= 2 {
		next := <-starts
		if next.Sub(last) < least {
			t.Fatalf("retried after %s, want at least %s", next.Sub(last), least)
		}
		last = next
	}
}

func TestObjectsAreHandledAtOnce(t *testing.T) {
	w := newWorld(t)
	const count = 8
	var arrived sync.WaitGroup
	arrived.Add(count)
	var seen sync.Map
	w.start(chainOf(widget.Step{Called: "meet", Create: func(_ context.Context, obj *object) error {
		if _, again := seen.LoadOrStore(obj.GetName(), true); !again {
			arrived.Done()
		}
		arrived.Wait()
		return nil
	}}))
	var objects []*object
	for i := range count {
		objects = append(objects, w.widget(fmt.Sprint("w", i)))
	}
	for _, obj := range objects {
		w.Ready(obj, name)
	}
}

func TestAPauseStopsADeletion(t *testing.T) {
	for _, key := range chain.PauseAnnotations() {
		t.Run(key, func(t *testing.T) {
			w := newWorld(t)
			w.start(chainOf(w.noting("a")))
			obj := w.readyWidget("one")
			w.annotate(obj, key, "true")
			w.Delete(obj)
			w.Consistently(w.steps.lacks("delete a"))
			w.annotate(obj, key, "false")
			w.Gone(obj)
		})
	}
}

func TestReleaseKeepsAFinalizerListThatChangedMeanwhile(t *testing.T) {
	w := newWorld(t)
	var once sync.Once
	c := chainOf(w.noting("a"), widget.Step{Called: "meddle", Delete: func(ctx context.Context, obj *object) (err error) {
		once.Do(func() {
			err = w.Merge(ctx, obj.DeepCopy(), `{"metadata":{"finalizers":["example.com/stays","example.com/old","operatorkit.giantswarm.io/holdfast-widget"]}}`)
		})
		return err
	}})
	c.Inherits = []string{"example.com/old"}
	w.start(c)
	obj := widget.New(w.Namespace, "one", w.Release)
	obj.SetFinalizers([]string{"example.com/stays", "example.com/goes", "example.com/old"})
	w.Create(obj)
	w.Ready(obj, name)
	w.Delete(obj)

	w.Eventually(func() error {
		if w.Get(obj); len(obj.GetFinalizers()) > 1 {
			return fmt.Errorf("finalizers are %q", obj.GetFinalizers())
		}
		return nil
	})
	equal(t, "finalizers", []string{"example.com/stays"}, obj.GetFinalizers())
	equal(t, "annotations", nil, obj.GetAnnotations())
	equal(t, "teardowns", 2, w.steps.count("delete a"))
}

func TestOtherReleasesObjectsAreLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.start(chainOf(w.noting("a")))
	other := widget.New(w.Namespace, "other", "other-"+w.Release)
	w.Create(other)
	w.readyWidget("ours")
	version := other.GetResourceVersion()
	w.Get(other)
	equal(t, "resource version", version, other.GetResourceVersion())
	equal(t, "steps", []string{"create a"}, w.steps.read())
}

func TestTheLogFollowsEveryStepAndHold(t *testing.T) {
	w := newWorld(t)
	w.start(chainOf(holding("second", hold.Reason{Code: "Busy", Message: "Still busy"}), w.noting("first")))
	obj := w.readyWidget("one")
	w.Delete(obj)
	w.Held(obj, name, "Busy")

	var got []string
	firstDelete := ""
	for _, line := range w.logs.read() {
		var entry struct{ Controller, Object, Resource, Loop, Level, Message string }
		equal(t, "decoding "+line, nil, json.Unmarshal([]byte(line), &entry))
		if firstDelete == "" && entry.Controller == name && entry.Message == "delete step started" {
			firstDelete = entry.Loop
		}
		if entry.Controller == name && entry.Object == w.Namespace+"/one" && entry.Loop == firstDelete {
			got = append(got, entry.Level+"|"+entry.Resource+"|"+entry.Message)
		}
	}
	equal(t, "log", []string{
		"debug|first|delete step started", "debug|first|delete step finished",
		"debug|second|delete step started", "debug|second|delete step held",
		"debug|second|held: Still busy", "info||Still busy",
	}, got)
}

func TestAnObjectThatChangesDuringEveryPassSaysSo(t *testing.T) {
	w := newWorld(t)
	var calm atomic.Bool
	w.start(chainOf(widget.Step{Called: "count", Delete: func(ctx context.Context, obj *object) error {
		if calm.Load() {
			return nil
		}
		return w.Merge(ctx, obj.DeepCopy(), fmt.Sprintf(`{"metadata":{"annotations":{"after":%q}}}`, obj.GetResourceVersion()))
	}}))
	obj := w.readyWidget("one")
	w.Delete(obj)
	w.Held(obj, name, chain.CodeKeepsChanging)
	calm.Store(true)
	w.Gone(obj)
}
