package bastion_test

import (
	"testing"

	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/ranges"
)

func TestRanges(t *testing.T) {
	behaviours{
		"leaves a new rule to the ingress step": {
			func(w *world) { w.create(1) },
			[]string{finished},
		},
		"leaves a rule that is already right": {
			func(w *world) {
				w.built()
				w.create(1)
			},
			[]string{finished},
		},
		"applies a change without overlaps or exceptions, and needs no Cluster for it": {
			func(w *world) {
				w.built()
				w.removeObjects(w.shoot.Cluster, w.shoot.Infrastructure)
				w.setRanges(`{"cidr":"198.51.100.77/24","except":["198.51.100.0/25"]}`, `{"cidr":"198.51.100.200/32"}`)
				w.create(2)
				w.noteRules("-allow-ssh-ipv4")
			},
			[]string{"PUT B-allow-ssh-ipv4, " + working, finished, "400 Inbound Allow Tcp [198.51.100.128/25] to [10.1.0.4] port [22]"},
		},
		"narrows the rule before it reports an invalid list": {
			func(w *world) {
				w.built()
				w.setRanges(`{"cidr":"203.0.113.7/32"}`, `{"cidr":"203.0.113.0/24","except":["oops"]}`)
				w.create(2)
				w.says(`"oops"`)
				w.noteRules("-allow-ssh-ipv4")
			},
			[]string{"PUT B-allow-ssh-ipv4, " + working, "needs a person: RangesInvalid", "400 Inbound Allow Tcp [203.0.113.7/32] to [10.1.0.4] port [22]"},
		},
		"removes the rule if no IPv4 range is left": {
			func(w *world) {
				w.built()
				w.setRanges(`{"cidr":"2001:db8::/48"}`)
				w.create(2)
			},
			[]string{"DELETE B-allow-ssh-ipv4, " + working, "needs a person: RangesInvalid"},
		},
		"removes an IPv6 rule that is no longer asked for": {
			func(w *world) {
				w.built()
				w.addRule(w.name+"-allow-ssh-ipv6", 500)
				w.create(2)
			},
			[]string{"DELETE B-allow-ssh-ipv6, " + working, finished},
		},
		"stops a new bastion whose list is invalid": {
			func(w *world) {
				w.setRanges(`{"cidr":"2001:db8::/48"}`)
				w.create(1)
			},
			[]string{"needs a person: RangesInvalid"},
		},
		"never holds a teardown": {
			func(w *world) {
				w.built()
				w.setRanges(`{"cidr":"oops"}`)
				w.plan()
				w.delete(1)
			},
			[]string{"plan: []", finished},
		},
	}.check(t, ranges.New())
}
