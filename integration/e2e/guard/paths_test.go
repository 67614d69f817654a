package guard_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func TestACollectionDeleteIsJudgedItemByItem(t *testing.T) {
	w := newWorld(t)
	first, target := add(w, w.widget("a")), add(w, labelled(w.widget("b"), "tier", "prod"))
	w.guard(1, strings.Replace(needsApproval, "Widget,", "Widget, selector: {matchLabels: {tier: prod}},", 1))
	w.refuses(w.Client.DeleteAllOf(t.Context(), w.widget(""), client.InNamespace(w.Namespace)), "Widget "+w.Namespace+"/b")
	w.Gone(first)
	w.stays(target)
}

func TestAnEvictionIsADelete(t *testing.T) {
	w := newWorld(t)
	node := add(w, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}})
	target, other := labelled(w.pod("primary"), "role", "primary"), add(w, w.pod("other"))
	target.Spec.NodeName = node.Name
	w.Create(target)
	w.guard(1, "targets: {kind: Pod, selector: {matchLabels: {role: primary}}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\napproval: {}")
	evict := func(pod *corev1.Pod) error {
		return w.Client.SubResource("eviction").Create(t.Context(), pod, &policyv1.Eviction{})
	}

	w.must(evict(other))
	if err := evict(w.pod("absent")); !apierrors.IsNotFound(err) {
		t.Errorf("evicting no Pod gave %v", err)
	}
	if err := evict(target); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("want 429, got %v", err)
	}
	drain, _ := w.Run(t.Context(), "kubectl", "drain", node.Name, "--force", "--timeout=3s")
	w.says(drain.Stderr, "will retry", "holdfast approve pod/primary")
	w.stays(target)

	w.approve(target, "alice")
	w.must(evict(target))
	// The kubelet's last delete must get through, whatever has become of the approval.
	w.Patch(target, `{"metadata":{"annotations":null}}`)
	w.must(w.delete(target, client.GracePeriodSeconds(0)))
	w.Gone(target)
}

// A kubelet stops the containers as soon as it sees the timestamp, so only Refuse protects a Pod.
func TestHoldDoesNotKeepAPodFromTerminating(t *testing.T) {
	w := newWorld(t)
	pod := w.pod("db")
	pod.Spec.NodeName = "node"
	w.Create(pod, w.part("web", "db"))
	g := w.guard(1, "targets: {kind: Pod, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\nwhileUsed: Hold\n"+byParts)
	w.holds(g, pod, true)
	w.Delete(pod)
	if w.terminating(pod); *pod.DeletionGracePeriodSeconds != 30 {
		t.Errorf("the grace period is %d", *pod.DeletionGracePeriodSeconds)
	}
}

func TestANamespaceIsRefusedUntilEachTargetIsApproved(t *testing.T) {
	w := newWorld(t)
	targets := []client.Object{add(w, w.widget("orders")), add(w, w.widget("stock"))}
	w.guard(2, needsApproval)
	for _, target := range targets {
		w.obey(w.refusesDelete(w.namespace(), "/"+target.GetName()+", and deleting Namespace "+w.Namespace+" would take it along"), "--yes")
	}
	w.Delete(w.namespace())
	w.Gone(targets...)
}

func TestAnOwnerAtAnyDepthIsRefused(t *testing.T) {
	w := newWorld(t)
	top := add(w, &corev1.ConfigMap{ObjectMeta: w.meta("top")})
	middle := add(w, w.part("middle"), add(w, &corev1.Secret{ObjectMeta: w.meta("between")}, top))
	target := add(w, w.widget("orders"), middle)
	w.guard(1, needsApproval)

	w.refusesDelete(middle, "deleting Part "+w.Namespace+"/middle would take it along")
	w.refusesDelete(top, "deleting ConfigMap "+w.Namespace+"/top")
	w.refusesDeleteWith(top, client.PropagationPolicy(metav1.DeletePropagationForeground))
	w.Delete(add(w, &corev1.ConfigMap{ObjectMeta: w.meta("unrelated")}))
	w.must(w.delete(top, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	w.Gone(top)
	w.stays(middle, target)
}

func TestOnlyTheLastOfTwoOwnersIsRefused(t *testing.T) {
	w := newWorld(t)
	first, second := add(w, pinned(w.part("first"))), add(w, w.part("second"))
	target := add(w, w.widget("orders"), first, second)
	w.guard(1, needsApproval)
	w.Eventually(func() error { return w.delete(first) })
	w.refusesDelete(second, "orders")
	w.unpin(first)
	w.Gone(first)
	w.refusesDelete(second, "orders")
	w.stays(target)
}

func TestACRDIsRefusedWhileItHasATarget(t *testing.T) {
	w := newWorld(t)
	definition := w.install(labelled(fixture.CRD(fixture.Group, "Ledger", "ledgers", apiextensionsv1.NamespaceScoped), "test", w.Namespace))
	target, user := add(w, fixture.Object("Ledger", w.Namespace, "main")), add(w, fixture.Object("Ledger", w.Namespace, "branch", "main"))
	g := w.guard(2, strings.Replace(needsApproval, "Widget", "Ledger", 1)+strings.Replace(byParts, "Part", "Ledger", 1))

	w.refusesDelete(definition, "deleting CustomResourceDefinition ledgers.test.holdfast.dev would take it along")
	w.refuses(w.Client.DeleteAllOf(t.Context(), definition, client.MatchingLabels{"test": w.Namespace}))
	w.approve(target, "alice")
	w.approve(user, "alice")
	// The user would go too, but in no order.
	w.obey(w.refusesDelete(definition, "It is used by Ledger "+w.Namespace+"/branch"), "")
	w.Delete(definition)
	w.Gone(definition)
	w.condition(g, "Ready", "KindNotFound", "Ledger.test.holdfast.dev")
}

func TestTheOwnersOfANamespaceAndOfACRDAreRefused(t *testing.T) {
	w := newWorld(t)
	w.install(fixture.CRD(fixture.Group, "Package", "packages", apiextensionsv1.ClusterScoped))
	tenant, provider := add(w, fixture.Object("Package", "", "tenant")), add(w, fixture.Object("Package", "", "provider"))
	definition := fixture.CRD(fixture.Group, "Bucket", "buckets", apiextensionsv1.NamespaceScoped)
	definition.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(provider, provider.GroupVersionKind())}
	w.install(definition)
	w.Patch(w.namespace(), `{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":"Package","name":"tenant","uid":%q}]}}`, tenant.GetAPIVersion(), tenant.GetUID())
	target := add(w, fixture.Object("Bucket", w.Namespace, "data"))
	w.guard(1, strings.Replace(needsApproval, "Widget", "Bucket", 1))
	w.refusesDelete(tenant, "Bucket")
	w.refusesDelete(provider, "Bucket")

	// With their owners gone, they are still judged, whoever then deletes them.
	w.as("admin", "system:masters", "holdfast:break-glass").Delete(tenant, provider)
	w.Consistently(func() error {
		w.refuses(w.delete(definition))
		w.refuses(w.delete(w.namespace()))
		return w.Refresh(t.Context(), target)
	})
}

func TestAGuardWithTheWrongVersionStillKeepsItsCRD(t *testing.T) {
	w := newWorld(t)
	definition := w.install(fixture.CRD(fixture.Group, "Queue", "queues", apiextensionsv1.NamespaceScoped))
	target := add(w, fixture.Object("Queue", w.Namespace, "jobs"))
	w.condition(w.draft(strings.Replace(needsApproval, "Widget", "Queue, version: v2", 1)), "Ready", "KindUnreadable")
	w.refusesDelete(definition, "cannot tell")
	w.refusesDelete(target, "It has no approval")
}

func TestAConditionSeesOnlyItsOwnVersion(t *testing.T) {
	w := newWorld(t)
	definition := fixture.CRD(fixture.Group, "Topic", "topics", apiextensionsv1.NamespaceScoped)
	definition.Spec.Versions = append(definition.Spec.Versions, definition.Spec.Versions[0])
	definition.Spec.Versions[1].Name, definition.Spec.Versions[1].Storage = "v2", false
	w.install(definition)
	target, other := add(w, fixture.Object("Topic", w.Namespace, "orders")), add(w, fixture.Object("Topic", w.Namespace, "other"))
	w.guard(1, strings.Replace(needsApproval, "Widget", `Topic, version: v2, condition: "object.apiVersion.endsWith('v2') ? object.metadata.name == 'orders' : object.absent"`, 1))
	w.guard(2, strings.Replace(widgets, "Widget", "Topic", 1)+byParts)
	w.refusesDelete(target, "It has no approval")
	w.Delete(other)
}

func TestTakingOffTheLabelIsADelete(t *testing.T) {
	w := newWorld(t)
	w.Patch(w.namespace(), `{"metadata":{"labels":{"zone":%q}}}`, w.Namespace)
	target, claim := add(w, labelled(&corev1.Secret{ObjectMeta: w.meta("key")}, "tier", "prod")), add(w, labelled(w.pod("db"), "tier", "prod"))
	const spec = "targets: {kind: %[2]s, selector: {matchLabels: {tier: prod}}, namespaceSelector: {matchLabels: {zone: %[1]s}}}\napproval: {}"
	w.guard(1, spec, "Secret")
	w.guard(1, spec, "Pod")

	w.Patch(target, `{"metadata":{"labels":{"other":"free"}}}`)
	for _, labels := range []string{`null`, `{"tier":null}`, `{"tier":"test"}`} {
		w.refuses(w.Merge(t.Context(), target, `{"metadata":{"labels":`+labels+`}}`), "this change of its labels would end that")
	}
	w.refuses(w.Client.Status().Patch(t.Context(), claim, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":null}}`))), "Pod")
	const leave = `{"metadata":{"labels":{"zone":null}}}`
	w.refuses(w.Merge(t.Context(), w.namespace(), leave), "this change of the labels of Namespace "+w.Namespace)
	w.refuses(w.Client.Status().Patch(t.Context(), w.namespace(), client.RawPatch(types.MergePatchType, []byte(leave))))

	w.approve(target, "alice")
	w.Patch(target, `{"metadata":{"labels":null}}`)
	w.approve(claim, "alice")
	w.Patch(w.namespace(), leave)
}

func TestAGuardProtectsItself(t *testing.T) {
	w := newWorld(t)
	target := add(w, w.widget("orders"))
	g := w.guard(1, widgets+byParts+"approval: {secondPerson: true}")
	w.refusesDelete(g, "protects itself", "holdfast approve deletionguard.holdfast.dev/"+g.Name)
	w.refuses(w.delete(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "deletionguards.holdfast.dev"}}, client.DryRunAll), "protects itself")
	w.refuses(w.Merge(t.Context(), g, `{"spec":{"enforcement":"Warn"}}`), "turns its enforcement off")

	// Neither a pause nor a release that nobody serves turns it off.
	w.Patch(g, `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":""},"labels":{%q:"nobody"}}}`, lease.DefaultReleaseLabel)
	w.Consistently(func() error { w.refuses(w.delete(target)); return nil })
	w.Patch(g, `{"metadata":{"labels":null}}`)

	w.says(w.approve(g, "alice"), "or one change that weakens it")
	w.refuses(w.as("alice").Merge(t.Context(), g, `{"spec":{"usedBy":null}}`), "second person")
	w.Patch(g, `{"spec":{"usedBy":null}}`)
	w.refusesDelete(g, "It has no approval")
	w.approve(g, "alice")
	w.Delete(g, target)
	w.Gone(g, target)
}

func TestALockedFinalizerGoesOnlyOnTheRecord(t *testing.T) {
	w := newWorld(t)
	tended, stuck := add(w, pinned(w.widget("tended"))), w.widget("stuck")
	stuck.SetFinalizers([]string{pin, "example.com/free"})
	w.Create(stuck)
	w.guard(2, widgets+"lockedFinalizers: [{name: %s, allow: ['oper\"ator']}]", pin)
	w.Delete(tended, stuck)

	w.as(`oper"ator`).unpin(tended)
	w.Gone(tended)
	w.Patch(stuck, `{"metadata":{"finalizers":[%q]}}`, pin)
	last := stuck.DeepCopy()
	refusal := w.Merge(t.Context(), stuck, `{"metadata":{"finalizers":null}}`)
	w.refuses(refusal, "would remove its finalizer "+pin)
	w.obey(refusal.Error(), "--yes --as alice --as-group system:masters")
	w.Gone(stuck)

	record := &v1alpha1.TeardownRecord{ObjectMeta: metav1.ObjectMeta{Name: chain.FinalizerRecordName(last, pin, "alice")}}
	w.Get(record)
	w.says(fmt.Sprint(record.Spec), "stuck", pin, "alice", "say why")
}

func TestOneRecordServesForOneRemoval(t *testing.T) {
	w := newWorld(t)
	target := add(w, pinned(w.widget("live")))
	w.guard(1, widgets+"lockedFinalizers: [{name: %s}]", pin)
	w.says(w.holdfast("abandon", target, "--finalizer", pin, "--reason", "moving", "--yes"), "is not being deleted, and stays")
	w.Patch(target, `{"metadata":{"finalizers":[%q]}}`, pin)
	w.refuses(w.Merge(t.Context(), target, `{"metadata":{"finalizers":null}}`))
}

func TestANamespacesOwnFinalizerCanBeLocked(t *testing.T) {
	w := newWorld(t)
	left := add(w, pinned(w.part("left")))
	w.guard(1, "targets: {kind: Namespace, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\nlockedFinalizers: [{name: kubernetes}]")
	namespace := w.namespace()
	w.Delete(namespace)
	w.terminating(left)
	w.Eventually(func() error {
		w.Get(namespace)
		namespace.Spec.Finalizers = nil
		if err := w.Client.SubResource("finalize").Update(t.Context(), namespace); !apierrors.IsForbidden(err) {
			return errors.Join(err, errors.New("want a refusal"))
		}
		return nil
	})
	w.says(w.holdfast("abandon", namespace, "--finalizer", "kubernetes", "--reason", "stuck", "--yes"), "stays in storage", "the object goes")
	w.Gone(namespace)
}

func TestAGuardLendsItsAuthorNoRights(t *testing.T) {
	w := newWorld(t)
	w.guard(0, needsApproval)
	role := add(w, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"holdfast.dev", fixture.Group}, Resources: []string{"deletionguards", "widgets"}, Verbs: []string{"*"}},
	}})
	w.Create(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: role.Name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects: []rbacv1.Subject{{Kind: "Group", Name: w.Namespace}}})
	tenant := w.as("tenant", w.Namespace)

	own := fixture.New(w.Namespace, needsApproval, w.Namespace)
	w.Eventually(func() error { return tenant.Client.Create(t.Context(), own) })
	w.refuses(tenant.Client.Create(t.Context(), fixture.New(w.Namespace+"-2", strings.Replace(needsApproval, "Widget", "Part", 1), w.Namespace)), "delete parts.test.holdfast.dev in all namespaces")
	w.refuses(tenant.Merge(t.Context(), own, `{"spec":{"usedBy":[{"kind":"Secret","names":"object.metadata.name"}]}}`), "list secrets")
}
