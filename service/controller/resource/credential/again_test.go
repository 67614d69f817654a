package credential_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

const forMove = "clusterctl.cluster.x-k8s.io/delete-for-move"

func TestASecretThatLostItsProtection(t *testing.T) {
	type outcome struct {
		Secret    string
		LookAgain bool
	}
	for claim, tc := range map[string]struct {
		given func(*world, *corev1.Pod)
		want  outcome
	}{
		"gets it back":                     {func(*world, *corev1.Pod) {}, outcome{"protected for pods", false}},
		"is looked for while it is absent": {func(w *world, _ *corev1.Pod) { w.must(w.client.Delete(t.Context(), w.secret)) }, outcome{"gone", true}},
		"is left to clusterctl move":       {func(w *world, _ *corev1.Pod) { w.annotate(forMove, "") }, outcome{"unprotected", true}},
		"is not pinned by a refused user":  {func(w *world, _ *corev1.Pod) { w.annotate(list, "other") }, outcome{"unprotected", true}},
		"nor by one that built nothing": {func(_ *world, pod *corev1.Pod) {
			pod.Annotations[chain.StatusAnnotation("pods")] = `{"v":1,"version":1,"pristine":true}`
		}, outcome{"unprotected", false}},
		"nor by another operator's": {func(_ *world, pod *corev1.Pod) { pod.Finalizers = nil }, outcome{"unprotected", false}},
		"nor by one that may not name its namespace": {func(w *world, _ *corev1.Pod) {
			w.users[0] = credential.NewUser(credential.UserConfig{Client: w.client, Chain: chain.Chain{Name: "pods"}})
		}, outcome{"unprotected", false}},
	} {
		t.Run(claim, func(t *testing.T) {
			w := newWorld(t)
			pod, _ := w.addBuilder("far")
			w.editSecret(func(s *corev1.Secret) { s.Labels, s.Annotations, s.Finalizers = nil, nil, nil })
			tc.given(w, pod)
			again, err := w.users[0].Dependent.OwnerMissing(t.Context(), secretName, []client.Object{pod})
			w.must(err)
			equal(t, tc.want, outcome{w.protection(), again})
		})
	}
}

func TestAPassPutsBackTheFinalizerUnlessClusterctlTookItOff(t *testing.T) {
	for annotation, want := range map[string]bool{"example.com/other": true, forMove: false} {
		w := newWorld(t)
		w.addBuilder("org")
		w.annotate(annotation, "")
		w.editSecret(func(s *corev1.Secret) { s.Finalizers = nil })
		w.start().Create()
		equal(t, want, w.protection() == "protected for pods")
	}
}

func TestACopysMarksCountForNothing(t *testing.T) {
	for claim, tc := range map[string]struct {
		given func(*world)
		want  string
	}{
		"it goes, although it names a chain that nobody runs": {func(*world) {}, "gone"},
		"it goes where the users' kind is not served":         {func(w *world) { w.unserved = true }, "gone"},
		"it goes where only some namespaces are watched":      {func(w *world) { w.watched = []string{"org"} }, "gone"},
		"it stays for a user of its own": {func(w *world) {
			w.addBuilder("org")
			w.annotate("holdfast.dev/protected-uid", "the original's")
		}, "protected for pods"},
	} {
		t.Run(claim, func(t *testing.T) {
			w := newWorld(t)
			w.protect("pods", "far")
			w.protect("other", "org")
			w.annotate("holdfast.dev/protected-uid", "the original's")
			tc.given(w)
			equal(t, true, credential.Serves(w.users, w.secret))
			w.start().Delete()
			equal(t, tc.want, w.protection())
		})
	}
}
