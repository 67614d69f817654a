package tccp_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

// behaviour is a row of a table. given may make passes of its own, and want is the outcome of the next.
type behaviour struct {
	given func(*world)
	want  outcome
	// plan is what a plan says just before a pass of a teardown.
	plan plan
	then func(*world)
}

func testCreate(t *testing.T, step func(*world) resource.Interface, table map[string]behaviour) {
	testTable(t, step, table, false)
}

func testDelete(t *testing.T, step func(*world) resource.Interface, table map[string]behaviour) {
	testTable(t, step, table, true)
}

func testTable(t *testing.T, step func(*world) resource.Interface, table map[string]behaviour, deleting bool) {
	pass := (*world).create
	if deleting {
		pass = (*world).delete
	}
	for name, tc := range table {
		arrange := func(t *testing.T) *world {
			w := newWorld(t, step)
			if tc.given != nil {
				tc.given(w)
			}
			return w
		}
		t.Run(name, func(t *testing.T) {
			w := arrange(t)
			if deleting {
				equal(t, tc.plan, w.plan())
			}
			equal(t, tc.want, pass(w))
			if tc.then != nil {
				tc.then(w)
			}
			for i, write := range tc.want.Writes {
				t.Run("the fence stops "+write, func(t *testing.T) {
					w := arrange(t)
					w.replaceDuringWrite(i)
					equal(t, tc.want.Writes[:i+1], pass(w).Writes)
				})
			}
		})
	}
}

// replaceDuringWrite replaces the cluster while AWS throttles a write. Only the fence can stop the retry.
func (w *world) replaceDuringWrite(index int) {
	w.inject(sim.Writes, sim.Fault{Effect: sim.Throttle, Skip: index, Times: 1, Before: func(sim.Call) { w.cluster.UID = "a replacement" }})
}
