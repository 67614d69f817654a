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
	w.Create(w.Tenant.Secret())
	var fleet []*world
	for i := range size {
		c := w.Tenant
		c.ID = fmt.Sprint("c", i)
		fleet = append(fleet, newWorld(w.Env, w.AWS, c))
		w.Create(fleet[i].ControlPlane, fleet[i].Object)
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
	other.Build()

	// Twice as many teardowns as there are workers hang in their first call.
	stalled := make(chan struct{})
	lift := slow.Inject(describes, sim.Fault{Before: func(sim.Call) { <-stalled }})
	func() {
		defer close(stalled)
		for _, member := range fleet {
			member.Remove()
		}
		fleet[len(fleet)-1].held("AWSAccountBusy")
		other.Remove()
		other.leaves()
		equal(t, nil, slow.actions(sim.Destructive))
		slow.Site.SetRate(40, 2)
		lift()
	}()

	for _, member := range fleet {
		member.Gone(member.Object)
	}
	equal(t, nil, slow.Site.Remaining())
	_, metrics, err := o.daemon.Get("/metrics")
	e2e.Must(t, err)
	equal(t, true, strings.Contains(metrics, `holdfast_cloud_calls_total{api="cloudformation",cloud="aws",operation="DeleteStack",result="ok"} 9`))
}

func TestAThrottledAccountSaysSoAndFinishes(t *testing.T) {
	w := start(t, awssim.Config{}, nil).world(t)
	w.Build()
	w.addLeftovers()
	lift := w.Inject(describes, sim.Fault{Effect: sim.Throttle})
	w.Remove()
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
	w.Inject(listings, sim.Fault{Times: 1, Before: func(sim.Call) { <-stalled }})
	w.Inject(listings, sim.Fault{Delay: 1500 * time.Millisecond})
	func() {
		defer close(stalled)
		for _, member := range fleet {
			member.Remove()
		}
		for _, member := range fleet {
			member.held("AWSListing")
		}
		equal(t, 1, len(w.Calls(listings)))
	}()

	for _, member := range fleet {
		member.Gone(member.Object)
	}
	equal(t, nil, w.Site.Remaining())
}

// The listing of stacks expires while that of load balancers is still running.
func TestListingsOfVeryDifferentSpeedsStillFinish(t *testing.T) {
	w := start(t, awssim.Config{}, nil).world(t)
	member := w.fleet(1)[0]
	w.Inject(sim.Action("cloudformation:ListStacks"), sim.Fault{Delay: 1100 * time.Millisecond})
	w.Inject(sim.Action("elb:DescribeLoadBalancers"), sim.Fault{Delay: 6 * time.Second})
	member.Remove()
	member.Gone(member.Object)
	equal(t, nil, w.Site.Remaining())
}
