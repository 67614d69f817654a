package gardenlet_test

import (
	"testing"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
)

func TestOwnership(t *testing.T) {
	s := newSuite(t, nil)

	s.run("a second installation can neither take nor remove the first one's Seed or cluster", func(w *world) {
		w.install()
		before := w.versions()
		for seedName, code := range map[string]string{w.names.Name: "OwnedByAnother", "another-seed": "SeedTaken"} {
			rival := w.names.Installation()
			rival.Name, rival.Spec.SeedName = "rival-"+w.names.Name, seedName
			w.Create(rival)
			w.Held(rival, chainName, code)
			w.Delete(rival)
			w.Gone(rival)
		}
		w.equal("objects", before, w.versions())
		w.uninstall()
	})

	s.run("someone else's Helm release is neither upgraded nor uninstalled", func(w *world) {
		w.helm("install")
		w.awaitRegistered()
		w.Create(w.in)
		w.heldBy("SeedTaken", "seed: Secret garden/"+firstRevision)
		w.Delete(w.in)
		w.Gone(w.in)
		w.equal("revisions", []string{"deployed"}, w.revisions())
		w.seed.Get(fixture.Secret("garden", "gardenlet-kubeconfig", "", ""))
		w.gardenletRuns()
		w.seedIsUntouched()
	})

	s.run("nor is one that replaced the installation's own", func(w *world) {
		w.install()
		w.Patch(w.in, `{"spec":{"chart":{"path":"missing"}}}`)
		w.held("ChartUnavailable")
		w.seed.Delete(fixture.Secret("garden", firstRevision, "", ""))
		w.helm("install")
		w.Delete(w.in)
		w.Gone(w.in)
		w.equal("revisions", []string{"deployed"}, w.revisions())
		w.gardenletRuns()
		w.seedIsUntouched()
	})

	s.run("a Secret shared by two installations goes with the last", func(first *world) {
		second := s.newWorld(first.T, secondSeedCluster, false)
		second.in.Spec.Config = first.in.Spec.Config
		first.install()
		second.install()
		first.Delete(first.in)
		first.goneLeaving("garden: Secret " + first.Namespace + "/seed-backup")
		second.uninstall()
		first.equal("remains", []string(nil), first.remains())
	})
}
