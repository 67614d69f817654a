package gardenlet_test

import (
	"net/http"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/selfupgrade"
)

const (
	theGardenlet = "Gardenlet garden/eu"
	theRequest   = "ConfigMap garden/gardenlet-selfupgrade-config"
	selfUpgrade  = "objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: gardenlet-selfupgrade-config}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}]"
	chartLabels  = "app: gardener, role: gardenlet, release: gardenlet, heritage: Helm"
)

func selfUpgradeStep(*world) resource.Interface { return selfupgrade.New() }

// withHelmRelease installs one without making a pass of the step under test.
func (w *world) withHelmRelease(values string) {
	installer := newWorldAt(w.t, helmStep, w.garden, w.seed)
	installer.install(values)
}

// takeOverUpgrades does what a starting gardenlet does with the chart's request.
func (w *world) takeOverUpgrades() {
	w.garden.add(theGardenlet, "metadata: {uid: first}")
	w.seed.remove(theRequest)
}

// reapply leaves the objects as Gardener's applier does.
func (w *world) reapply() {
	for _, name := range []string{theDeployment, extra} {
		w.seed.edit(name, "metadata: {annotations: null, labels: {app.kubernetes.io/managed-by: null, "+chartLabels+"}}")
	}
	w.seed.add("ConfigMap garden/hashed", "metadata: {labels: {"+chartLabels+"}}")
}

func requested(w *world) { w.withHelmRelease(selfUpgrade); w.takeOverUpgrades() }

func mayNotList(w *world) { w.garden.refuse("GET Gardenlet", http.StatusForbidden) }

func TestSelfUpgradeCreate(t *testing.T) {
	records := func(uid string) func(*world) {
		return func(w *world) { w.equal("recorded object", uid, w.last.Record["selfUpgrade"]) }
	}
	testCreate(t, selfUpgradeStep, behaviours{
		"records the object that its values asked for": {given: requested, then: records("first")},
		"records no other":    {given: func(w *world) { w.withHelmRelease("{}"); w.garden.add(theGardenlet) }, then: records("")},
		"needs no permission": {given: func(w *world) { requested(w); w.reapply(); mayNotList(w) }, then: records("")},
	})
}

func TestSelfUpgradeDelete(t *testing.T) {
	deleted, managed, unreadable := wrote("garden: DELETE "+theGardenlet), needsPerson("GardenletManaged", theGardenlet), needsPerson("KindUnreadable")
	testDelete(t, selfUpgradeStep, behaviours{
		"deletes the object that its values asked for, and remembers that there was one": {
			given: requested, plan: deletes(theGardenlet), want: deleted,
			then: func(w *world) { w.equal("record", "true", w.last.Record["reapplied"]) },
		},
		"waits until it has gone": {
			given: func(w *world) {
				requested(w)
				w.garden.edit(theGardenlet, "metadata: {finalizers: [example.com/slow]}")
			},
			plan: deletes(theGardenlet), want: waits("ObjectsRemain", theGardenlet).after(deleted.Writes...),
		},
		"holds for one that it did not ask for":   {given: func(w *world) { w.withHelmRelease("{}"); w.garden.add(theGardenlet) }, plan: blockedBy(theGardenlet), want: managed},
		"holds for one that has replaced its own": {given: func(w *world) { requested(w); w.record["selfUpgrade"] = "earlier" }, plan: blockedBy(theGardenlet), want: managed},
		"goes by the record without the seed cluster": {
			given: func(w *world) {
				requested(w)
				w.reserveBoth()
				w.record["selfUpgrade"] = "first"
				w.lose(w.seed, "seedcluster")
			},
			plan: deletes(theGardenlet), want: deleted,
		},
		"spares that of a Seed that it never had":        {given: func(w *world) { w.garden.add(theGardenlet); w.neverInstalled() }},
		"finds none in a garden without the kind":        {given: func(w *world) { w.withHelmRelease(selfUpgrade); w.garden.refuse("GET Gardenlet", http.StatusNotFound) }},
		"needs no permission without a sign of one":      {given: func(w *world) { w.withHelmRelease("{}"); mayNotList(w) }},
		"needs it if its values asked for one":           {given: func(w *world) { requested(w); mayNotList(w) }, plan: unknown, want: unreadable},
		"needs it if the chart was applied without Helm": {given: func(w *world) { w.withHelmRelease(withExtra); w.reapply(); mayNotList(w) }, plan: unknown, want: unreadable},
	})
}

func TestTheGardenletObjectGoesAfterTheSeedsUsersAndBeforeTheSeed(t *testing.T) {
	w := newWorld(t, wholeChain)
	w.in.Spec.Values = &runtime.RawExtension{Raw: toJSON(t, selfUpgrade)}
	w.installed().takeOverUpgrades()
	w.garden.add("Shoot project/web", "spec: {seedName: eu}")
	w.equal("writes while a Shoot exists", []string(nil), w.delete().Writes)
	w.garden.remove("Shoot project/web")
	w.equal("writes once it has gone", []string{"garden: DELETE " + theGardenlet, "garden: DELETE " + theSeed}, w.delete().Writes)
	w.removesEverything()
}

func TestHelmLeavesAGardenletThatUpgradesItselfAlone(t *testing.T) {
	held := needsPerson("SelfUpgrading", theGardenlet)
	for name, passes := range map[string]func(*world){
		"an unchanged installation writes nothing": func(w *world) { w.equal("outcome", outcome{}, w.create()) },
		"a change waits until the object has gone, and may then drop what has lost Helm's mark": func(w *world) {
			w.apply("{}")
			w.equal("outcome", held, w.create())
			w.garden.remove(theGardenlet)
			w.create()
			w.equal("state", helmState{"", "superseded deployed", []string{theDeployment}}, w.helmState())
		},
		"a deleted Deployment is not brought back at an older version": func(w *world) {
			w.seed.remove(theDeployment)
			w.equal("outcome", held, w.create())
		},
		"an install that a crash cut short is not repeated": func(w *world) {
			w.seed.edit(firstRevision, "metadata: {labels: {status: pending-install}}")
			w.equal("outcome", outcome{}, w.create())
		},
		"a change needs the permission to look": func(w *world) {
			mayNotList(w)
			w.equal("without a change", outcome{}, w.create())
			w.equal("with one", "KindUnreadable", w.apply("{}"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, helmStep)
			w.install(selfUpgrade)
			w.takeOverUpgrades()
			w.reapply()
			passes(w)
		})
	}
}

func TestHelmRemovesWhatTheGardenletApplied(t *testing.T) {
	const hashed = "ConfigMap garden/hashed"
	testDelete(t, helmStep, behaviours{
		"listed or not, but no role that another gardenlet may have": {
			given: func(w *world) {
				w.install(withExtra)
				w.reapply()
				w.seed.add("ConfigMap garden/other", gardenletPod)
				w.seed.add("ClusterRole other", "metadata: {labels: {"+chartLabels+"}}")
			},
			plan: plan{Deletes: []string{extra, hashed, theDeployment, firstRevision}, Keeps: []string{"ClusterRole other: is in no revision, and may be another gardenlet's"}},
			want: wrote("seed: DELETE "+theDeployment, "seed: DELETE "+extra, "seed: DELETE "+hashed, "seed: DELETE "+firstRevision),
		},
		"also after a pass that got no further than the Deployment": {
			given: func(w *world) { w.install(withExtra); w.reapply(); w.seed.refuse("DELETE "+extra, 500) },
			plan:  deletes(extra, hashed, theDeployment, firstRevision),
			want:  failed.after("seed: DELETE "+theDeployment, "seed: DELETE "+extra),
			then: func(w *world) {
				w.seed.refuse("DELETE "+extra, 0)
				w.equal("next pass", wrote("seed: DELETE "+extra, "seed: DELETE "+hashed, "seed: DELETE "+firstRevision), w.delete())
			},
		},
	})
}
