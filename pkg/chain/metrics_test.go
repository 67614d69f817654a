package chain_test

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestHeldObjectsAreCountedUntilTheyGo(t *testing.T) {
	w := newWorld(t)
	operator := w.start(chainOf(holding("lock", hold.Reason{Code: "Locked", NeedsPerson: true, Watched: true})))
	held := func(series string) {
		t.Helper()
		if series != "" {
			series = "# HELP holdfast_held_objects Objects that a chain is holding.\n# TYPE holdfast_held_objects gauge\n" + series + "\n"
		}
		w.Eventually(func() error {
			return testutil.CollectAndCompare(operator, strings.NewReader(series), "holdfast_held_objects")
		})
	}

	one, two := w.readyWidget("one"), w.readyWidget("two")
	held("")
	w.Delete(one, two)
	held(`holdfast_held_objects{chain="widget",code="Locked",deleting="true",needs_person="true",step="lock"} 2`)

	w.relabel(one, "elsewhere")
	w.annotate(two, "cluster.x-k8s.io/paused", "true")
	held(`holdfast_held_objects{chain="widget",code="Paused",deleting="true",needs_person="false",step="runner"} 1`)
	w.Patch(two, `{"metadata":{"finalizers":null}}`)
	held("")
}
