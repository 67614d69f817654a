package bastion_test

import (
	"testing"

	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/address"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

func TestAddress(t *testing.T) {
	behaviours{
		"publishes the public address": {
			func(w *world) {
				w.built()
				w.create(1)
				w.note("%+v", w.bastion.Status.Ingress)
			},
			[]string{finished, "&{IP:203.0.113.1}"},
		},
		"does not write the same address again": {
			func(w *world) {
				w.built()
				w.create(1)
				version := w.bastion.ResourceVersion
				w.create(1)
				w.note("written: %t", w.bastion.ResourceVersion != version)
			},
			[]string{finished, finished, "written: false"},
		},
		"has nothing to delete": {
			func(w *world) {
				w.built()
				w.plan()
				w.delete(1)
			},
			[]string{"plan: []", finished},
		},
	}.check(t, address.New(), azure.PublicIP)
}
