package plan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// apply creates objects from a format whose first argument is the namespace.
func (w world) apply(format string, args ...any) {
	w.T.Helper()
	objects, err := harness.Parse(fmt.Sprintf(format, append([]any{w.Namespace}, args...)...))
	e2e.Must(w.T, err)
	for _, obj := range objects {
		w.Create(obj)
	}
}

// refuses waits until admission refuses an object's delete.
func (w world) refuses(obj client.Object) {
	w.T.Helper()
	w.Eventually(func() error {
		if w.Client.Delete(w.T.Context(), obj, client.DryRunAll) == nil {
			return errors.New("the delete is allowed")
		}
		return nil
	})
}

// stalls deletes the namespace, and waits until its controller reports the phrase.
func (w world) stalls(phrase string) {
	w.T.Helper()
	w.Delete(w.namespace())
	w.Eventually(func() error {
		if conditions := fmt.Sprint(w.namespace().Status.Conditions); !strings.Contains(conditions, phrase) {
			return fmt.Errorf("want %q in %s", phrase, conditions)
		}
		return nil
	})
}

func TestAPolicyThatRefusesAPartOfTheCascade(t *testing.T) {
	w := newWorld(t)
	w.apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [DELETE]}]
  validations: [{expression: "oldObject.metadata.name != 'precious'", message: this one stays}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`)
	ordinary := w.configMap("ordinary")
	w.refuses(w.configMap("precious"))

	w.says(w.run(2, "cm/precious", "-n", w.Namespace, "--fail-on=blocked"), "BLOCKED", "The delete is refused", "ValidatingAdmissionPolicy '"+w.Namespace)
	d := w.plan("ns", w.Namespace, "--fail-on=unknown")
	w.equal("blockers", d.Blockers.brief(), "Admission precious")
	d = w.plan("ns", w.Namespace, w.reader("*"))
	w.equal("blockers for a reader", d.Blockers.brief())
	w.equal("unknowns for a reader", d.Unknowns.brief(), "Admission ordinary precious")
	if w.Get(ordinary); ordinary.DeletionTimestamp != nil || w.namespace().DeletionTimestamp != nil {
		t.Fatal("a dry run has deleted something")
	}
	w.stalls("this one stays")
}

func TestAWebhookThatIsDownOrGoesWithTheNamespace(t *testing.T) {
	w := newWorld(t)
	held := w.configMap("held")
	w.Patch(held, `{"metadata":{"finalizers":[%q]}}`, foreign)
	w.apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: updates.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  clientConfig: {service: {namespace: %[1]s, name: webhook}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [UPDATE]}]`)
	reader := w.reader("*")
	w.says(w.run(2, "cm/held", "-n", w.Namespace, "--fail-on=blocked", reader), "the removal of its finalizers to webhook updates.example.com", "Service "+w.Namespace+"/webhook does not exist")

	// The delete itself adds the finalizer.
	w.configMap("plain")
	w.equal("blockers in the background", w.plan("cm/plain", "-n", w.Namespace, reader).Blockers.brief())
	w.equal("blockers in the foreground", w.plan("cm/plain", "-n", w.Namespace, reader, "--cascade=foreground").Blockers.brief(), "Admission plain")

	w.Create(&corev1.Service{ObjectMeta: w.meta("webhook"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"}})
	w.equal("blockers with a webhook that may be up", w.plan("cm/held", "-n", w.Namespace, reader).Blockers.brief())
	w.says(w.run(2, "ns", w.Namespace, "--fail-on=blocked", reader), "/held", "this delete takes that webhook's Service")
}

func TestWhatKubernetesItselfRefusesOrWaitsFor(t *testing.T) {
	w := newWorld(t)
	for _, user := range [][]string{nil, {w.reader("*")}} {
		w.equal("blockers", w.plan(append(user, "ns/kube-public")...).Blockers.brief(), "Admission kube-public")
	}

	owner := w.configMap("owner")
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace, OwnerReferences: []metav1.OwnerReference{w.reference(owner)}}}
	role.OwnerReferences[0].BlockOwnerDeletion = new(true)
	w.Create(role)
	d := w.plan("ns", w.Namespace)
	w.equal("keeps", d.Keeps.brief(), "Uncollectable "+role.Name)
	w.equal("blockers in the background", d.Blockers.brief())
	w.equal("blockers in the foreground", w.plan("cm/owner", "-n", w.Namespace, "--cascade=foreground").Blockers.brief(), "Uncollectable owner")

	// The garbage collector has seen the role once it has collected a later one.
	gone := metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: "gone", UID: "gone"}
	later := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace + "-later", OwnerReferences: []metav1.OwnerReference{gone}}}
	w.Create(later)
	w.Gone(later)
	e2e.Must(t, w.Client.Delete(t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	w.Consistently(func() error { return w.Refresh(t.Context(), owner) })
}

func TestOwnerReferencesAsPeopleWriteThem(t *testing.T) {
	w := newWorld(t)
	owner := w.configMap("owner")
	lowerCase, oldVersion := &corev1.ConfigMap{ObjectMeta: w.meta("lower-case", owner)}, &corev1.ConfigMap{ObjectMeta: w.meta("old-version", owner)}
	lowerCase.OwnerReferences[0].Kind, oldVersion.OwnerReferences[0].APIVersion = "configmap", "v1beta1"
	w.Create(oldVersion, lowerCase)

	d := w.plan("cm/owner", "-n", w.Namespace, "--fail-on=unknown")
	w.equal("objects", d.names(), "owner", "lower-case")
	w.equal("keeps", d.Keeps.brief(), "Uncollectable old-version")
	w.Delete(owner)
	w.Gone(lowerCase)
	w.Consistently(func() error { return w.Refresh(t.Context(), oldVersion) })
}

func TestKubernetesRemovesItsFinalizerOnlyFromANamespacesSpec(t *testing.T) {
	w := newWorld(t)
	w.Patch(w.namespace(), `{"metadata":{"finalizers":["kubernetes"]}}`)
	w.equal("unknowns", w.plan("ns", w.Namespace).Unknowns.brief(), "Finalizer "+w.Namespace)
}

func TestAnUnavailableAPIHoldsANamespace(t *testing.T) {
	t.Parallel()
	e2e.Program(t, "kube-controller-manager")
	w := world{e2e.Private(t, harness.ClusterOptions{WithoutOwnCRDs: true, GarbageCollector: true})}
	w.configMap("plain")
	w.apply(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.broken.example.com}
spec: {group: broken.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: %s, name: missing}}`)
	w.Eventually(func() error {
		if d := w.plan("ns", w.Namespace); len(d.Blockers) != 1 || !strings.Contains(d.Blockers[0].Message, "until the API broken.example.com/v1 is back") {
			return fmt.Errorf("the blockers are %+v", d.Blockers)
		}
		return nil
	})
	d := w.plan("cm/plain", "-n", w.Namespace)
	w.equal("findings for one object", append(d.Blockers.brief(), d.Unknowns.brief()...), "Unlisted")
	w.stalls("broken.example.com/v1")
	w.Gone(&corev1.ConfigMap{ObjectMeta: w.meta("plain")})
}
