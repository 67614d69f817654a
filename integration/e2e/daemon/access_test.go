package daemon_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// neighbour creates a cluster in a namespace of its own, which names the Secret of w's cluster.
func (w *world) neighbour() (object, controlPlane *unstructured.Unstructured) {
	w.T.Helper()
	other := w.cluster
	other.ID, other.Namespace = "other", w.Namespace+"-other"
	e2e.Must(w.T, w.EnsureNamespace(w.T.Context(), other.Namespace))
	object, controlPlane = other.AWSCluster(), other.ControlPlane("a")
	e2e.Must(w.T, unstructured.SetNestedField(object.Object, w.Namespace, "spec", "provider", "credentialSecret", "namespace"))
	w.Create(controlPlane, object)
	return object, controlPlane
}

// awaitProblem requires the readiness probe, the log and explain each to name the cause.
func (w *world) awaitProblem(d *harness.Daemon, cause string) {
	w.T.Helper()
	w.Eventually(func() error {
		ready := get(w.T, d, "/readyz")
		explained, _ := w.Run(w.T.Context(), "holdfast", "explain", "awscluster/"+w.cluster.ID, "-n", w.Namespace, "-o", "json") // a hold is not exit code 0
		for where, text := range map[string]string{"/readyz": ready.Body, "the log": d.Logs(), "explain": explained.Stdout} {
			if !strings.Contains(text, cause) {
				return fmt.Errorf("want %q in %s: %.2000s", cause, where, text)
			}
		}
		equal(w.T, "/readyz", http.StatusServiceUnavailable, ready.Status)
		return nil
	})
}

func TestWatchedNamespacesNeedOnlyRoles(t *testing.T) {
	w := newWorld(t)
	d := w.Daemon(w.options(map[string]any{"watch-namespaces": []string{w.Namespace}}))
	outside, _ := w.neighbour()
	object := w.build()
	w.Plan(object)

	for namespace, want := range map[string]bool{w.Namespace: true, outside.GetNamespace(): false, "": false} {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + harness.OperatorNamespace + ":" + d.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Namespace: namespace},
		}}
		w.Create(review)
		equal(t, "may read Secrets in "+namespace, want, review.Status.Allowed)
	}

	w.Delete(w.cluster.Secret())
	w.remove()
	w.Gone(object, w.cluster.Secret())
	w.Inventory(object, v1alpha1.InventoryDeleted)
	w.Get(outside)
	equal(t, "finalizers outside", nil, outside.GetFinalizers())
}

func TestASecretsOwnerChoosesItsUsers(t *testing.T) {
	w := newWorld(t)
	w.Daemon(w.options(map[string]any{"tccp-secret-namespaces": []string{w.Namespace}}))
	const allow = `{"metadata":{"annotations":{"holdfast.dev/allowed-namespaces":%q}}}`
	w.build()
	w.Patch(w.cluster.Secret(), allow, w.Namespace)

	other, _ := w.neighbour()
	w.Held(other, tccp.Chain, "SecretRestricted")
	equal(t, "stacks requested", 1, len(w.aws.Log().Calls(sim.Action("cloudformation:CreateStack"))))
	w.Patch(w.cluster.Secret(), allow, w.Namespace+", "+other.GetNamespace())
	w.Ready(other, tccp.Chain)
}

func TestAReplacedSecretIsProtectedAgain(t *testing.T) {
	w := newWorld(t)
	w.Daemon(w.options(nil))
	w.build()
	secret := w.cluster.Secret()
	e2e.Must(t, w.Client.Update(t.Context(), secret))
	equal(t, "finalizers after the replace", nil, secret.Finalizers)
	w.Eventually(func() error {
		if w.Get(secret); len(secret.Finalizers) == 0 {
			return errors.New("the Secret is unprotected")
		}
		return nil
	})
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	// Not w.Daemon, which takes any refusal in the log for a fault of the chart.
	options := w.options(nil)
	options.Release = w.Release
	d, err := w.StartDaemon(ctx, options)
	e2e.Must(t, err)
	t.Cleanup(func() { e2e.Must(t, d.Stop()) })

	var roles rbacv1.ClusterRoleList
	e2e.Must(t, w.Client.List(ctx, &roles, client.MatchingLabels{"app.kubernetes.io/instance": d.Name}))
	role := &roles.Items[0]
	rule := slices.IndexFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, "awsclusters") })
	granted := role.Rules[rule].Verbs
	role.Rules[rule].Verbs = []string{"get", "list", "watch"}
	e2e.Must(t, w.Client.Update(ctx, role))

	object := w.cluster.AWSCluster()
	w.Create(w.cluster.Secret(), w.cluster.ControlPlane("a"), object)
	w.awaitProblem(d, "patch on awsclusters")

	role.Rules[rule].Verbs = granted
	e2e.Must(t, w.Client.Update(ctx, role))
	w.Ready(object, tccp.Chain)
	e2e.Must(t, d.AwaitReady(ctx))
}

func TestWithoutTheInventoryCRDNothingIsTornDown(t *testing.T) {
	t.Parallel()
	e, aws := e2e.Private(t, shared.Options), tccp.NewAWS(awssim.Config{})
	t.Cleanup(aws.Close)
	w := &world{e, aws, tccp.NewCluster(e.Namespace, e.Release)}
	d := w.Daemon(w.options(nil))
	object := w.build()

	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "inventories.holdfast.dev"}}
	w.Delete(crd)
	w.Gone(crd)
	w.remove()
	w.Held(object, tccp.Chain, chain.CodeInventoryUnavailable)
	w.awaitProblem(d, crd.Name)
	equal(t, "destructive calls", nil, aws.Log().Calls(sim.Destructive))

	e2e.Must(t, w.InstallCRDs(harness.Path("helm", "holdfast", "crds")))
	w.Gone(object)
	w.Inventory(object, v1alpha1.InventoryDeleted)
	equal(t, "left in AWS", nil, w.cluster.In(aws).Remaining())
}
