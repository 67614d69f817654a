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
	s := newSeed(t, armsim.Config{})
	defer s.cases.Wait()

	s.run(t, "changes are applied without overlaps or exceptions", func(w *world) {
		b := w.ready()
		w.setRanges(b, `{"cidr":"198.51.100.77/24","except":["198.51.100.0/25"]}`, `{"cidr":"198.51.100.200/32"}`, `{"cidr":"2001:db8::/48"}`)
		w.awaitOperation(b, "Reconcile Succeeded 100")
		w.awaitSources("198.51.100.128/25")
		equal(w, "priority", 400, w.cloud.Rules(w.net)[0].Priority)
		w.contains(w.Event(b, "RangesUnreachable").Message, "2001:db8::/48")
	})

	s.run(t, "a flawed list narrows before it is reported", func(w *world) {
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

	s.run(t, "nothing is built for IPv6 alone", func(w *world) {
		b := w.shoot.Bastion("cli", "2001:db8::/48")
		w.Create(b)
		w.held(b, "RangesInvalid")
		w.deleteClean(b)
		equal(w, "writes", nil, w.writes())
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

func TestSharedSecurityGroup(t *testing.T) {
	s := newSeed(t, armsim.Config{})
	defer s.cases.Wait()

	s.run(t, "another writer takes our priority, and its rule survives", func(w *world) {
		w.cloud.Log().Inject(sim.Fault{
			Match: func(c sim.Call) bool { return c.Write && c.Target == w.name()+"-allow-ssh-ipv4" }, Times: 1,
			Before: func(sim.Call) {
				if err := w.cloud.AddRule(w.net, armsim.Rule{Name: "theirs", Priority: 400}); err != nil {
					w.T.Error(err)
				}
			},
		})
		b := w.ready()
		equal(w, "our priority", 402, w.cloud.Rules(w.net)[2].Priority)
		w.deleteClean(b, "theirs")
	})

	s.run(t, "the allow rule stays ahead of the deny rule in a crowded group", func(w *world) {
		for priority := 400; priority <= 999; priority++ {
			e2e.Must(w.T, w.cloud.AddRule(w.net, armsim.Rule{Name: fmt.Sprint("r", priority), Priority: priority}))
		}
		w.ready()
		var order []string
		for _, r := range w.cloud.Rules(w.net)[600:] {
			order = append(order, fmt.Sprint(r.Priority, strings.TrimPrefix(r.Name, w.name())))
		}
		equal(w, "rules", []string{"1000-egress-worker", "1001-deny-all", "1002-allow-ssh-ipv4"}, order)
	})

	s.run(t, "twenty at once never collide", func(w *world) {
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
}

func TestWaits(t *testing.T) {
	s := newSeed(t, armsim.Config{RetryAfter: time.Second})
	defer s.cases.Wait()
	s.cloud.SetOverlap(armsim.OverlapRetryable)

	s.run(t, "an operation is looked at no sooner than Azure says, and a busy group is no throttle", func(w *world) {
		b := w.ready()
		calls := w.cloud.Log().Calls(w.here(), sim.Action("PUT virtualMachines", "GET virtualMachines"))
		put := slices.IndexFunc(calls, sim.Writes)
		if pause := calls[put+1].Start.Sub(calls[put].End); pause < time.Second {
			w.T.Errorf("looked again after %s", pause)
		}
		events, err := w.Events(w.T.Context(), b)
		e2e.Must(w.T, err)
		for _, event := range events {
			if event.Type != "Normal" || event.Reason == "AzureThrottled" {
				w.T.Errorf("event %s: %s", event.Reason, event.Message)
			}
		}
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

	s.run(t, "a throttle ends", func(w *world) {
		w.cloud.Log().Inject(sim.Fault{Match: w.here(), Times: 1, Effect: sim.Throttle, RetryAfter: time.Second})
		w.ready()
	})
}
