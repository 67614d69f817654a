package gardenlet_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// This file takes the whole chain through an installation's life, and plays the gardenlet's part.

const thePod, theBucket = "Pod garden/gardenlet-new", "BackupBucket seed-uid"

func wholeChain(w *world) resource.Interface {
	secretsStep(w)
	return nil
}

// installed makes an object for every step. The gardenlet has its certificate, but no pass has removed the token yet.
func (w *world) installed() *world {
	w.equal("first pass", "RolloutPending", w.create().Code)
	w.seed.edit(theDeployment, "spec: {template: {spec: {containers: [{name: gardenlet}], volumes: [{name: c, configMap: {name: config}}]}}}\n"+fmt.Sprintf(rolloutStatus, ""))
	w.seed.add(thePod, gardenletPod)
	w.seed.add(certificateSecret, data("kubeconfig", "x"))
	w.garden.add(theSeed, "metadata: {uid: seed-uid, finalizers: [gardener]}", "spec: {backup: {credentialsRef: "+backupRef+"}}",
		"status: {conditions: [{type: GardenletReady, status: 'True'}, {type: Bootstrapped, status: 'True'}]}")
	w.garden.add(theBucket, "spec: {seedName: eu, credentialsRef: "+backupRef+"}")
	return w
}

// tearDown makes passes until the installation has gone.
func (w *world) tearDown() {
	w.t.Helper()
	w.passUntil(func(code string) bool { return code == "" })
}

// passUntil makes passes of a teardown. After each, Gardener and Kubernetes do their part.
func (w *world) passUntil(done func(code string) bool) {
	w.t.Helper()
	for range 6 {
		code := w.delete().Code
		if seed := w.garden.get(theSeed); seed != nil && seed.GetDeletionTimestamp() != nil {
			w.garden.remove(theBucket)
			w.garden.edit(theSeed, "metadata: {finalizers: null}")
		}
		deployed := w.seed.get(theDeployment) != nil
		if w.seed.get(thePod) != nil && (!deployed || w.replicas() == 0) {
			if w.seed.remove(thePod); deployed {
				w.seed.edit(theDeployment, "status: null")
			}
		}
		if done(code) {
			return
		}
	}
	w.t.Fatalf("the teardown is stuck with %s", w.last.Code)
}

// objects lists what is in both clusters, without the namespaces, which always stay.
func (w *world) objects() (names []string) {
	for _, cluster := range []*fakeCluster{w.garden, w.seed} {
		for kind := range apiVersions {
			for _, obj := range cluster.list(kind).Items {
				names = append(names, nameOf(&obj))
			}
		}
	}
	return withoutNamespaces(names)
}

func withoutNamespaces(names []string) (rest []string) {
	for _, name := range names {
		if !strings.HasPrefix(name, "Namespace ") {
			rest = append(rest, name)
		}
	}
	slices.Sort(rest)
	return rest
}

func (w *world) removesEverything() {
	w.t.Helper()
	w.tearDown()
	w.equal("objects after the teardown", []string(nil), w.objects())
}

func (w *world) records() []v1alpha1.TeardownRecord {
	var all v1alpha1.TeardownRecordList
	must(w.t, w.management.List(w.t.Context(), &all))
	return slices.DeleteFunc(all.Items, func(r v1alpha1.TeardownRecord) bool { return r.Spec.ObjectUID != w.in.UID })
}

// change edits the installation, as a person would.
func (w *world) change(edit func(*v1alpha1.GardenletInstallation)) {
	edit(w.in)
	must(w.t, w.management.Update(w.t.Context(), w.in))
}
