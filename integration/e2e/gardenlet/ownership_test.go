package gardenlet_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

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

	for when, before := range map[string]func(*world){
		"was there first": func(*world) {},
		"came after the claims": func(w *world) {
			w.in.Spec.Chart.Path = "missing"
			w.Create(w.in)
			w.held("ChartUnavailable")
		},
		"replaced the installation's own": func(w *world) {
			w.install()
			w.Patch(w.in, `{"spec":{"chart":{"path":"missing"}}}`)
			w.held("ChartUnavailable")
			w.seed.Delete(fixture.Secret("garden", firstRevision, "", ""))
		},
	} {
		s.run("someone else's Helm release that "+when+" is neither upgraded nor uninstalled", func(w *world) {
			before(w)
			w.helm("install")
			w.awaitRegistered()
			if w.in.UID == "" {
				w.Create(w.in)
			}
			w.Patch(w.in, `{"spec":{"chart":{"path":%q}}}`, fixture.Chart)
			w.heldBy("SeedTaken", "seed: Secret garden/"+firstRevision)
			w.Delete(w.in)
			w.Gone(w.in)
			w.equal("revisions", []string{"deployed"}, w.revisions())
			w.seed.Get(fixture.Secret("garden", "gardenlet-kubeconfig", "", ""))
			w.gardenletRuns()
			w.seedIsUntouched()
		})
	}

	s.run("an upgrade does not delete what has moved to another Helm release", func(w *world) {
		w.in.Spec.Values = &runtime.RawExtension{Raw: []byte(`{"imageVectorOverwrite":"images: []"}`)}
		w.install()
		moved := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "garden", Name: "gardenlet-imagevector-overwrite"}}
		w.seed.Patch(moved, `{"metadata":{"annotations":{"meta.helm.sh/release-name":"images"}}}`)
		w.Patch(w.in, `{"spec":{"values":null}}`)
		w.heldSaying("ReleaseFailed", "would delete ConfigMap garden/"+moved.Name)
		w.seed.Patch(moved, `{"metadata":{"annotations":{"helm.sh/resource-policy":"keep"}}}`)
		w.awaitReady()
		w.Delete(w.in)
		w.goneLeaving("seed: ConfigMap garden/" + moved.Name)
	})

	s.run("another Seed's token of the same id is neither used, changed nor deleted", func(w *world) {
		theirs := w.token()
		theirs.Type, theirs.StringData = corev1.SecretTypeBootstrapToken, map[string]string{
			"description": `A bootstrap token for seed "` + w.names.Name + `-2".`, "token-secret": "0123456789abcdef",
		}
		w.Create(theirs, w.in)
		version := theirs.ResourceVersion
		w.held("TokenTaken")
		w.Delete(w.in)
		w.goneLeaving("garden: Secret kube-system/" + theirs.Name)

		w.in = w.names.Installation()
		w.Create(w.in)
		w.heldBy("TokenTaken", "garden: Secret kube-system/"+theirs.Name)
		w.Get(theirs)
		w.equal("their token's version", version, theirs.ResourceVersion)
		w.neverShown("0123456789abcdef")
		w.Delete(theirs)
		w.awaitReady()
		w.uninstall()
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
