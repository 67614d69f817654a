package cleanup_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/cleanup"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

func removesFinalizer(request admission.Request) bool {
	quoted := []byte(`"` + cleanup.TurtlesFinalizer + `"`)
	return request.Operation == "UPDATE" && bytes.Contains(request.OldObject.Raw, quoted) && !bytes.Contains(request.Object.Raw, quoted)
}

func TestThePatchMeetsOthers(t *testing.T) {
	t.Parallel()
	root := shared.Env(t)
	daemon := root.Daemon(harness.DaemonOptions{Chains: []string{cleanup.Chain}})
	deleteBehind := func(e *e2e.Env, w cleanup.World, judge func(admission.Request) error) {
		e.Create(w.Rancher)
		stop, err := e.StartWebhook(e.T.Context(), w.Rancher.GetName(), judge)
		e2e.Must(e.T, err)
		e.T.Cleanup(func() { e2e.Must(e.T, stop()) })
		e.Delete(w.Rancher)
	}

	t.Run("a concurrent change to the finalizers is kept, and is no error", func(t *testing.T) {
		e, w := within(t, root), cleanup.New(root.Namespace, "raced", root.Release)
		w.Rancher.SetFinalizers([]string{"example.com/quick", cleanup.TurtlesFinalizer, cleanup.RancherFinalizer})
		var raced atomic.Bool
		deleteBehind(e, w, func(request admission.Request) error {
			if !removesFinalizer(request) || raced.Swap(true) {
				return nil
			}
			rival := cleanup.New(root.Namespace, "raced", root.Release).Rancher
			return e.Merge(t.Context(), rival, `{"metadata":{"finalizers":["`+cleanup.TurtlesFinalizer+`","`+cleanup.RancherFinalizer+`"]}}`)
		})
		wantFinalizerRemoved(e, w.Rancher, "does not exist")
		if e.Get(w.Rancher); !raced.Load() || !slices.Equal(w.Rancher.GetFinalizers(), []string{cleanup.RancherFinalizer}) {
			t.Errorf("raced: %v; finalizers: %q", raced.Load(), w.Rancher.GetFinalizers())
		}
		if strings.Contains(daemon.Logs(), `"level":"error"`) {
			t.Error("the conflict was logged as an error")
		}
	})

	t.Run("a webhook that refuses it is the reason", func(t *testing.T) {
		e, w := within(t, root), cleanup.New(root.Namespace, "refused", root.Release)
		var relented atomic.Bool
		deleteBehind(e, w, func(request admission.Request) error {
			if removesFinalizer(request) && !relented.Load() {
				return errors.New("finalizers are frozen")
			}
			return nil
		})
		if held := e.Held(w.Rancher, cleanup.Chain, "WriteRefused"); !held.NeedsPerson || !strings.Contains(held.Message, "finalizers are frozen") {
			t.Errorf("hold: %+v", held)
		}
		relented.Store(true)
		e.Gone(w.Rancher)
	})

	t.Run("a webhook that refuses every write shows in an event", func(t *testing.T) {
		e, w := within(t, root), cleanup.New(root.Namespace, "frozen", root.Release)
		deleteBehind(e, w, func(request admission.Request) error {
			if request.Operation == "UPDATE" && request.Kind.Kind == "Cluster" {
				return errors.New("this cluster is frozen")
			}
			return nil
		})
		if message := e.Event(w.Rancher, "WriteRefused").Message; !strings.Contains(message, "this cluster is frozen") {
			t.Errorf("the event says %q", message)
		}
	})
}
