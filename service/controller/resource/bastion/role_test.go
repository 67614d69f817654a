package bastion_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/ingressrules"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/nic"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/osdisk"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/publicip"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/virtualmachine"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// The simulator refuses what the role lacks in every test. This one finds what the role has too much of.
func TestEveryDocumentedPermissionIsUsed(t *testing.T) {
	var clouds []*armsim.Simulator
	run := func(step resource.Interface, needs azure.Kind, act func(*world)) {
		w := newWorld(t, step, []azure.Kind{needs})
		act(w)
		clouds = append(clouds, w.cloud)
	}
	buildAndDelete := func(w *world) { w.create(2); w.delete(2) }

	run(publicip.New(), azure.PublicIP, buildAndDelete)
	run(publicip.New(), azure.PublicIP, func(w *world) { w.failNext("PUT", armsim.KindPublicIP, "InternalError"); w.create(2) })
	run(nic.New(), azure.PublicIP, func(w *world) { w.seed(armsim.KindPublicIP, "-public-ip", "shoot/cli"); buildAndDelete(w) })
	run(ingressrules.New(), azure.NIC, func(w *world) { w.seed(armsim.KindNIC, "-nic", "shoot/cli"); buildAndDelete(w) })
	run(osdisk.New(), azure.NIC, func(w *world) {
		w.seed(armsim.KindDisk, "-disk", "shoot/cli")
		w.failNext("DELETE", armsim.KindDisk, "InternalError")
		w.delete(2)
	})
	run(publicip.New(), azure.PublicIP, func(w *world) { w.inherited(); w.create(4) })
	run(virtualmachine.New(), azure.NIC, func(w *world) { w.built(); w.must(w.cloud.ForceFailed(w.id(armsim.KindVM, ""))); w.create(1) })
	for _, image := range []string{"images/linux", "galleries/all/images/linux", "galleries/all/images/linux/versions/1.2.3"} {
		run(virtualmachine.New(), azure.NIC, func(w *world) {
			w.patch(w.shoot.Cluster, `{"spec":{"cloudProfile":{"spec":{"providerConfig":{"machineImages":[{"name":"gardenlinux","versions":[
				{"version":"1.2.3","id":"/subscriptions/sub-shoot/resourceGroups/images/providers/Microsoft.Compute/%s"}]}]}}}}}`, image)
			w.seed(armsim.KindNIC, "-nic", "shoot/cli")
			w.failNext("PUT", armsim.KindVM, "AllocationFailed")
			buildAndDelete(w)
		})
	}

	if unused := armsim.UnusedActions(armsim.DocumentedRole(), clouds...); len(unused) > 0 {
		t.Errorf("docs/bastion.md asks for permissions that no call uses: %q", unused)
	}
}
