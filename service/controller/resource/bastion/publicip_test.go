package bastion_test

import (
	"testing"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/publicip"
)

func TestPublicIP(t *testing.T) {
	behaviours{
		"creates the address once, with its tags": {
			func(w *world) {
				w.create(3)
				ip, _ := w.cloud.PublicIP(w.net, w.name+"-public-ip")
				w.note("%v", ip.Tags)
			},
			[]string{"PUT B-public-ip, " + working, finished, finished, "map[Name:B Type:gardenctl holdfast-management-cluster:home holdfast-owner:shoot/cli]"},
		},
		"waits for a running create as long as Azure asks": {
			func(w *world) {
				finish := w.cloud.Freeze()
				w.create(2)
				w.note("again in %s", w.last.After)
				finish()
				w.create(1)
			},
			[]string{"PUT B-public-ip, " + working, working, "again in 7s", finished},
		},
		"leaves a sound address alone": {
			func(w *world) {
				w.built()
				w.create(1)
			},
			[]string{finished},
		},
		"writes a failed address again": {
			func(w *world) {
				w.built()
				w.must(w.cloud.ForceFailed(w.id(armsim.KindPublicIP, "-public-ip")))
				w.create(2)
			},
			[]string{"PUT B-public-ip, " + working, finished},
		},
		"waits twice as long after each failed create": {
			func(w *world) {
				w.failNext("PUT", armsim.KindPublicIP, "Odd")
				w.failNext("PUT", armsim.KindPublicIP, "Odd")
				w.create(2)
				w.says("Odd: Out of luck.")
				w.wait(10 * pollInterval)
				w.create(2)
				w.wait(19 * pollInterval)
				w.create(1)
				w.wait(pollInterval)
				w.create(2)
			},
			[]string{"PUT B-public-ip, " + working, "fails: AzureFailed", "PUT B-public-ip, " + working, "fails: AzureFailed", "fails: AzureFailed", "PUT B-public-ip, " + working, finished},
		},
		"does not repeat a create whose reply was lost": {
			func(w *world) {
				w.cloud.Log().Inject(sim.Fault{Match: sim.Action("PUT publicIPAddresses"), Effect: sim.LoseReply})
				w.create(2)
			},
			[]string{"PUT B-public-ip, fails: AzureUnavailable", finished},
		},
		"deletes what it planned, and finishes once a read finds it gone": {
			func(w *world) {
				w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli")
				w.plan()
				finish := w.cloud.Freeze()
				w.delete(2)
				finish()
				w.delete(1)
			},
			[]string{"plan: [deletes B-public-ip]", "DELETE B-public-ip, " + working, working, finished},
		},
		"waits for the bastion's interface, which a plan knows will go first": {
			func(w *world) {
				w.built()
				w.plan()
				w.delete(1)
			},
			[]string{"plan: [deletes B-public-ip]", "waits: AzureInUse"},
		},
		"deletes in the recorded subscription, whatever the Secret says now": {
			func(w *world) {
				w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli")
				w.patch(w.shoot.Secret, `{"data":{"subscriptionID":"ZW1wdHk="}}`) // "empty"
				w.delete(2)
			},
			[]string{"DELETE B-public-ip, " + working, finished},
		},
		"finishes if the whole resource group is gone": {
			func(w *world) {
				w.built()
				w.must(w.cloud.Remove(w.net.GroupID()))
				w.delete(1)
			},
			[]string{finished},
		},
		"takes a 404 about the subscription for no proof of absence": {
			func(w *world) {
				w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli")
				w.refuse("GET publicIPAddresses", 404, "SubscriptionNotFound")
				w.delete(1)
			},
			[]string{"needs a person: AzureUnauthenticated"},
		},
		"takes a refused read for no proof of absence": {
			func(w *world) {
				w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli")
				w.cloud.RemoveRole(w.shoot.Principal.ClientID)
				w.plan()
				w.delete(1)
			},
			[]string{"plan: [deletes B-public-ip, unconfirmed]", "needs a person: AzureUnauthorized"},
		},
		"holds on a management lock until it is lifted": {
			func(w *world) {
				w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli")
				unlock := w.cloud.Lock(w.net.GroupID(), armsim.CanNotDelete)
				w.delete(1)
				unlock()
				w.delete(2)
			},
			[]string{"refused DELETE B-public-ip, needs a person: AzureLocked", "DELETE B-public-ip, " + working, finished},
		},
		"waits 120 poll intervals for a create that may have arrived": {
			func(w *world) {
				w.cloud.Log().Inject(sim.Fault{Match: sim.Action("PUT publicIPAddresses"), Effect: sim.Fail})
				w.create(1)
				w.wait(119 * pollInterval)
				w.delete(1)
				w.says("may yet take effect")
				w.wait(pollInterval)
				w.delete(1)
			},
			[]string{"refused PUT B-public-ip, fails: AzureUnavailable", working, finished},
		},
		"waits longer for a create that still runs but does not show": {
			func(w *world) {
				finish, catchUp := w.cloud.Freeze(), w.refuse("GET publicIPAddresses", 404, "ResourceNotFound")
				w.create(1)
				w.wait(200 * pollInterval)
				w.delete(1)
				finish()
				catchUp()
				w.delete(3)
			},
			[]string{"PUT B-public-ip, " + working, working, "DELETE B-public-ip, " + working, working, finished},
		},
		"does not wait for a create that Azure refused": {
			func(w *world) {
				w.refuse("PUT publicIPAddresses", 400, "PublicIPCountLimitReached")
				w.create(1)
				w.delete(1)
			},
			[]string{"refused PUT B-public-ip, needs a person: AzureQuotaExceeded", finished},
		},
		"plans and deletes nothing for a Bastion that was never built": {
			func(w *world) {
				w.cloud.Revoke(w.shoot.Principal.ClientID)
				w.create(1)
				w.plan()
				w.delete(1)
			},
			[]string{"needs a person: AzureUnauthenticated", "plan: []", finished},
		},
	}.check(t, publicip.New())
}
