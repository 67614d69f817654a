package bastion_test

import (
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/virtualmachine"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

func TestVirtualMachine(t *testing.T) {
	behaviours{
		"creates the machine that the cloud profile offers": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.create(2)
				vm, _ := w.cloud.VM(w.net, w.name)
				w.note("%s %s %s", vm.Size, vm.Image, vm.UserData)
				w.note("%s %s %s", vm.NIC, vm.Disk, vm.Tags["holdfast-owner"])
			},
			[]string{"PUT B, " + working, finished, fixture.Size + " " + fixture.Image + " " + fixture.UserData, "B-nic B-disk shoot/cli"},
		},
		"keeps a running machine whose image is no longer offered": {
			func(w *world) {
				w.built()
				w.withdrawImage()
				w.create(1)
			},
			[]string{finished},
		},
		"judges an image's expiry by the pass's clock": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				expiry := w.start().Clock.Now().Add(time.Hour).Format(time.RFC3339)
				w.patch(w.shoot.Cluster, `{"spec":{"cloudProfile":{"spec":{"machineImages":[{"name":"gardenlinux","versions":[
					{"version":"1.2.3","classification":"supported","expirationDate":%q}]}]}}}}`, expiry)
				w.wait(time.Hour)
				w.create(1)
				w.wait(-time.Minute)
				w.create(1)
			},
			[]string{"needs a person: NoMachineOffered", "PUT B, " + working},
		},
		"reports a failed machine's own cause, and later replaces it with its disk": {
			func(w *world) {
				w.built()
				w.must(w.cloud.ForceFailed(w.id(armsim.KindVM, "")))
				w.create(1)
				w.says("InternalExecutionError")
				w.wait(10 * pollInterval)
				w.create(4)
			},
			[]string{"fails: AzureUnavailable", "DELETE B, " + working, "DELETE B-disk, " + working, "PUT B, " + working, finished},
		},
		"replaces a machine whose first provisioning has failed, after a wait": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.failNext("PUT", armsim.KindVM, "OSProvisioningTimedOut")
				w.create(3)
				w.says("OSProvisioningTimedOut")
				w.wait(10 * pollInterval)
				w.create(4)
			},
			[]string{"PUT B, " + working, "fails: AzureFailed", "fails: AzureFailed", "DELETE B, " + working, "DELETE B-disk, " + working, "PUT B, " + working, finished},
		},
		"keeps a failed machine until it knows what can replace it": {
			func(w *world) {
				w.built()
				w.withdrawImage()
				w.must(w.cloud.ForceFailed(w.id(armsim.KindVM, "")))
				w.create(1)
				w.wait(10 * pollInterval)
				w.create(1)
			},
			[]string{"fails: AzureUnavailable", "needs a person: NoMachineOffered"},
		},
		"finds the cause on the machine if the operation cannot be read, and can delete it": {
			func(w *world) {
				w.seed(armsim.KindNIC, "-nic", "shoot/cli")
				w.failNext("PUT", armsim.KindVM, "AllocationFailed")
				w.refuse("GET operations", 403, "AuthorizationFailed")
				w.create(2)
				w.says("AllocationFailed: Out of luck.")
				w.delete(2)
			},
			[]string{"PUT B, " + working, "fails: AzureNoCapacity", "DELETE B, " + working, finished},
		},
		"deletes the machine without Cluster or Infrastructure": {
			func(w *world) {
				w.built()
				w.removeObjects(w.shoot.Cluster, w.shoot.Infrastructure)
				w.plan()
				w.delete(2)
			},
			[]string{"plan: [deletes B]", "DELETE B, " + working, finished},
		},
	}.check(t, virtualmachine.New(), azure.NIC)
}
