package gardenlet_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// fromGit returns another installation with the same spec, in the named management cluster. No pass has seen it yet.
func (w *world) fromGit(home, name string) *world {
	other := newWorldAt(w.t, wholeChain, w.garden, w.seed)
	other.home, other.in.Name, other.in.UID = home, name, w.in.UID+types.UID("-"+home+"-"+name)
	if home == w.home {
		other.management = w.management
	}
	return other
}

// restored is fromGit with the annotations and finalizers of a backup.
func (w *world) restored(home, name string) *world {
	other := w.fromGit(home, name)
	other.in.Annotations, other.in.Finalizers = maps.Clone(w.in.Annotations), slices.Clone(w.in.Finalizers)
	return other
}

// vanish strips the finalizer and deletes the installation.
func (w *world) vanish() {
	w.change(func(in *v1alpha1.GardenletInstallation) { in.Finalizers = nil })
	must(w.t, client.IgnoreNotFound(w.management.Delete(w.t.Context(), w.in)))
}

// replace is kubectl replace with a manifest that has neither annotations nor finalizers.
func (w *world) replace(edit func(*v1alpha1.GardenletInstallationSpec)) {
	w.change(func(in *v1alpha1.GardenletInstallation) {
		in.Annotations, in.Finalizers = nil, nil
		edit(&in.Spec)
	})
}

// asFirstVersion leaves everything as version 0.1.0 would have: no marks, no Inventory and fewer identifiers.
func (w *world) asFirstVersion() *world {
	const unmarked = "{metadata: {annotations: {holdfast.dev/management-cluster: null, holdfast.dev/installation-uids: null}}, data: {garden: null}}"
	w.garden.edit(nameReservation, unmarked)
	w.seed.edit(clusterReservation, unmarked)
	must(w.t, w.management.DeleteAllOf(w.t.Context(), &v1alpha1.Inventory{}))
	w.runner, w.record = nil, maps.Clone(w.last.Record)
	for _, newer := range []string{"installationUIDs", "gardenKubeconfig", "seedKubeconfig"} {
		delete(w.record, newer)
	}
	w.run()
	return w
}

// isMarkedOwner includes the UIDs, by which version 0.1.0 knows its own after a rollback.
func (w *world) isMarkedOwner() {
	w.t.Helper()
	for name, cluster := range map[string]*fakeCluster{nameReservation: w.garden, clusterReservation: w.seed} {
		reservation := cluster.get(name)
		w.equal("mark on "+name, []string{w.home, w.in.Name, string(w.in.UID)},
			[]string{reservation.GetAnnotations()["holdfast.dev/management-cluster"], field(reservation, "data", "installation"), cluster.owners(name)})
	}
}

// holdsWithoutWriting makes a pass over the live installation.
func (w *world) holdsWithoutWriting(code string) {
	w.t.Helper()
	got := w.create()
	w.equal("outcome", needsPerson(code), outcome{Code: got.Code, NeedsPerson: got.NeedsPerson, Writes: got.Writes})
}

func (w *world) isSpared() {
	w.t.Helper()
	w.equal("teardown", outcome{}, w.delete())
	w.equal("has a Spare record", true, slices.ContainsFunc(w.records(), func(r v1alpha1.TeardownRecord) bool { return r.Spec.Action == v1alpha1.ActionSpare }))
}

// takesOver makes the pass in which an installation comes into its own. The gardenlet must notice nothing.
func (w *world) takesOver() {
	w.t.Helper()
	got := w.create()
	w.equal("code", "", got.Code)
	w.equal("writes to the Helm release", false, slices.ContainsFunc(got.Writes, func(write string) bool {
		return strings.Contains(write, "sh.helm.release") || strings.Contains(write, theDeployment)
	}))
	w.isMarkedOwner()
	w.equal("owners of the backup Secret", string(w.in.UID), w.garden.owners(backupSecret))
}

// eachVersion runs a case on an installation that this version has built, and on one of version 0.1.0.
func eachVersion(t *testing.T, cases map[string]func(*world)) {
	for name, test := range cases {
		for version, age := range map[string]func(*world) *world{"current": func(w *world) *world { return w }, "0.1.0": (*world).asFirstVersion} {
			t.Run(name+"/"+version, func(t *testing.T) {
				t.Parallel()
				test(age(newWorld(t, wholeChain).installed()))
			})
		}
	}
}

func TestACopyTouchesNothing(t *testing.T) {
	cases := map[string]func(*world){}
	for name, tc := range map[string]struct {
		copyOf func(*world) *world
		code   string
	}{
		"under another name":         {func(w *world) *world { return w.restored("home", "copy") }, "OwnedByAnother"},
		"restored in a drill":        {func(w *world) *world { return w.restored("drill", "eu") }, "OwnedElsewhere"},
		"applied from Git elsewhere": {func(w *world) *world { return w.fromGit("drill", "eu") }, "OwnedElsewhere"},
	} {
		cases[name+", it holds and then goes"] = func(w *world) {
			copied := tc.copyOf(w)
			copied.holdsWithoutWriting(tc.code)
			copied.isSpared()
			w.removesEverything()
		}
		cases[name+", deleted before any pass"] = func(w *world) { tc.copyOf(w).isSpared() }
		for step, lost := range map[string]func(*world) *fakeCluster{
			"garden": func(w *world) *fakeCluster { return w.garden }, "seedcluster": func(w *world) *fakeCluster { return w.seed },
		} {
			cases[name+", with "+step+" abandoned"] = func(w *world) {
				copied := tc.copyOf(w)
				copied.lose(lost(w), step)
				w.equal("teardown", outcome{}, copied.delete())
			}
		}
	}
	cases["with garden abandoned and the other reservation missing"] = func(w *world) {
		copied := w.restored("drill", "eu")
		w.seed.remove(clusterReservation)
		copied.lose(w.garden, "garden")
		w.equal("teardown", outcome{}, copied.delete())
	}
	cases["with the garden's reservation missing"] = func(w *world) {
		w.garden.remove(nameReservation)
		w.restored("drill", "eu").isSpared()
	}
	eachVersion(t, cases)
}

func TestOneAdoptionIsEnough(t *testing.T) {
	adopts := func(heirOf func(*world) *world, formerCode string) func(*world) {
		return func(w *world) {
			heir := heirOf(w)
			heir.create()
			heir.run().Adopt()
			heir.takesOver()
			w.equal("the next pass", outcome{}, heir.create())
			w.holdsWithoutWriting(formerCode)
			w.isSpared()
			heir.removesEverything()
		}
	}
	eachVersion(t, map[string]func(*world){
		"after a restore":    adopts(func(w *world) *world { return w.restored("new", "eu") }, "OwnedElsewhere"),
		"from Git":           adopts(func(w *world) *world { return w.fromGit("new", "eu") }, "OwnedElsewhere"),
		"under another name": adopts(func(w *world) *world { return w.restored("home", "renamed") }, "OwnedByAnother"),
		"after a move": func(w *world) {
			moved := w.restored("new", "eu")
			w.change(func(in *v1alpha1.GardenletInstallation) {
				in.Annotations["clusterctl.cluster.x-k8s.io/delete-for-move"] = ""
			})
			w.isSpared()
			moved.holdsWithoutWriting("OwnedElsewhere")
			moved.run().Adopt()
			moved.removesEverything()
		},
		"although an earlier one never reached the seed cluster": func(w *world) {
			first := w.fromGit("new", "eu")
			w.seed.refuse("GET Namespace kube-system", 503)
			first.run().Adopt()
			w.equal("the first adoption", "ClusterUnreachable", first.create().Code)
			w.seed.refuse("GET Namespace kube-system", 0)
			second := first.fromGit("newer", "eu")
			second.run().Adopt()
			second.takesOver()
		},
		"and the former home cannot get round it by abandoning the garden": func(w *world) {
			heir := w.restored("new", "eu")
			heir.run().Adopt()
			heir.takesOver()
			w.lose(w.garden, "garden")
			w.isSpared()
		},
		"as its preview says": func(w *world) {
			var goes []string
			for _, step := range w.fromGit("new", "eu").run().Preview(&v1alpha1.PlanAssumptions{Adopted: true}).Steps {
				goes = append(goes, names(step.Deletes)...)
			}
			w.equal("what a deletion would remove", w.objects(), withoutNamespaces(goes))
			w.equal("writes", []string(nil), w.takeWrites())
		},
	})
}

func TestTheOriginalStaysTheOwner(t *testing.T) {
	cases := map[string]func(*world){
		"re-created from Git, it needs no adoption": func(w *world) {
			w.vanish()
			successor := w.fromGit("home", "eu")
			successor.takesOver()
			successor.removesEverything()
		},
		"restored in place and deleted at once, it removes its predecessor's things": func(w *world) {
			successor := w.restored("home", "eu")
			w.vanish()
			successor.removesEverything()
		},
		"re-created in the middle of a teardown, it starts the gardenlet again": func(w *world) {
			w.garden.edit(theSeed, "metadata: {finalizers: null}")
			w.delete()
			w.garden.remove(theBucket)
			w.equal("the teardown", "GardenletStopping", w.delete().Code)
			w.vanish()
			w.fromGit("home", "eu").create()
			w.equal("replicas", int64(1), w.replicas())
		},
		"re-created for another Seed, it removes the one that was built": func(w *world) {
			w.vanish()
			successor := w.fromGit("home", "eu")
			successor.in.Spec.SeedName = "us"
			w.equal("code", "IdentityChanged", successor.create().Code)
			successor.removesEverything()
		},
		"with its Inventory and annotations lost, the mark proves it": func(w *world) {
			must(w.t, w.management.DeleteAllOf(w.t.Context(), &v1alpha1.Inventory{}))
			w.replace(func(*v1alpha1.GardenletInstallationSpec) {})
			w.takesOver()
			w.removesEverything()
		},
		"replaced with other clusters, it tears down the recorded ones": func(w *world) {
			other := newFakeCluster(w.t, "other")
			must(w.t, w.management.Create(w.t.Context(), managementSecret("other", "kubeconfig", kubeconfig(other.url))))
			w.replace(func(spec *v1alpha1.GardenletInstallationSpec) {
				spec.GardenKubeconfig.Name, spec.SeedKubeconfig.Name = "other", "other"
			})
			must(w.t, w.management.Patch(w.t.Context(), managementSecret("seed", "", ""), mergePatch(w.t, "metadata: {finalizers: null}")))
			w.holdsWithoutWriting("ClusterChanged")
			secret := &corev1.Secret{}
			must(w.t, w.management.Get(w.t.Context(), types.NamespacedName{Namespace: "seeds", Name: "seed"}, secret))
			w.equal("protection of the recorded Secret", []string{chain.DefaultFinalizer("credential")}, secret.Finalizers)
			w.removesEverything()
			w.equal("writes to the other cluster", []string(nil), other.takeWrites())
		},
		"its teardown takes the spec's Secret if the recorded one fails": func(w *world) {
			w.setKubeconfig("seed", "[")
			w.change(func(in *v1alpha1.GardenletInstallation) { in.Spec.SeedKubeconfig.Name = "renewed" })
			w.equal("while both fail", needsPerson("KubeconfigRefused", "Secret seeds/renewed: is named in the spec, and does not work either: SecretMissing", "Secret seeds/seed"), w.delete())
			must(w.t, w.management.Create(w.t.Context(), managementSecret("renewed", "kubeconfig", kubeconfig(w.seed.url))))
			w.removesEverything()
		},
		"another garden's Seed of the same name cannot adopt the seed cluster": func(w *world) {
			rival := newWorldAt(w.t, wholeChain, newFakeCluster(w.t, "staging"), w.seed)
			rival.home, rival.in.UID = "staging", "rival"
			rival.run().Adopt()
			rival.holdsWithoutWriting("SeedTaken")
			w.equal("teardown", outcome{}, rival.delete())
		},

		"the upgrade marks the reservations": func(w *world) { w.asFirstVersion().takesOver() },
		"the upgrade marks them in the middle of a teardown": func(w *world) {
			w.equal("the teardown", "SeedDeleting", w.delete().Code)
			w.asFirstVersion().delete()
			w.isMarkedOwner()
			w.removesEverything()
		},
		"the upgrade marks them without permission to update": func(w *world) {
			w.garden.refuse("PUT "+nameReservation, 403)
			w.asFirstVersion().takesOver()
		},
		"the upgrade keeps a reservation that it could not make again": func(w *world) {
			w.garden.refuse("PUT "+nameReservation, 403)
			w.garden.refuse("POST "+nameReservation, 403)
			w.equal("outcome", forbidden.after("garden: PUT "+nameReservation, "garden: POST "+nameReservation), w.asFirstVersion().create())
		},
		"what vanished before the upgrade could be anyone's": func(w *world) {
			w.asFirstVersion().vanish()
			w.fromGit("home", "eu").holdsWithoutWriting("OwnedElsewhere")
		},
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, wholeChain).installed())
		})
	}
}
