package stuck_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

func (w world) abandon(exit int, name, finalizer string, more ...string) string {
	w.T.Helper()
	return w.holdfast(exit, append([]string{"abandon", name, "--finalizer", finalizer, "--reason", "testing"}, more...)...)
}

func (w world) records(obj client.Object) []v1alpha1.TeardownRecord {
	w.T.Helper()
	var list v1alpha1.TeardownRecordList
	e2e.Must(w.T, w.Client.List(w.T.Context(), &list))
	return slices.DeleteFunc(list.Items, func(r v1alpha1.TeardownRecord) bool { return r.Spec.ObjectUID != obj.GetUID() })
}

// untouched requires that a finalizer is still there, and that no record says otherwise.
func (w world) untouched(obj client.Object, finalizer string) {
	w.T.Helper()
	if w.Get(obj); !slices.Contains(obj.GetFinalizers(), finalizer) || len(w.records(obj)) > 0 {
		w.T.Errorf("finalizers: %q; records: %v", obj.GetFinalizers(), w.records(obj))
	}
}

func TestAbandonWarnsOfTheVolumeThatAClaimTakesWithIt(t *testing.T) {
	w := newWorld(t)
	const protection = "kubernetes.io/pvc-protection"
	w.node("True")
	_, claim := w.boundVolume("", "Delete")
	w.pod("db", "nodeName: $NS, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")
	w.Delete(claim)

	w.has(w.abandon(1, "pvc/data", protection), "skip Pod $NS/db", "so the object goes", "Data at risk", "PersistentVolume $NS: Its policy is Delete", "not confirmed")
	w.untouched(claim, protection)
	w.abandon(0, "pvc/data", protection, "--yes")
	w.Gone(claim)
	w.has(fmt.Sprint(w.records(claim)), "Pod $NS/db", "the data is destroyed")
}

func TestAbandonDoesNotCallAVolumeDestroyedThatItLeavesBehind(t *testing.T) {
	w := newWorld(t)
	const provisioner = "external-provisioner.volume.kubernetes.io/finalizer"
	volume, _ := w.boundVolume(", finalizers: ["+provisioner+"]", "Delete")
	w.Delete(volume)

	text := w.abandon(1, "pv/"+w.Namespace, provisioner)
	w.has(text, "The disk is never deleted", "stays until these are removed too: kubernetes.io/pv-protection")
	w.lacks(text, "Data at risk")
}

func TestAbandonListsTheDependentsThatGoAndRemovesOneName(t *testing.T) {
	w := newWorld(t)
	owner, other := w.thing("owner, finalizers: ["+foreign+", example.com/other, "+foreign+"]", ""), w.thing("other", "")
	child := w.configMap("child" + ownedBy(owner))
	grandchild, both := w.configMap("grandchild"+ownedBy(child)), w.configMap("both"+ownedBy(owner, other))
	w.deleteWith(metav1.DeletePropagationBackground, owner)

	w.has(w.abandon(0, "thing/owner", foreign, "--yes"), "in the list 2 times", "stays until these are removed too: example.com/other.")
	w.Get(owner)
	if diff := cmp.Diff([]string{"example.com/other"}, owner.GetFinalizers()); diff != "" {
		t.Errorf("finalizers (-want +got):\n%s", diff)
	}

	text := w.abandon(0, "thing/owner", "example.com/other", "--yes")
	w.has(text, "so the object goes", "delete ConfigMap $NS/child", "delete ConfigMap $NS/grandchild")
	w.lacks(text, "$NS/both")
	w.Gone(owner, child, grandchild)
	w.Get(both)
}

func TestAbandonSaysThatAPodStillWaitsForItsNode(t *testing.T) {
	w := newWorld(t)
	w.node("True")
	pod := w.pod("app, finalizers: ["+foreign+"]", "nodeName: $NS")
	w.Delete(pod)

	w.has(w.abandon(0, "pod/app", foreign, "--yes"), "stays until its node confirms")
	w.Get(pod)
}

func TestAbandonNamesWhatANamespaceLeavesInStorage(t *testing.T) {
	w := newWorld(t)
	left := w.held("left", "")
	namespace := w.namespace()
	w.Patch(namespace, `{"metadata":{"finalizers":["kubernetes"]}}`)
	w.Delete(namespace)

	text := w.abandon(0, "ns/"+w.Namespace, "kubernetes", "--yes")
	w.has(text, "from the metadata only", "stays until these are removed too: kubernetes.")
	w.lacks(text, "stays in storage", "$NS/left")
	text = w.abandon(0, "ns/"+w.Namespace, "kubernetes", "--yes")
	w.has(text, "stays in storage", "leave Thing $NS/left")
	w.lacks(text, "Deleted with")
	w.Gone(namespace)
	w.Get(left)
	w.has(fmt.Sprint(w.records(namespace)), "Thing $NS/left")
}

func TestAbandonStoresNoRecordOfARemovalThatWouldFail(t *testing.T) {
	w := newWorld(t)
	thing := w.held("t", "")
	recorder := w.user("recorder", mayRead("*", "*"), rbacv1.PolicyRule{APIGroups: []string{"holdfast.dev"}, Resources: []string{"teardownrecords"}, Verbs: []string{"create"}})
	w.has(w.abandon(1, "thing/t", foreign, "--yes", "--as", recorder), "nothing was changed: you may not patch things.stuck.holdfast.dev")

	w.policy("UPDATE", "things", "false")
	w.awaitRefusal("UPDATE", thing)
	w.has(w.abandon(1, "thing/t", foreign, "--yes"), "nothing was changed, because the removal would be refused", "the policy says no")
	w.untouched(thing, foreign)
}
