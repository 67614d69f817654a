package gardenlet_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestPlanAndAbandon(t *testing.T) {
	s := newSuite(t, nil)

	t.Run("the plan changes nothing and is what the deletion does", func(t *testing.T) {
		w := s.newWorld(t, seedCluster, true)
		w.install()
		shoot := w.names.Shoot("web")
		w.Create(shoot)
		before := w.versions()

		var all v1alpha1.StepPlan
		for _, step := range w.Plan(w.in).Steps {
			all.Unknown += step.Unknown
			all.Deletes, all.Blockers, all.Keeps = append(all.Deletes, step.Deletes...), append(all.Blockers, step.Blockers...), append(all.Keeps, step.Keeps...)
		}
		w.equal("objects", before, w.versions())
		w.equal("unknown", "", all.Unknown)
		w.equal("deletes", w.remains(), describe(all.Deletes))
		w.equal("keeps", []string{"seed: Namespace garden"}, describe(all.Keeps))

		w.Delete(w.in)
		w.heldBy("SeedInUse", describe(all.Blockers)...)
		w.Delete(shoot)
		w.goneLeaving()
	})

	s.run("giving up on the Seed records it, and Shoots still hold", func(w *world) {
		w.install()
		shoot := w.names.Shoot("web")
		w.Create(shoot)
		w.Delete(w.in)
		w.Abandon(w.in, chainName, "seed")
		w.heldBy("SeedInUse", inGarden(shoot)...)
		w.gardenletRuns()
		w.Delete(shoot)
		w.Gone(w.in)

		left := w.leftBy("seed")
		w.equal("the Seed, its bucket and their Secret are recorded", 3, len(left))
		w.equal("remains", left, w.remains())
	})

	s.run("the preview of giving up on the seed cluster comes true", func(w *world) {
		w.install()
		shoot := w.names.Shoot("web")
		w.Create(shoot)
		w.Delete(w.in)
		w.held("SeedInUse")
		var goes, stays []hold.Ref
		for _, step := range w.PlanAssuming(w.in, &v1alpha1.PlanAssumptions{Abandoned: []string{"seedcluster"}}).Steps {
			if step.Abandoned {
				stays = append(stays, step.Deletes...)
			} else {
				goes, stays = append(goes, step.Deletes...), append(stays, step.Keeps...)
			}
		}
		w.equal("what the preview accounts for", w.remains(), describe(slices.Concat(goes, stays)))
		w.equal("the Seed goes", true, slices.Contains(describe(goes), "garden: Seed "+w.names.Name))

		w.Abandon(w.in, chainName, "seedcluster")
		w.Event(w.in, "Abandoned")
		w.Delete(shoot)
		w.goneLeaving(describe(stays)...)
		w.equal("what the record lists", describe(stays), w.leftBy("seedcluster"))
	})

	s.run("giving up on a lost seed cluster still clears the garden, after its guards", func(w *world) {
		w.install()
		shoot := w.names.Shoot("web")
		w.Create(shoot)
		w.setKubeconfig("seed", "lost")
		w.Delete(w.in)
		w.held("KubeconfigRefused")
		w.Abandon(w.in, chainName, "seedcluster")
		w.heldBy("SeedInUse", inGarden(shoot)...)
		w.Delete(shoot)
		w.Gone(w.in)

		record := w.Record(w.in, chainName, "seedcluster")
		var steps []string
		for _, left := range record.Left {
			steps = append(steps, left.Step)
		}
		w.equal("steps given up", []string{"pods", "release", "kubeconfigs", "namespace", "claim"}, steps)
		w.equal("recorded release", "garden/gardenlet", record.Identifiers["release"])
		w.equal("remains in the garden", false, slices.ContainsFunc(w.remains(), func(name string) bool { return strings.HasPrefix(name, "garden:") }))
		w.gardenletRuns()
	})

	s.run("giving up on a lost garden still clears the seed cluster", func(w *world) {
		w.install()
		w.setKubeconfig("garden", brokenKubeconfig(w.T, 0))
		w.Delete(w.in)
		w.held("ClusterUnreachable")
		w.Abandon(w.in, chainName, "garden")
		w.Gone(w.in)
		w.equal("recorded Seed", w.names.Name, w.Record(w.in, chainName, "garden").Identifiers["seed"])
		w.equal("remains in the seed cluster", false, slices.ContainsFunc(w.remains(), func(name string) bool { return strings.HasPrefix(name, "seed:") }))
		w.seedIsUntouched()
	})
}

func (w *world) leftBy(step string) []string {
	var refs []hold.Ref
	for _, left := range w.Record(w.in, chainName, step).Left {
		refs = append(refs, left.Resources...)
	}
	return describe(refs)
}
