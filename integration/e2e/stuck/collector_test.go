package stuck_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const foreground = metav1.DeletePropagationForeground

// collected waits until the garbage collector knows of every object of that kind so far. An owner
// that is deleted sooner can go without waiting for its dependents.
func (w world) collected(create func(metadata string) *object) {
	w.T.Helper()
	w.Gone(create("marker-$NS, ownerReferences: [{apiVersion: v1, kind: Namespace, name: none, uid: 00000000-0000-0000-0000-000000000000}]"))
}

func (w world) clusterRole(metadata string) *object {
	w.T.Helper()
	return w.createGlobal("rbac.authorization.k8s.io/v1", "ClusterRole", metadata, "")
}

func TestAWebhookThatIsDownKeepsADependentAlive(t *testing.T) {
	w := newWorld(t)
	owner := w.thing("owner", "")
	dependent := w.configMap("dependent" + ownedBy(owner))
	w.collected(w.configMap)
	hook := w.webhook("check", "DELETE", "configmaps", noService)
	w.awaitRefusal("DELETE", dependent)
	w.deleteWith(foreground, owner)
	reader := w.reader()

	reader.finds(owner, "AdmissionRefused dependent"+relatedHook)
	reader.finds(dependent, "AdmissionRefused dependent"+relatedHook)
	w.Delete(hook)
	w.Gone(owner, dependent)
}

func TestAPolicyThatKeepsADependentShowsInADryRun(t *testing.T) {
	w := newWorld(t)
	owner := w.configMap("owner")
	dependent := w.thing("dependent"+ownedBy(owner), "")
	w.collected(func(metadata string) *object { return w.thing(metadata, "") })
	binding := w.policy("DELETE", "things", "false")
	w.awaitRefusal("DELETE", dependent)
	w.deleteWith(foreground, owner)

	w.has(w.admin().finds(owner, "DryRunRefused dependent"+relatedPolicy).Causes[0].Message, "the policy says no")
	w.has(fmt.Sprint(w.reader().finds(owner, "Kubernetes owner").Limits), "no dry run shows what they answer: you may not delete things.stuck.holdfast.dev")
	w.Delete(binding)
	w.Gone(owner, dependent)
}

func TestAWebhookThatIsDownKeepsAnOwnerFromLettingGo(t *testing.T) {
	w := newWorld(t)
	orphaning, sharing, staying := w.thing("orphaning", ""), w.thing("sharing", ""), w.thing("staying", "")
	orphan, both := w.configMap("orphan"+ownedBy(orphaning)), w.configMap("both"+ownedBy(sharing, staying))
	w.collected(w.configMap)
	hook := w.webhook("check", "UPDATE", "configmaps", noService)
	w.awaitRefusal("UPDATE", orphan)
	w.deleteWith(metav1.DeletePropagationOrphan, orphaning)
	w.deleteWith(foreground, sharing)
	reader := w.reader()

	reader.finds(orphaning, "AdmissionRefused orphan"+relatedHook)
	reader.finds(sharing, "AdmissionRefused both"+relatedHook)
	reader.finds(orphan, "NotHeld orphan")
	w.Delete(hook)
	w.Gone(orphaning, sharing)
	w.Get(orphan)
	w.Get(both)
}

func TestAnOwnerReferenceThatCannotBeResolvedStopsTheCollector(t *testing.T) {
	w := newWorld(t)
	uninstalled := &object{Object: map[string]any{"apiVersion": "gone.example.com/v1", "kind": "Relic", "metadata": map[string]any{"name": "r", "uid": w.Namespace}}}
	first, second, third, alive := w.thing("first", ""), w.thing("second", ""), w.thing("third", ""), w.thing("alive", "")
	outdated := func(obj *object) *object {
		obj = obj.DeepCopy()
		obj.SetAPIVersion("stuck.holdfast.dev/v1alpha1")
		return obj
	}
	dependents := []*object{w.configMap("relic" + ownedBy(first, uninstalled)), w.configMap("outdated" + ownedBy(outdated(second))), w.clusterRole("$NS-wide" + ownedBy(third))}
	kept := w.configMap("kept" + ownedBy(outdated(alive)))
	w.collected(w.configMap)
	w.collected(w.clusterRole)
	reader := w.reader()
	reader.finds(kept, "NotHeld kept")

	for i, why := range []string{"has no such kind in gone.example.com/v1", "no longer serves that kind as stuck.holdfast.dev/v1alpha1", "cannot have an owner in one"} {
		owner := []*object{first, second, third}[i]
		w.deleteWith(foreground, owner)
		w.has(reader.finds(owner, "OwnerUnresolvable "+[]string{"relic", "outdated", "$NS-wide"}[i]).Causes[0].Message, why)
		w.Consistently(func() error { return w.Refresh(t.Context(), owner) })
		w.Delete(dependents[i])
		w.Gone(owner)
	}
}

func TestALiveObjectPointsToTheOwnerThatItGoesWith(t *testing.T) {
	w := newWorld(t)
	owner := w.held("owner", "")
	dependent := w.configMap("dependent" + ownedBy(owner))

	w.reader().finds(dependent, "AwaitingOwner dependent Thing/owner")
	w.has(w.holdfast(0, "explain", "cm/dependent"), "holdfast explain thing/owner")
	w.release(owner)
	w.Gone(dependent)
}

func TestANamespaceNamesThePolicyThatRefusedItsController(t *testing.T) {
	w := newWorld(t)
	left := w.configMap("left")
	binding := w.policy("DELETE", "configmaps", "false")
	w.awaitRefusal("DELETE", left)
	w.Delete(w.namespace())
	reader := w.reader()

	reader.finds(w.namespace(), "AdmissionRefused $NS"+relatedPolicy)
	reader.finds(left, "AwaitingOwner left Namespace/$NS")
	w.Delete(binding)
	w.Gone(w.namespace())
}
