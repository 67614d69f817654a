package tccp_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

// fleet builds more clusters in the world's namespace and account.
func (w *world) fleet(size int) []*world {
	w.Create(w.cluster.Secret())
	var fleet []*world
	for i := range size {
		c := w.cluster
		c.ID = fmt.Sprint("c", i)
		fleet = append(fleet, newWorld(w.Env, w.aws, c))
		w.Create(fleet[i].head, fleet[i].object)
	}
	for _, member := range fleet {
		member.ready()
	}
	return fleet
}

func TestAccountsDoNotHoldEachOtherUp(t *testing.T) {
	o := start(t, awssim.Config{}, map[string]any{"workers": 4})
	slow, other := o.world(t), o.world(t)
	fleet := slow.fleet(8)
	other.build()

	// Twice as many teardowns as there are workers hang in their first call.
	stalled := make(chan struct{})
	lift := slow.inject(describes, sim.Fault{Before: func(sim.Call) { <-stalled }})
	func() {
		defer close(stalled)
		for _, member := range fleet {
			member.remove()
		}
		fleet[len(fleet)-1].held("AWSAccountBusy")
		other.remove()
		other.leaves()
		equal(t, nil, slow.actions(sim.Destructive))
		slow.site.SetRate(40, 2)
		lift()
	}()

	for _, member := range fleet {
		member.Gone(member.object)
	}
	equal(t, nil, slow.site.Remaining())
	_, metrics, err := o.daemon.Get("/metrics")
	e2e.Must(t, err)
	equal(t, true, strings.Contains(metrics, `holdfast_cloud_calls_total{cloud="aws",operation="DeleteStack",result="ok",service="cloudformation"} 9`))
}

func TestAThrottledAccountSaysSoAndFinishes(t *testing.T) {
	w := start(t, awssim.Config{}, nil).world(t)
	w.build()
	w.addLeftovers()
	lift := w.inject(describes, sim.Fault{Effect: sim.Throttle})
	w.remove()
	equal(t, false, w.held("AWSThrottled").Failed)
	lift()
	w.leaves()
}

func TestClustersShareASlowListing(t *testing.T) {
	w := start(t, awssim.Config{}, nil).world(t)
	fleet := w.fleet(10)
	for _, member := range fleet {
		member.addLeftovers()
	}
	listings := sim.Action("cloudformation:ListStacks")
	stalled := make(chan struct{})
	w.inject(listings, sim.Fault{Times: 1, Before: func(sim.Call) { <-stalled }})
	w.inject(listings, sim.Fault{Delay: 1500 * time.Millisecond})
	func() {
		defer close(stalled)
		for _, member := range fleet {
			member.remove()
		}
		for _, member := range fleet {
			member.held("AWSListing")
		}
		equal(t, 1, len(w.calls(listings)))
	}()

	for _, member := range fleet {
		member.Gone(member.object)
	}
	equal(t, nil, w.site.Remaining())
}
