package bastion_test

import (
	"slices"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/ingressrules"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

func TestIngressRules(t *testing.T) {
	behaviours{
		"admits SSH from the ranges to the interface": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.create(2)
				w.noteRules("-allow-ssh-ipv4")
			},
			[]string{"PUT B-allow-ssh-ipv4, " + working, finished, "400 Inbound Allow Tcp [203.0.113.0/24] to [10.1.0.4] port [22]"},
		},
		"adopts a rule that is already right": {
			func(w *world) {
				w.built()
				w.create(1)
			},
			[]string{finished},
		},
		"warns of IPv6 ranges, and admits the rest": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.setRanges(`{"cidr":"2001:db8::/48"}`, `{"cidr":"192.0.2.0/24"}`)
				w.create(1)
				w.note("warned: %t", slices.Contains(w.last.Events, "RangesUnreachable"))
				w.noteRules("-allow-ssh-ipv4")
			},
			[]string{"PUT B-allow-ssh-ipv4, " + working, "warned: true", "400 Inbound Allow Tcp [192.0.2.0/24] to [10.1.0.4] port [22]"},
		},
		"admits nobody while the list is invalid": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.setRanges(`{"cidr":"192.0.2.0/24"}`, `{"cidr":"*"}`)
				w.create(1)
			},
			[]string{"needs a person: RangesInvalid"},
		},
		"takes the next priority if another writer was faster": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.cloud.Log().Inject(sim.Fault{Match: sim.Action("PUT securityRules"), Times: 1, Before: func(sim.Call) { w.addRule("theirs", 400) }})
				w.create(3)
				w.noteRules("theirs", "-allow-ssh-ipv4")
			},
			[]string{"refused PUT B-allow-ssh-ipv4, waits: AzureBusy", "PUT B-allow-ssh-ipv4, " + working, finished, "400 Inbound Allow Tcp [*] to [*] port [*]", "401 Inbound Allow Tcp [203.0.113.0/24] to [10.1.0.4] port [22]"},
		},
		"deletes the rules of both families while the machine runs, and no other": {
			func(w *world) {
				w.built()
				w.addRule(w.name+"-allow-ssh-ipv6", 500)
				w.addRule("theirs", 501)
				w.plan()
				w.delete(2)
			},
			[]string{"plan: [deletes B-allow-ssh-ipv4, deletes B-allow-ssh-ipv6]", "DELETE B-allow-ssh-ipv4, DELETE B-allow-ssh-ipv6, " + working, finished},
		},
	}.check(t, ingressrules.New(), azure.NIC)
}
