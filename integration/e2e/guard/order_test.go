package guard_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// onlyHoldfastDeletes refuses everyone else the named objects, so that no retry of Kubernetes' own can be what deletes them.
func (w world) onlyHoldfastDeletes(names ...string) {
	stop, err := w.StartWebhook(w.T.Context(), w.Namespace, func(r admission.Request) error {
		var old metav1.PartialObjectMetadata
		if r.Operation != "DELETE" || json.Unmarshal(r.OldObject.Raw, &old) != nil || !slices.Contains(names, old.Name) || strings.HasPrefix(r.UserInfo.Username, "system:serviceaccount:holdfast:") {
			return nil
		}
		return errors.New("not by you")
	})
	w.must(err)
	w.T.Cleanup(func() { w.must(stop()) })
}

func TestAUsedTargetIsRefusedAndNeverDeletedLater(t *testing.T) {
	w := newWorld(t)
	target, spare := add(w, w.widget("orders")), add(w, w.widget("spare"))
	user := add(w, pinned(w.part("web", "orders")))
	w.guard(2, widgets+byParts)
	w.Delete(spare)
	w.obey(w.refusesDelete(target, "It is used by Part "+w.Namespace+"/web"), "--wait=false")
	w.refusesDelete(target, "Wait for its users to go", "holdfast explain part.test.holdfast.dev/web")

	// Both a dry run and a real delete were refused. Neither is made up for.
	w.unpin(user)
	w.must(w.delete(target, client.DryRunAll))
	w.stays(target)
	w.Delete(target)
}

func TestATargetFollowsItsUsersWhenTheOwnerTakesBoth(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(policy), func(t *testing.T) {
			w := newWorld(t)
			owner := add(w, &corev1.ConfigMap{ObjectMeta: w.meta("app")})
			target := add(w, w.widget("orders"), owner)
			user := add(w, pinned(w.part("web", "orders")), add(w, &corev1.Secret{ObjectMeta: w.meta("between")}, owner))
			outsider := add(w, w.part("report", "orders"))
			g := w.guard(1, widgets+byParts)
			w.refusesDeleteWith(owner, client.PropagationPolicy(policy), "/report")
			w.Delete(outsider)

			w.onlyHoldfastDeletes("orders")
			w.Eventually(func() error { return w.delete(owner, client.PropagationPolicy(policy)) })
			w.terminating(user)
			w.waits(g, target, v1alpha1.WaitUsed)
			w.stays(target)
			w.says(w.holdfast("explain", target), "its deletion is being refused", "DeletionGuard "+g.Name+": Used", "Part "+w.Namespace+"/web", "controller behind "+pin)
			w.unpin(user)
			w.Gone(target, owner)
		})
	}
}

func TestAnOrphanedTargetIsNotDeleted(t *testing.T) {
	w := newWorld(t)
	owner := add(w, &corev1.ConfigMap{ObjectMeta: w.meta("app")})
	target := add(w, w.widget("orders"), owner)
	user := add(w, pinned(w.part("web", "orders")), owner)
	g := w.guard(1, widgets+byParts)
	w.Delete(owner)
	w.waits(g, target, v1alpha1.WaitUsed)
	// A person rescues it.
	w.Patch(target, `{"metadata":{"ownerReferences":null}}`)
	w.unpin(user)
	w.stays(target)
}

// The namespace controller deletes a kind in name order, and stops at the first refusal.
func TestATargetThatSortsBeforeItsUserOfTheSameKind(t *testing.T) {
	w := newWorld(t)
	target, user := add(w, labelled(w.widget("a"), "tier", "prod")), add(w, pinned(w.widget("b", "a")))
	g := w.guard(1, strings.Replace(widgets, "Widget,", "Widget, selector: {matchLabels: {tier: prod}},", 1)+strings.Replace(byParts, "Part", "Widget", 1))
	w.onlyHoldfastDeletes("a")
	w.Delete(w.namespace())
	w.terminating(user)
	w.waits(g, target, v1alpha1.WaitUsed)
	w.says(w.holdfast("explain", w.namespace()), "DeletionGuard "+g.Name+": Used", "Who must act: the owner of the controller behind "+pin)
	w.unpin(user)
	w.Gone(target)
}

// A terminating Pod stalls a namespace's other kinds, but one whose delete is refused must not.
func TestARefusedPodDoesNotKeepItsUsersInTheNamespace(t *testing.T) {
	w := newWorld(t)
	pod, user := add(w, w.pod("db")), add(w, w.part("web", "db"))
	w.guard(1, "targets: {kind: Pod, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\n"+byParts)
	w.Delete(w.namespace())
	w.Gone(user, pod)
}

func TestAnApprovalThatIsRevokedInTimeKeepsTheTarget(t *testing.T) {
	w := newWorld(t)
	target, user := add(w, w.widget("orders")), add(w, pinned(w.part("web", "orders")))
	g := w.guard(1, needsApproval+byParts)
	w.approve(target, "alice")
	w.Delete(w.namespace())
	w.terminating(user)
	w.holdfast("approve", target, "--revoke")
	w.unpin(user)
	w.waits(g, target, v1alpha1.WaitApprovalNeeded)
	w.stays(target)
	w.says(w.holdfast("explain", w.namespace()), "holdfast approve widget/orders")
	w.says(w.approve(target, "alice"), "already trying to delete")
	w.Gone(target)
}

func TestHoldKeepsATargetForItsUsers(t *testing.T) {
	w := newWorld(t)
	target, idle := add(w, &corev1.Secret{ObjectMeta: w.meta("key")}), add(w, &corev1.Secret{ObjectMeta: w.meta("idle")})
	user, passing := add(w, w.part("web", "key")), add(w, w.part("job", "idle"))
	g := w.guard(2, "targets: {kind: Secret, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\nwhileUsed: Hold\n"+byParts)
	w.holds(g, idle, true)
	w.Delete(passing)
	w.holds(g, idle, false)

	// A replace wipes the finalizer, and it comes back.
	w.holds(g, target, true)
	w.unpin(target)
	w.holds(g, target, true)
	w.Delete(target)
	w.waits(g, target, v1alpha1.WaitUsed)
	w.refuses(w.Merge(t.Context(), target, `{"metadata":{"finalizers":null}}`), "It is used by Part", "holdfast abandon secret/key")
	w.says(w.holdfast("explain", target), "Who must act: the owner of Part "+w.Namespace+"/web")
	w.Patch(user, `{"spec":{"uses":["idle"]}}`)
	w.Gone(target)

	w.holds(g, idle, true)
	w.approve(g, "alice")
	w.Delete(g)
	w.Gone(g)
	if w.Get(idle); len(idle.Finalizers) > 0 {
		t.Errorf("the guard left %q", idle.Finalizers)
	}
}

func TestAHeldTargetStaysWhenTheGuardIsTightened(t *testing.T) {
	w := newWorld(t)
	target, user := add(w, w.widget("orders")), add(w, w.part("web", "orders"))
	g := w.guard(1, widgets+byParts+"whileUsed: Hold")
	w.holds(g, target, true)
	w.Delete(target)
	w.Patch(g, `{"spec":{"whileUsed":"Refuse"}}`)
	w.inForce(g, 1)
	w.Consistently(func() error { return w.Refresh(t.Context(), target) })
	w.Delete(user)
	w.Gone(target)
}

func TestAUserWithAnOwnerThatCannotBeReadMaySurvive(t *testing.T) {
	w := newWorld(t)
	owner := add(w, &corev1.ConfigMap{ObjectMeta: w.meta("app")})
	add(w, w.widget("orders"), owner)
	add(w, w.part("web", "orders"), owner, add(w, &corev1.ServiceAccount{ObjectMeta: w.meta("unlisted")}))
	w.guard(1, widgets+byParts)
	w.refusesDelete(owner, "It is used by Part")
}

func TestAUserInAnotherNamespaceKeepsTheTargetsNamespace(t *testing.T) {
	w := newWorld(t)
	elsewhere := shared.Env(t).Namespace
	add(w, w.widget("orders"))
	namesakesUser, user := add(w, fixture.Object("Part", elsewhere, "local", "orders")), add(w, fixture.Object("Part", elsewhere, "remote", w.Namespace+"/orders"))
	w.guard(1, widgets+byParts+"whileUsed: Hold")
	w.refusesDelete(w.namespace(), "It is used by Part "+elsewhere+"/remote.")
	w.Delete(user, w.namespace())
	w.stays(namesakesUser)
}

func TestADeleteThatCouldNeverFinishIsRefused(t *testing.T) {
	w := newWorld(t)
	cluster := add(w, w.part("cluster", "credentials"))
	add(w, w.widget("credentials"), cluster)
	top := add(w, w.part("top"))
	add(w, w.part("child", "parent"), add(w, w.widget("parent"), top))
	w.guard(2, widgets+byParts)

	w.refusesDelete(top, "/child, which would be deleted only once it has gone")
	w.refusesDeleteWith(cluster, client.PropagationPolicy(metav1.DeletePropagationForeground), "--cascade=background")
	w.Delete(cluster)
	w.Gone(w.widget("credentials"))
}

func TestACycleIsReported(t *testing.T) {
	w := newWorld(t)
	a, b := add(w, w.widget("a", "b")), add(w, w.part("b", "a"))
	self := add(w, w.widget("self", "self"))
	g := w.guard(2, widgets+byParts)
	w.guard(1, strings.Replace(widgets, "Widget", "Part", 1)+strings.Replace(byParts, "Part", "Widget", 1))
	w.condition(g, "Degraded", "Cycle", "Widget "+w.Namespace+"/a is used by Part "+w.Namespace+"/b")
	w.Event(g, "Cycle")
	w.says(w.holdfast("explain", g), "waits for it in turn")

	w.Delete(w.namespace())
	w.Eventually(func() error {
		if text := w.holdfast("explain", w.namespace()); !strings.Contains(text, "a cycle, see above") {
			return errors.New(text)
		}
		return nil
	})
	w.Patch(a, `{"spec":null}`)
	w.Gone(a, b, self)
	w.condition(g, "Degraded", "NothingStuck")
}
