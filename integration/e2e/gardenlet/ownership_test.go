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
		for seedName, claims := range map[string]int{w.names.Name: 2, "another-seed": 1} {
			rival := w.names.Installation()
			rival.Name, rival.Spec.SeedName = "rival-"+w.names.Name, seedName
			w.Create(rival)
			w.equal("claims in the way", claims, w.Held(rival, chainName, "SeedTaken").BlockerCount)
			w.Delete(rival)
			w.Gone(rival)
		}
		w.equal("objects", before, w.versions())
		w.uninstall()
	})

	s.run("a Seed whose gardenlet runs elsewhere is not taken", func(w *world) {
		w.Create(w.names.Seed(), w.in)
		w.heldBy("SeedTaken", inGarden(w.names.Seed())...)
		w.Delete(w.in)
		w.goneLeaving(inGarden(w.names.Seed())...)
	})

	s.run("the gardenlet of another Seed is not taken", func(w *world) {
		w.applyWithoutRelease()
		w.in.Spec.SeedName = "mistyped"
		w.Create(w.in)
		w.heldBy("SeedTaken", "seed: Deployment garden/gardenlet")
	})

	s.run("someone else's Secret is neither overwritten nor deleted", func(w *world) {
		theirs := fixture.Secret(w.Namespace, "seed-backup", "accessKey", "theirs")
		w.Create(theirs, w.in)
		w.held("GardenSecretConflict")
		w.equal("data", "theirs", string(w.gardenSecret("seed-backup").Data["accessKey"]))
		w.Patch(theirs, `{"stringData":{"accessKey":%q}}`, fixture.BackupKey)
		w.awaitReady()
		w.Delete(w.in)
		w.goneLeaving("garden: Secret " + w.Namespace + "/seed-backup")
	})

	s.run("a Secret that another Seed uses is kept", func(w *world) {
		w.install()
		ref := map[string]any{"namespace": w.Namespace, "name": "seed-backup"}
		w.Create(fixture.Object("Seed", "", w.names.Name+"-neighbour", map[string]any{"backup": map[string]any{"provider": "local", "secretRef": ref}}))
		w.Delete(w.in)
		w.goneLeaving("garden: Secret " + w.Namespace + "/seed-backup")
		w.Event(w.in, "SecretKept")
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
