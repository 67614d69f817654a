package guard_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const approvalKey = "holdfast.dev/guard.approve"

func (w world) annotate(obj client.Object, key string, value any) error {
	encoded, err := json.Marshal(value)
	w.must(err)
	return w.Merge(w.T.Context(), obj, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, encoded))
}

func TestARefusalGivesTheCommandThatGetsPastIt(t *testing.T) {
	w := newWorld(t)
	target := add(w, w.widget("orders"))
	g := w.guard(1, needsApproval)
	refusal := w.refusesDelete(target, "DeletionGuard "+g.Name+" protects Widget "+w.Namespace+"/orders. It has no approval.")
	w.says(w.Event(g, "Refused").Message, "A request by admin", "orders")
	w.obey(refusal, "--yes")
	w.Delete(target)
	w.Gone(target)
	w.inForce(g, 0)
}

func TestASecondPersonADelayAndAnExpiry(t *testing.T) {
	w := newWorld(t)
	target := add(w, w.widget("orders"))
	g := w.guard(1, widgets+"approval: {secondPerson: true}")
	w.says(w.approve(target, "alice"), "only for someone else's request")
	w.as("alice").refusesDelete(target, "must come from a second person", "someone else must run")
	w.must(w.as("bob").delete(target, client.DryRunAll))

	w.says(w.holdfast("approve", target, "--revoke"), "taken back")
	w.as("bob").refusesDelete(target, "It has no approval")

	// These changes only make the guard stricter, and so need no approval.
	w.Patch(g, `{"spec":{"approval":{"validFor":"1s"}}}`)
	w.approve(target, "alice")
	w.Eventually(func() error {
		if err := w.delete(target, client.DryRunAll); err == nil || !strings.Contains(err.Error(), "by alice expired at") {
			return errors.Join(err, errors.New("the approval has not expired"))
		}
		return nil
	})
	w.Patch(g, `{"spec":{"approval":{"delay":"1h"}}}`)
	w.says(w.approve(target, "alice"), "Approved, from")
	w.refusesDelete(target, "can still be revoked. Try again from")
}

func TestAnApprovalCountsOnceItsDelayIsOver(t *testing.T) {
	w := newWorld(t)
	target := add(w, w.widget("orders"))
	w.guard(1, widgets+"approval: {delay: 2s}")
	w.approve(target, "alice")
	w.Eventually(func() error { return w.delete(target) })
}

func TestAHandWrittenApprovalMustBeOnesOwnAndOfNow(t *testing.T) {
	w := newWorld(t)
	target, early := add(w, w.widget("orders")), add(w, w.widget("early"))
	unlabelled := add(w, w.widget("later"))
	by := func(obj client.Object, user string, at time.Time) chain.Request {
		return chain.Request{UID: obj.GetUID(), Reason: "retired", Requester: user, Time: metav1.NewTime(at)}
	}
	for _, obj := range []*object{target, early} {
		w.Patch(obj, `{"metadata":{"labels":{"tier":"prod"}}}`)
	}
	// Other tests' guards may already have a rule for this kind.
	glass := w.as("mallory", "system:masters", "holdfast:break-glass")
	w.must(glass.annotate(early, approvalKey, by(early, "alice", time.Now().Add(-time.Minute))))
	w.guard(2, "targets: {apiGroup: test.holdfast.dev, kind: Widget, selector: {matchLabels: {tier: prod}}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\napproval: {}")

	mallory := w.as("mallory")
	w.refuses(mallory.annotate(target, approvalKey, by(target, "alice", time.Now())), `names "alice" as its requester, but comes from "mallory"`)
	w.refuses(mallory.annotate(unlabelled, approvalKey, by(unlabelled, "alice", time.Now())), "comes from")
	w.refuses(mallory.annotate(target, approvalKey, by(target, "mallory", time.Now().Add(-time.Hour))), "must have the present time")
	w.refusesDelete(early, "older than the guard")
	w.must(mallory.annotate(target, approvalKey, "yes please"))
	w.refusesDelete(target, "cannot be read")
	w.must(mallory.annotate(target, approvalKey, by(target, "mallory", time.Now())))
	w.Delete(target)
}

func TestAnApprovalDoesNotCarryOver(t *testing.T) {
	w := newWorld(t)
	target := add(w, w.widget("orders"))
	w.guard(1, needsApproval)
	w.approve(target, "alice")
	w.Get(target)
	namesake, duplicate := harness.Backup(target), harness.Backup(target)
	duplicate.SetName("copy")
	w.Delete(target)
	w.Create(namesake, duplicate)
	if namesake.GetAnnotations()[approvalKey] == "" {
		t.Fatal("the backup has no approval")
	}
	w.refusesDelete(namesake, "It has no approval")
	w.refusesDelete(duplicate, "It has no approval")
}

func TestTheRequesterOfAnyRequestIsTheUserWhoWroteIt(t *testing.T) {
	w := newWorld(t)
	// No guard concerns it, but the credential chain watches its kind.
	secret := add(w, &corev1.Secret{ObjectMeta: w.meta("credentials")})
	w.guard(0, needsApproval)
	alice, mallory := w.as("alice"), w.as("mallory")
	for _, verb := range []string{"adopt", "detach", "approve"} {
		key, asked := "holdfast.dev/tccp."+verb, chain.Request{UID: secret.UID, Reason: "moved", Requester: "alice", Time: metav1.Now()}
		w.refuses(mallory.annotate(secret, key, asked), "holdfast "+verb+" secret/credentials")
		w.must(alice.annotate(secret, key, asked))
		asked.Accepted = true
		w.must(w.as("operator").annotate(secret, key, asked))
		asked.Reason = "words that she never wrote"
		w.refuses(mallory.annotate(secret, key, asked))
	}

	steps := []chain.Abandonment{{UID: secret.UID, Step: "stack", Reason: "lost", Requester: "alice", Time: metav1.Now()}}
	w.must(alice.annotate(secret, chain.AbandonAnnotation("tccp"), steps))
	steps = append(steps, chain.Abandonment{UID: secret.UID, Step: "key", Reason: "lost", Requester: "alice", Time: metav1.Now()})
	w.refuses(mallory.annotate(secret, chain.AbandonAnnotation("tccp"), steps))
	steps[1].Requester = "mallory"
	w.must(mallory.annotate(secret, chain.AbandonAnnotation("tccp"), steps))
}

func TestAGuardThatWarnsLetsAllThrough(t *testing.T) {
	w := newWorld(t)
	target, user := add(w, w.widget("orders")), add(w, w.part("web", "orders"))
	g := w.guard(1, widgets+byParts+"whileUsed: Hold\nenforcement: Warn\napproval: {}")
	w.says(w.run("kubectl", "delete", "namespace", w.Namespace, "--dry-run=server"), "Warning: DeletionGuard "+g.Name, "would take it along", "only warns")
	w.says(w.run("kubectl", "delete", "widget", "orders", "-n", w.Namespace), "Warning: DeletionGuard "+g.Name, "It has no approval")
	w.Gone(target)
	w.stays(user)
	w.says(w.Event(g, "Warned").Message, "orders")

	var counts []string
	for _, d := range w.replicas {
		_, metrics, err := d.Get("/metrics")
		w.must(err)
		counts = append(counts, regexp.MustCompile(`holdfast_guard_objections_total\{guard="`+g.Name+`".*\} [1-9].*`).FindAllString(metrics, -1)...)
	}
	if len(counts) != 1 || !strings.HasSuffix(counts[0], `result="warned"} 1`) {
		t.Errorf("want one warning counted, and no dry run, got %q", counts)
	}
	w.Delete(g)
	w.Gone(g)
}
