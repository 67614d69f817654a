package gardenlet_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/pods"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/seed"
)

func seedStep(*world) resource.Interface { return seed.New() }

func TestSeedCreate(t *testing.T) {
	afterRollout := func(w *world) resource.Interface {
		w.rollOut("registry.example:5000/gardenlet:v1.2.3@sha256:abc")
		w.earlier = append(w.earlier, pods.New())
		return seed.New()
	}
	const older, newer, ready = "Bootstrapped", "SeedSystemComponentsHealthy", "GardenletReady=True "
	// reports adds a Seed of generation 2 with conditions such as "A=True B=False".
	reports := func(generation int, pod, version, conditions string) func(*world) {
		var list []string
		for condition := range strings.FieldsSeq(conditions) {
			kind, status, _ := strings.Cut(condition, "=")
			list = append(list, fmt.Sprintf("{type: %s, status: %q}", kind, status))
		}
		status := fmt.Sprintf("status: {observedGeneration: %d, gardener: {name: %s, version: %s}, conditions: [%s]}", generation, pod, version, strings.Join(list, ", "))
		return func(w *world) { w.garden.add(theSeed, "metadata: {generation: 2, finalizers: [gardener]}", status) }
	}
	has := func(conditions string) func(*world) { return reports(2, "gardenlet-new", "v1.2.3", conditions) }
	notReady := func(detail string) outcome { return waits("SeedNotReady", theSeed+": "+detail) }
	const healthy = ready + newer + "=True"
	testCreate(t, afterRollout, behaviours{
		"waits for the Seed to be registered":    {want: waits("SeedNotReady")},
		"passes a healthy Seed of today":         {given: has(healthy)},
		"passes a healthy Seed of 2022":          {given: has(ready + older + "=True")},
		"ignores a version's suffix":             {given: reports(2, "gardenlet-new", "v1.2.3-dev", healthy)},
		"ignores a host name that is no pod's":   {given: reports(2, "node-1", "v1.2.3", healthy)},
		"needs both conditions if it has both":   {given: has(ready + older + "=True " + newer + "=False"), want: notReady(newer + " is not True")},
		"waits for the bootstrap":                {given: has(ready + older + "=Progressing"), want: notReady(older + " is not True")},
		"does not take no condition for healthy": {given: has(ready), want: notReady(newer + " is not True")},
		"waits for a silent gardenlet":           {given: has("GardenletReady=Unknown " + newer + "=True"), want: notReady("GardenletReady is not True")},
		"does not trust the previous version":    {given: reports(2, "gardenlet-new", "v1.2.2", healthy), want: notReady("has not been reconciled by gardenlet v1.2.3")},
		"does not trust the previous pod":        {given: reports(2, "gardenlet-old", "v1.2.3", healthy), want: notReady("was last reconciled by a gardenlet pod that has been replaced")},
		"does not trust the previous generation": {given: reports(1, "gardenlet-new", "v1.2.3", healthy), want: notReady("has a change that the gardenlet has not seen yet")},
		"does not pass a Seed that is deleted":   {given: func(w *world) { has(healthy)(w); w.garden.remove(theSeed) }, want: notReady("is being deleted")},
		"names a status that it cannot read":     {given: func(w *world) { w.garden.add(theSeed, "status: {conditions: 7}") }, want: notReady("has a status that cannot be read")},
	})
}

func TestSeedDelete(t *testing.T) {
	const deleted, running = "garden: DELETE " + theSeed, "spec: {replicas: 1}"
	registered := func(w *world) { w.garden.add(theSeed, "metadata: {uid: seed-uid, finalizers: [gardener]}") }
	and := func(more func(*world)) func(*world) { return func(w *world) { registered(w); more(w) } }
	deleting, spared := waits("SeedDeleting", theSeed+": has finalizers: gardener"), keeps(theSeed+": is not this installation's")
	down := func(detail string) plan {
		return plan{Deletes: []string{theSeed}, Blockers: []string{theDeployment + ": " + detail}}
	}
	testDelete(t, seedStep, behaviours{
		"deletes the Seed once, and waits until it has gone": {
			given: and(func(w *world) { w.seed.add(theDeployment, running); w.garden.add("BackupBucket seed-uid") }),
			plan:  deletes("BackupBucket seed-uid: goes with its Seed", theSeed),
			want:  deleting.after(deleted),
			then: func(w *world) {
				w.equal("second pass", deleting, w.delete())
				w.garden.edit(theSeed, "metadata: {finalizers: null}")
				w.equal("once it has gone", outcome{}, w.delete())
			},
		},
		"starts a gardenlet that the teardown had stopped": {
			given: and(deploymentWith(stoppedByUs)),
			plan:  deletes(theSeed), want: deleting.after(deleted, "seed: PATCH "+theDeployment),
			then: func(w *world) { w.equal("replicas", int64(2), w.replicas()) },
		},
		"does not delete while someone keeps the gardenlet stopped": {
			given: and(deploymentWith("spec: {replicas: 0}")),
			plan:  down("is scaled to zero"), want: needsPerson("GardenletNotRunning", theDeployment+": is scaled to zero"),
		},
		"does not delete without a gardenlet": {given: registered, plan: down("does not exist"), want: needsPerson("GardenletNotRunning", theDeployment+": does not exist")},
		"needs none for a Seed without finalizers": {
			given: func(w *world) { w.garden.add(theSeed) },
			plan:  deletes(theSeed), want: waits("SeedDeleting", theSeed+": has finalizers: none").after(deleted),
		},
		"spares a namesake that replaced the Seed since it was read": {
			given: func(w *world) {
				w.garden.add(theSeed)
				w.garden.on("DELETE "+theSeed, func() { w.garden.remove(theSeed); w.garden.add(theSeed) })
			},
			plan: deletes(theSeed), want: failed.after(deleted),
			then: func(w *world) { w.equal("the namesake exists", true, w.garden.get(theSeed) != nil) },
		},
		"spares a Seed that it never took over":            {given: and((*world).neverInstalled), plan: spared},
		"spares a Seed whose name another reserved":        {given: and(func(w *world) { w.garden.add(nameReservation, theirs) })},
		"spares the Seed of a foreign Helm release":        {given: and(func(w *world) { w.seed.add(firstRevision, foreignHelm) }), plan: spared},
		"does not take Seeds that are not served for none": {given: func(w *world) { w.garden.refuse("GET Seed", 404) }, plan: unknown, want: needsPerson("KindUnreadable")},
		"owns the Seed once Helm has stored a revision, and records that": {
			given: and(func(w *world) {
				w.neverInstalled()
				w.seed.add(firstRevision, ourHelm)
				w.seed.add(theDeployment, running)
			}),
			plan: deletes(theSeed), want: deleting.after(deleted),
			then: func(w *world) { w.equal("record", "garden/gardenlet", w.last.Record["release"]) },
		},
		"goes by the record if the seed cluster is lost": {given: and(func(w *world) { w.reserveBoth(); w.lose(w.seed, "seedcluster") }), plan: deletes(theSeed), want: deleting.after(deleted)},
		"and spares a Seed that is not on it":            {given: and(func(w *world) { w.reserveBoth(); w.neverInstalled(); w.lose(w.seed, "seedcluster") }), plan: spared},
		"or whose name is not reserved":                  {given: and(func(w *world) { w.lose(w.seed, "seedcluster") }), plan: spared},
	})
}
