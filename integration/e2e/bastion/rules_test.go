package bastion_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

func (w *world) setRanges(b object, blocks ...string) {
	w.Patch(b, `{"spec":{"ingress":[{"ipBlock":%s}]}}`, strings.Join(blocks, `},{"ipBlock":`))
}

func TestRanges(t *testing.T) {
	s := newSeed(t)
	defer s.cases.Wait()

	s.run(t, "an invalid list narrows before it is reported", func(w *world) {
		b := w.ready()
		w.setRanges(b, `{"cidr":"203.0.113.7/32"}`, `{"cidr":"203.0.113.0/24","except":["oops"]}`)
		w.contains(w.held(b, "RangesInvalid").Message, `"oops"`)
		equal(w, "sources", []string{"203.0.113.7/32"}, w.cloud.Rules(w.net)[0].Sources)
		equal(w, "status", "Reconcile Error 50 [ERR_CONFIGURATION_PROBLEM]", w.operation(b))

		w.setRanges(b, `{"cidr":"2001:db8::/48"}`)
		w.awaitSources()
		w.setRanges(b, `{"cidr":"192.0.2.0/24"}`)
		w.awaitOperation(b, "Reconcile Succeeded 100")
		w.awaitSources("192.0.2.0/24")
	})

	s.run(t, "a bastion stays ready without its Cluster, and narrows even without a machine", func(w *world) {
		b := w.ready()
		w.Delete(w.shoot.Cluster, w.shoot.Infrastructure)
		w.reconcile(b)
		e2e.Must(w.T, w.cloud.ForceFailed(w.net.ID(armsim.KindVM, w.name())))
		w.setRanges(b, `{"cidr":"203.0.113.7/32"}`)
		w.held(b, "ShootIncomplete")
		w.awaitSources("203.0.113.7/32")
		equal(w, "deletions", nil, w.writes(sim.Destructive))
	})
}

func TestBastionsSideBySide(t *testing.T) {
	s := newSeed(t)
	defer s.cases.Wait()

	s.run(t, "twenty in one security group never collide", func(w *world) {
		var all []object
		for i := range 20 {
			all = append(all, w.shoot.Bastion(fmt.Sprint("cli-", i), office))
			w.Create(all[i])
		}
		for _, b := range all {
			w.Ready(b, bastion.Chain)
		}
		var priorities []int
		for _, r := range w.cloud.Rules(w.net) {
			priorities = append(priorities, r.Priority)
		}
		equal(w, "distinct priorities", 60, len(slices.Compact(priorities)))
		equal(w, "rule writes", 60, len(w.cloud.Log().Calls(w.here(), sim.Action("PUT securityRules"))))
		for _, b := range all[1:] {
			w.Delete(b)
		}
		for _, b := range all[1:] {
			w.Gone(b)
		}
		w.deleteClean(all[0])
	})

	s.run(t, "a throttled subscription backs off as a whole, and another proceeds", func(w *world) {
		w.cloud.Throttle(w.net.Subscription, time.Hour)
		first, second := w.create(), w.shoot.Bastion("second", office)
		w.held(first, "AzureThrottled")
		w.Create(second)
		w.held(second, "AzureThrottled")
		s.world(w.T).ready()
		equal(w, "calls", 1, len(w.cloud.Log().Calls(w.here())))
		equal(w, "status", "Create Processing 1", w.operation(second))
		_, metrics, err := w.daemon.Get("/metrics")
		e2e.Must(w.T, err)
		w.contains(metrics, `holdfast_cloud_calls_total{api="network",cloud="azure",operation="readNetworkSecurityGroup",result="throttled"}`)
	})
}
