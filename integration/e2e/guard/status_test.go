package guard_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

func TestAGuardComesIntoForceWithItsKinds(t *testing.T) {
	w := newWorld(t)
	g := w.draft(strings.Replace(widgets, "Widget", "Vault", 1) + strings.Replace(byParts, "Part", "Teller", 1))
	w.condition(g, "Ready", "KindNotFound", "Vault.test.holdfast.dev, of the targets")
	w.install(fixture.CRD(fixture.Group, "Vault", "vaults", apiextensionsv1.NamespaceScoped))
	target := add(w, fixture.Object("Vault", w.Namespace, "main"))
	w.condition(g, "Ready", "KindNotFound", "Teller.test.holdfast.dev, of the users")
	w.must(w.delete(target, client.DryRunAll))

	w.install(fixture.CRD(fixture.Group, "Teller", "tellers", apiextensionsv1.ClusterScoped))
	add(w, fixture.Object("Teller", "", "anna", "main"))
	w.inForce(g, 1)
	w.refusesDelete(target, "It is used by Teller anna")
}

func TestAGuardThatCannotWorkSaysWhyAndCanBeDeleted(t *testing.T) {
	const here = ", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\n"
	for name, tc := range map[string]struct{ spec, reason, phrase string }{
		"a forgotten group":        {"targets: {kind: Deployment" + here + "approval: {}", "KindNotFound", `it has kind Deployment with apiGroup "apps"`},
		"a plural":                 {"targets: {kind: Secrets" + here + "approval: {}", "KindNotFound", "it has kind Secret"},
		"a version that is absent": {"targets: {kind: Secret, version: v2" + here + "approval: {}", "KindUnreadable", "does not serve its version v2"},
		"a kind that is unlisted":  {"targets: {kind: Service" + here + "approval: {}", "PermissionMissing", "may not list and watch services; add it to the chart's guard.kinds"},
		"a kind that is read-only": {"targets: {kind: ConfigMap" + here + byParts, "PermissionMissing", "may not delete configmaps"},
		"users that are unlisted":  {widgets + "usedBy: [{kind: Service, names: object.metadata.name}]", "PermissionMissing", "of the users"},
		"a Lease":                  {"targets: {apiGroup: coordination.k8s.io, kind: Lease" + here + "approval: {}", "KindNotGuardable", "must stay usable"},
		"a kind with no objects":   {"targets: {apiGroup: authentication.k8s.io, kind: TokenReview" + here + "approval: {}", "KindNotGuardable", "cannot be listed"},
		"a bad selector":           {"targets: {kind: Secret, selector: {matchExpressions: [{key: a, operator: Is}]}" + here + "approval: {}", "SelectorInvalid", "targets.selector"},
		"a bad condition":          {"targets: {kind: Secret, condition: 'objekt.type'" + here + "approval: {}", "ExpressionInvalid", "targets.condition does not compile: line 1, column 1"},
		"bad names":                {widgets + "usedBy: [{kind: Pod, names: '1 + 1'}]", "ExpressionInvalid", "usedBy[0].names does not compile: it gives a int"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			g := w.draft(tc.spec)
			w.condition(g, "Ready", tc.reason, tc.phrase)
			w.Delete(g)
			w.Gone(g)
		})
	}
}

func TestWhatAGuardCannotReadIsNotTakenForAbsent(t *testing.T) {
	w := newWorld(t)
	target := add(w, w.widget("orders"), add(w, &corev1.ServiceAccount{ObjectMeta: w.meta("owner")}))
	w.condition(w.draft(needsApproval), "Ready", "PermissionMissing", "ServiceAccount, of an owner of a target")
	w.refusesDelete(&corev1.ServiceAccount{ObjectMeta: w.meta("owner")}, "orders")

	w.approve(target, "alice")
	w.draft(widgets + "usedBy: [{kind: Service, names: object.metadata.name}]")
	w.refusesDelete(target, "It is not known to be unused", "kubectl describe deletionguard/")

	other := world{shared.Env(t), nil}
	other.draft("targets: {kind: Service, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\napproval: {}")
	other.refusesDelete(other.namespace(), "cannot tell whether this request reaches one of its targets")
	w.Delete(world{shared.Env(t), nil}.namespace())
}

func TestAFailingExpressionBlocksOnlyItsOwnNamespace(t *testing.T) {
	w := newWorld(t)
	other := shared.Env(t).Namespace
	w.install(fixture.CRD(fixture.Group, "Client", "clients", apiextensionsv1.NamespaceScoped))
	near, far := add(w, w.widget("near")), add(w, fixture.Object("Widget", other, "far"))
	odd := add(w, fixture.Object("Client", w.Namespace, "odd"))
	g := w.guard(2, "targets: {apiGroup: test.holdfast.dev, kind: Widget, namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [%s, %s]}]}}\n"+
		`usedBy: [{apiGroup: test.holdfast.dev, kind: Client, names: "[object.metadata.labels['database']]"}]`, other)

	w.condition(g, "Degraded", "ExpressionFailed", "usedBy[0].names fails on Client "+w.Namespace+"/odd: no such key")
	w.refusesDelete(near, "It may be used by Client", "kubectl edit client.test.holdfast.dev/odd")
	w.Delete(far)
	w.Patch(odd, `{"metadata":{"labels":{"database":"another"}}}`)
	w.Delete(near)
	w.condition(g, "Degraded", "NothingStuck")
}

func TestAConditionSeesNoSecretData(t *testing.T) {
	w := newWorld(t)
	const password = "hunter2-hunter2"
	secret := &corev1.Secret{ObjectMeta: w.meta("key"), StringData: map[string]string{"password": password}}
	secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: password}
	w.Create(secret)
	g := w.guard(1, `targets: {kind: Secret, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}},
  condition: "has(object.data) || object.metadata.?annotations.orValue({}).size() > 0 ? false : object.missing"}`+"\napproval: {}")
	w.condition(g, "Degraded", "ExpressionFailed", "counts as a target")
	w.refusesDelete(secret, "It has no approval")
}

func TestTheAPIServerRefusesAGuardThatMakesNoSense(t *testing.T) {
	w := newWorld(t)
	for spec, phrase := range map[string]string{
		"{targets: {kind: Secret}}":                                      "a guard needs a rule",
		"{targets: {kind: Secret}, approval: }":                          "write approval: {}",
		"{targets: {kind: secrets}, approval: {}}":                       "as in a manifest",
		"{targets: {apiGroup: apps/v1, kind: Deployment}, approval: {}}": "without a version",
		"{targets: {apiGroup: v1, kind: Secret}, approval: {}}":          "leave it out for the core group",
		"{targets: {kind: Secret}, approval: {delay: 1d}}":               "such as 30m or 48h",
		"{targets: {kind: Secret}, approval: {validFor: 0s}}":            "above zero",
		"{targets: {kind: Secret}, approval: {}, enforcement: warn}":     `"Enforce", "Warn"`,
		"{targets: {kind: Secret}, lockedFinalizers: [{name: orphan}]}":  "cannot be locked",
	} {
		objects, err := harness.Parse("apiVersion: holdfast.dev/v1alpha1\nkind: DeletionGuard\nmetadata: {name: bad}\nspec: " + spec)
		w.must(err)
		w.says(fmt.Sprint(w.Client.Create(t.Context(), objects[0], client.DryRunAll)), phrase)
	}
}
