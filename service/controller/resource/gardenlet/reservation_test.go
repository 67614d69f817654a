package gardenlet_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/reservation"
)

func reservationStep(*world) resource.Interface { return reservation.New(testCharts) }

// runGardenletOf adds a gardenlet that holdfast did not install.
func (w *world) runGardenletOf(seed string, lines ...string) {
	w.seed.add(theDeployment, append(lines, "spec: {template: {spec: {volumes: [{name: tmp}, {name: config, configMap: {name: config}}]}}}")...)
	w.seed.add("ConfigMap garden/config", "data: {config.yaml: 'seedConfig: {metadata: {name: "+seed+"}}'}")
}

func (w *world) reserveBoth() {
	w.garden.add(nameReservation, ourReservation)
	w.seed.add(clusterReservation, ourReservation)
}

func TestReservationCreate(t *testing.T) {
	both := wrote("garden: POST "+nameReservation, "seed: POST "+clusterReservation)
	targets := map[string]string{
		"seed": "eu", "installationUIDs": "ours",
		"gardenClusterID": "garden-id", "gardenKubeconfig": "seeds/garden", "seedClusterID": "seed-id", "seedKubeconfig": "seeds/seed",
	}
	const rival, isRivals = "data: {installation: rival}", ": is the reservation of GardenletInstallation rival"
	testCreate(t, reservationStep, behaviours{
		"reserves the name and the cluster": {want: both, then: func(w *world) {
			w.equal("record", labels.Merge(targets, labels.Set{"claimed": "true"}), labels.Set(w.last.Record))
			w.isMarkedOwner()
			w.equal("second pass", outcome{}, w.create())
		}},
		"records the clusters before it writes to them": {
			given: func(w *world) { w.garden.refuse("POST "+nameReservation, 500) },
			want:  failed.after("garden: POST " + nameReservation),
			then:  func(w *world) { w.equal("record", targets, w.last.Record) },
		},
		"writes nothing for a chart that is too old": {given: func(w *world) { w.in.Spec.Chart.Path = "old" }, want: needsPerson("ChartUnsupported")},
		"yields to a Gardenlet object":               {given: func(w *world) { w.garden.add(theGardenlet) }, want: needsPerson("SeedTaken", theGardenlet+": manages the gardenlet")},
		"needs no permission on Gardenlet objects":   {given: func(w *world) { w.garden.refuse("GET Gardenlet", 403) }, want: both},
		"finishes what a crash left half done":       {given: func(w *world) { w.garden.add(nameReservation, ourReservation) }, want: wrote("seed: POST " + clusterReservation)},
		"yields to another's reservation of the name": {
			given: func(w *world) { w.garden.add(nameReservation, theirs, rival) },
			want:  needsPerson("OwnedElsewhere", theSeed+": belongs to GardenletInstallation rival in management cluster (not recorded)"),
		},
		"yields to another's reservation of the cluster": {
			given: func(w *world) { w.seed.add(clusterReservation, theirs, rival) },
			want:  needsPerson("SeedTaken", clusterReservation+isRivals),
		},
		"yields to a Helm release that came after the reservations": {
			given: func(w *world) { w.reserveBoth(); w.seed.add(firstRevision, foreignHelm) },
			want:  needsPerson("SeedTaken", firstRevision+": is a Helm release that holdfast did not make"),
		},
		"yields to a ManagedSeed": {
			given: func(w *world) { w.garden.add("ManagedSeed garden/eu") },
			want:  needsPerson("SeedTaken", "ManagedSeed garden/eu: manages the Seed"),
		},
		"yields to a Seed whose gardenlet runs elsewhere": {
			given: func(w *world) { w.garden.add(theSeed) },
			want:  needsPerson("SeedTaken", theSeed+": exists, but its gardenlet does not run in this seed cluster"),
		},
		"yields to the gardenlet of another Seed": {
			given: func(w *world) { w.runGardenletOf("us") },
			want:  needsPerson("SeedTaken", theDeployment+": is not configured for Seed eu"),
		},
		"yields to a gardenlet in a Helm release of another name": {
			given: func(w *world) { w.runGardenletOf("eu", "metadata: {annotations: {meta.helm.sh/release-name: other}}") },
			want:  needsPerson("SeedTaken", theDeployment+": belongs to another Helm release"),
		},
		"takes over a gardenlet together with its own Seed": {given: func(w *world) { w.runGardenletOf("eu"); w.garden.add(theSeed) }, want: both},
		"does not take ManagedSeeds that are not served for none": {
			given: func(w *world) { w.garden.refuse("GET ManagedSeed", 404) },
			want:  needsPerson("KindUnreadable"),
		},
		"reserves nothing for an invalid configuration": {given: func(w *world) { w.configure("{}") }, want: needsPerson("InvalidConfig")},
	})
}

func TestReservationDelete(t *testing.T) {
	testDelete(t, reservationStep, behaviours{
		"deletes both": {
			given: (*world).reserveBoth,
			plan:  deletes(clusterReservation, nameReservation),
			want:  wrote("garden: DELETE "+nameReservation, "seed: DELETE "+clusterReservation),
		},
		"spares another's": {given: func(w *world) { w.garden.add(nameReservation, theirs); w.seed.add(clusterReservation, theirs) }},
		"keeps the name until the cluster's reservation has gone": {
			given: func(w *world) { w.reserveBoth(); w.seed.edit(clusterReservation, oursButSlow) },
			plan:  deletes(clusterReservation, nameReservation),
			want:  waits("ObjectsRemain", clusterReservation).after("seed: DELETE " + clusterReservation),
		},
		"frees the name although the seed cluster is lost": {
			given: func(w *world) { w.reserveBoth(); w.lose(w.seed, "seedcluster") },
			plan:  plan{Deletes: []string{nameReservation}, Keeps: []string{clusterReservation + ": stays, because a step is abandoned"}},
			want:  wrote("garden: DELETE " + nameReservation),
		},
	})
}
