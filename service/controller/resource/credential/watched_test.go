package credential_test

import (
	"testing"

	"github.com/holdfast-operator/holdfast/service/controller/resource/credential/unprotect"
	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

func TestASecretOutlivesTheUsersOfEveryDeployment(t *testing.T) {
	w, first, second := newWorld(t), []string{"a", "org"}, []string{"b", "org"}
	pass := func(watched []string) string {
		w.watched = watched
		return w.start().Delete().Code + ", " + w.protection()
	}
	w.watched = first
	ours, _ := w.addBuilder("a")
	w.watched = second
	theirs, _ := w.addBuilder("b")

	equal(t, unprotect.CodeSecretInUse+", protected for pods", pass(first))
	w.remove(ours)
	equal(t, unprotect.CodeSecretUsersUnseen+", protected for pods", pass(first))
	equal(t, "Objects that this deployment does not watch may need these credentials, in namespace b", w.start().Delete().Hold.Message)
	equal(t, unprotect.CodeSecretInUse+", protected for pods", pass(second))
	w.remove(theirs)
	equal(t, ", gone", pass(second))
}

func TestOnlyADeploymentThatSeesEverythingUndoesWhatOneLikeItProtected(t *testing.T) {
	w := newWorld(t)
	pod, _ := w.addBuilder("a")
	w.remove(pod)
	w.watched = []string{"a", "org"}
	w.start().Create()
	equal(t, "protected for pods", w.protection())
	w.watched = nil
	w.start().Create()
	equal(t, "unprotected", w.protection())
}

func TestASecretOutsideTheWatchedNamespacesIsNotRead(t *testing.T) {
	w := newWorld(t)
	w.watched = []string{"a"}
	_, held := w.addBuilder("a")
	equal(t, credential.CodeSecretNotWatched+", unprotected", held.Code+", "+w.protection())
}
