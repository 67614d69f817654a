package tccp_test

import (
	"testing"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

func TestChildStacksDelete(t *testing.T) {
	const pool, poolStatus = "cluster-h7k2q-tcnp-web", ": CREATE_COMPLETE"
	withPool := func(w *world) {
		w.build()
		_, err := w.site.AddNodePool("web")
		must(w.t, err)
	}
	remains := func(given func(*world), blocker string) behaviour {
		return behaviour{given: given, plan: plan{Blockers: list(blocker)}, want: outcome{Code: "ChildStacksRemain", Blockers: list(blocker)}}
	}
	testDelete(t, childStacksStep, map[string]behaviour{
		"finishes if there are none":    {given: (*world).build},
		"waits for a node pool's stack": remains(withPool, pool+poolStatus),
		"waits for the control-plane nodes' stack": remains(func(w *world) {
			w.build()
			_, err := w.site.SeedControlPlaneNodes(w.site.Seed(), w.site.TCCP().Resources["VPC"])
			must(w.t, err)
		}, "cluster-h7k2q-tccpn"+poolStatus),
		"waits for one that is being deleted": remains(func(w *world) {
			withPool(w)
			must(w.t, w.site.ForceStatus(pool, "DELETE_IN_PROGRESS", ""))
		}, pool+": DELETE_IN_PROGRESS"),
		"waits even if the control plane's stack is gone": remains(func(w *world) { withPool(w); w.force("DELETE_COMPLETE", "") }, pool+poolStatus),
		"finishes when it is gone":                        {given: func(w *world) { withPool(w); w.delete(); must(w.t, w.site.RemoveStack(pool)) }},
		"ignores another cluster's stack whose name starts like a pool's": {given: func(w *world) {
			w.build()
			_, err := w.site.SeedLegacyControlPlane(awssim.Cluster{ID: "h7k2q-tcnp-x", Installation: fixture.Installation})
			must(w.t, err)
		}},
		"a refused listing is not absence": {
			given: func(w *world) { w.build(); w.inject(sim.Action("cloudformation:ListStacks"), forbidden) },
			plan:  plan{Unknown: true}, want: needsPerson("AWSAccessDenied"),
		},
		"leaves the wait to the stack's step while an operation runs": {
			given: func(w *world) { withPool(w); w.force("UPDATE_IN_PROGRESS", "") },
			plan:  plan{Blockers: list(pool + poolStatus)},
		},
		"but not if that step is abandoned": remains(func(w *world) {
			withPool(w)
			w.force("UPDATE_IN_PROGRESS", "")
			w.start().Abandon("stack")
		}, pool+poolStatus),
	})
}
