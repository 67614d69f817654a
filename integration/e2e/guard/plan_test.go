package guard_test

import (
	"errors"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/guard"
)

func TestPlanSaysWhatAGuardWouldRefuse(t *testing.T) {
	w := newWorld(t)
	owner := add(w, w.part("owner"))
	target := add(w, w.widget("orders"), owner)
	g := w.guard(1, needsApproval)
	w.refusesDelete(owner, "orders")

	meta := metav1.ObjectMeta{Name: w.Namespace}
	w.Create(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"", fixture.Group, "holdfast.dev"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: meta.Name}}})
	reader := "--as=" + meta.Name
	w.Eventually(func() error {
		return w.as(meta.Name, "system:authenticated").Client.Get(t.Context(), client.ObjectKeyFromObject(owner), owner)
	})

	w.says(w.holdfast("plan", owner), "BLOCKED", "The delete is refused", "would take it along")
	// A reader can send no dry run, so plan goes by the guard's spec.
	w.says(w.holdfast("plan", owner, reader), "BLOCKED", "DeletionGuard "+g.Name+" refuses its delete")

	w.approve(target, "alice")
	w.says(w.holdfast("plan", owner, reader), "INCOMPLETE", "DeletionGuard "+g.Name+" may refuse or hold its delete")
	w.Eventually(func() error {
		if plan := w.holdfast("plan", owner); strings.Contains(plan, g.Name) {
			return errors.New(plan)
		}
		return nil
	})
	w.stays(owner, target)
	w.Delete(owner)
	w.Gone(target)
}

func TestACRDCannotBeToldToOrphanATarget(t *testing.T) {
	w := newWorld(t)
	crd := fixture.CRD(fixture.Group, "Anchor", "anchors", "Namespaced")
	w.install(crd)
	w.Get(crd)
	add(w, w.widget("orders"), crd)
	w.guard(1, needsApproval)
	w.refusesDeleteWith(crd, client.PropagationPolicy(metav1.DeletePropagationOrphan), "orders")
}
