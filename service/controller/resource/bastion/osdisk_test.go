package bastion_test

import (
	"testing"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/osdisk"
)

func TestOSDisk(t *testing.T) {
	behaviours{
		"creates nothing": {
			func(w *world) { w.create(1) },
			[]string{finished},
		},
		"deletes the disk once the machine is gone": {
			func(w *world) {
				w.built()
				w.plan()
				w.delete(1)
				w.removePart(armsim.KindVM, "")
				w.delete(2)
			},
			[]string{"plan: [deletes B-disk]", "waits: AzureInUse", "DELETE B-disk, " + working, finished},
		},
		"plans to delete the disk if Azure cannot be asked": {
			func(w *world) {
				w.built()
				w.removeObjects(w.shoot.Secret)
				w.plan()
			},
			[]string{"plan: [deletes B-disk, unconfirmed]"},
		},
	}.check(t, osdisk.New())
}
