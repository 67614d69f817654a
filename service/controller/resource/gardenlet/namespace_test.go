package gardenlet_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/namespace"
)

func namespaceStep(*world) resource.Interface { return namespace.New() }

func TestNamespaceCreate(t *testing.T) {
	testCreate(t, namespaceStep, behaviours{
		"creates it":             {want: wrote("seed: POST Namespace garden")},
		"leaves one that exists": {given: func(w *world) { w.seed.add("Namespace garden") }},
		"does not mind losing a race to create it": {
			given: func(w *world) { w.seed.on("POST Namespace garden", func() { w.seed.add("Namespace garden") }) },
			want:  wrote("seed: POST Namespace garden"),
		},
		"fails if it may not look": {given: func(w *world) { w.seed.refuse("GET Namespace garden", 403) }, want: forbidden},
	})
}

func TestNamespaceDelete(t *testing.T) {
	testDelete(t, namespaceStep, behaviours{
		"keeps it":                       {given: func(w *world) { w.seed.add("Namespace garden") }, plan: keeps("Namespace garden: may hold more than the gardenlet")},
		"plans nothing if there is none": {},
	})
}
