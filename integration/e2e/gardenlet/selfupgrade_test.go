package gardenlet_test

import (
	"fmt"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestAGardenletThatUpgradesItself(t *testing.T) {
	w := newSuite(t, nil).newWorld(t, seedCluster, false)
	w.allowSelfUpgrade()
	w.setValues(`{"selfUpgrade":` + fixture.UpgradeTo("v1.2.0") + `}`)
	w.install()
	w.awaitVersion("v1.2.0")

	w.Patch(w.in, `{"spec":{"values":{"image":{"tag":"v1.1.0"}}}}`)
	w.heldBy("SelfUpgrading", "garden: Gardenlet garden/"+w.names.Name)
	w.equal("revisions", []string{"deployed"}, w.revisions())
	w.Patch(w.in, `{"spec":{"values":{"image":null}}}`)
	w.awaitReady()

	deletes, _ := w.planned()
	w.equal("the plan", w.remains(), deletes)
	w.uninstall()
}

// allowSelfUpgrade adds to the permissions of version 0.1.0, with which every other test runs.
func (w *world) allowSelfUpgrade() {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: w.names.Name}}
	w.Get(role)
	role.Rules = append(role.Rules, fixture.SelfUpgradeRule)
	e2e.Must(w.T, w.Client.Update(w.T.Context(), role))
	w.Eventually(func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:default:" + w.names.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Group: fixture.SelfUpgradeRule.APIGroups[0], Resource: "gardenlets"},
		}}
		if err := w.Client.Create(w.T.Context(), review); !review.Status.Allowed {
			return fmt.Errorf("the permission is not in force yet (error: %w)", err)
		}
		return nil
	})
}

// awaitVersion waits until a gardenlet of that version has reported on the Seed.
func (w *world) awaitVersion(want string) {
	w.T.Helper()
	w.Eventually(func() error {
		seed := w.names.Seed()
		w.Get(seed)
		if got, _, _ := unstructured.NestedString(seed.Object, "status", "gardener", "version"); got != want {
			return fmt.Errorf("want gardenlet %s, got %q", want, got)
		}
		return nil
	})
}

// planned returns what a plan that sees everything says will go, and stay apart from the namespace.
func (w *world) planned() (deletes, keeps []string) {
	var goes, stays []hold.Ref
	for _, step := range w.Plan(w.in).Steps {
		w.equal("what the plan cannot see of "+step.Name, "", step.Unknown)
		goes, stays = append(goes, step.Deletes...), append(stays, step.Keeps...)
	}
	return describe(goes), describe(slices.DeleteFunc(stays, func(ref hold.Ref) bool { return ref.Kind == "Namespace" }))
}
