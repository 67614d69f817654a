package bastion_test

import (
	"path"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/nic"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

func TestNIC(t *testing.T) {
	behaviours{
		"creates the interface in the first subnet, with the public address": {
			func(w *world) {
				w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli")
				w.create(2)
				w.noteNIC()
			},
			[]string{"PUT B-nic, " + working, finished, "z1 B-public-ip shoot/cli"},
		},
		"adopts an interface without an owner tag": {
			func(w *world) {
				w.built()
				w.create(1)
			},
			[]string{finished},
		},
		"gives an interface its public address back": {
			func(w *world) {
				w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli")
				w.seed(armsim.KindNIC, "-nic", "")
				w.create(2)
				w.noteNIC()
			},
			[]string{"PUT B-nic, " + working, finished, "z1 B-public-ip shoot/cli"},
		},
		"repairs a failed interface without the Infrastructure": {
			func(w *world) {
				w.built()
				w.removeObjects(w.shoot.Infrastructure)
				w.must(w.cloud.ForceFailed(w.id(armsim.KindNIC, "-nic")))
				w.create(2)
			},
			[]string{"PUT B-nic, " + working, finished},
		},
		"creates none without the Infrastructure": {
			func(w *world) {
				w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli")
				w.removeObjects(w.shoot.Infrastructure)
				w.create(1)
			},
			[]string{"fails: ShootIncomplete"},
		},
		"reports a failure whose operation cannot be read": {
			func(w *world) {
				w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli")
				w.failNext("PUT", armsim.KindNIC, "Odd")
				w.refuse("GET operations", 403, "AuthorizationFailed")
				w.create(2)
				w.says("Azure gives no cause.")
			},
			[]string{"PUT B-nic, " + working, "fails: AzureFailed"},
		},
		"deletes the interface once no machine has it": {
			func(w *world) {
				w.built()
				w.plan()
				w.delete(1)
				w.removePart(armsim.KindVM, "")
				w.delete(2)
			},
			[]string{"plan: [deletes B-nic]", "waits: AzureInUse", "DELETE B-nic, " + working, finished},
		},
		"waits while Azure keeps the interface for a deleted machine": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.must(w.cloud.ReserveNIC(w.id(armsim.KindNIC, "-nic"), time.Hour))
				w.delete(1)
				w.says("NicReservedForAnotherVm")
				w.must(w.cloud.ReserveNIC(w.id(armsim.KindNIC, "-nic"), 0))
				w.delete(2)
			},
			[]string{"refused DELETE B-nic, waits: AzureInUse", "DELETE B-nic, " + working, finished},
		},
		"reports a deletion that failed in the background, and tries again later": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.failNext("DELETE", armsim.KindNIC, "Odd")
				w.delete(2)
				w.says("Odd: Out of luck.")
				w.wait(10 * pollInterval)
				w.delete(2)
			},
			[]string{"DELETE B-nic, " + working, "fails: AzureFailed", "DELETE B-nic, " + working, finished},
		},
	}.check(t, nic.New(), azure.PublicIP)
}

func (w *world) noteNIC() {
	found, _ := w.cloud.NIC(w.net, w.name+"-nic")
	w.note("%s %s %s", path.Base(found.SubnetID), found.PublicIP, found.Tags["holdfast-owner"])
}
