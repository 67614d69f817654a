package bastion_test

import (
	"fmt"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/egressrules"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

func TestEgressRules(t *testing.T) {
	behaviours{
		"allows SSH to every zone, and denies the rest": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.create(2)
				w.noteRules("-egress-worker", "-deny-all")
			},
			[]string{"PUT B-deny-all, PUT B-egress-worker, " + working, finished, "401 Outbound Allow Tcp [10.1.0.4] to [10.1.0.0/24 10.2.0.0/24] port [22]", "1000 Outbound Deny * [10.1.0.4] to [*] port [*]"},
		},
		"keeps the allow rule ahead of the deny rule in a crowded group": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				for priority := 401; priority <= 1000; priority++ {
					w.addRule(fmt.Sprint("r", priority), priority)
				}
				w.create(2)
				w.noteRules("-egress-worker", "-deny-all")
			},
			[]string{"PUT B-deny-all, PUT B-egress-worker, " + working, finished, "1001 Outbound Allow Tcp [10.1.0.4] to [10.1.0.0/24 10.2.0.0/24] port [22]", "1002 Outbound Deny * [10.1.0.4] to [*] port [*]"},
		},
		"widens an adopted rule to every zone, and keeps its priority": {
			func(w *world) {
				w.addRule("theirs", 401)
				w.built()
				w.removeRule("theirs")
				w.create(2)
				w.noteRules("-egress-worker", "-deny-all")
			},
			[]string{"PUT B-egress-worker, " + working, finished, "402 Outbound Allow Tcp [10.1.0.4] to [10.1.0.0/24 10.2.0.0/24] port [22]", "1000 Outbound Deny * [10.1.0.4] to [*] port [*]"},
		},
		"keeps the rule's ranges once the Cluster is gone": {
			func(w *world) {
				w.built()
				w.removeObjects(w.shoot.Cluster)
				w.create(1)
				w.noteRules("-egress-worker", "-deny-all")
			},
			[]string{finished, "401 Outbound Allow Tcp [10.1.0.4] to [10.1.0.0/24] port [22]", "1000 Outbound Deny * [10.1.0.4] to [*] port [*]"},
		},
		"writes a failed rule again": {
			func(w *world) {
				w.built()
				w.removeObjects(w.shoot.Cluster)
				w.must(w.cloud.ForceFailed(w.id(armsim.KindRule, "-deny-all")))
				w.create(2)
			},
			[]string{"PUT B-deny-all, " + working, finished},
		},
		"writes no new rule without the Cluster": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.removeObjects(w.shoot.Cluster)
				w.create(1)
			},
			[]string{"fails: ShootIncomplete"},
		},
		"waits for a busy group, which is no throttle": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.cloud.SetOverlap(armsim.OverlapRetryable)
				finish := w.cloud.Freeze()
				w.create(1)
				finish()
				w.create(2)
			},
			[]string{"PUT B-deny-all, refused PUT B-egress-worker, " + working, "PUT B-egress-worker, " + working, finished},
		},
		"deletes both rules only once no machine has the interface": {
			func(w *world) {
				w.built()
				w.plan()
				w.delete(1)
				w.removePart(armsim.KindVM, "")
				w.delete(2)
			},
			[]string{"plan: [deletes B-egress-worker, deletes B-deny-all]", "waits: AzureInUse", "DELETE B-egress-worker, DELETE B-deny-all, " + working, finished},
		},
		"finishes if the security group is gone": {
			func(w *world) {
				w.built()
				w.must(w.cloud.Remove(w.net.SecurityGroupID()))
				w.delete(1)
			},
			[]string{finished},
		},
	}.check(t, egressrules.New(), azure.NIC)
}

func (w *world) removeRule(name string) { w.must(w.cloud.Remove(w.net.ID(armsim.KindRule, name))) }
