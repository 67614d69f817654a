package stuck_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAWebhookThatRefusesIsBlamed(t *testing.T) {
	w := newWorld(t)
	thing := w.held("t", "")
	w.webhook("open", "UPDATE", "things", noService+", failurePolicy: Ignore")
	w.webhook("deletes", "DELETE", "things", noService)
	w.webhook("status", "UPDATE", "things/status", noService)
	w.webhook("labelled", "UPDATE", "things", noService+", objectSelector: {matchLabels: {other: label}}")
	w.webhook("conditional", "UPDATE", "things", noService+", matchConditions: [{name: never, expression: 'false'}]")
	w.webhook("healthy", "UPDATE", "things", w.serve(""))

	w.has(fmt.Sprint(w.reader().finds(thing, "ForeignFinalizer t").Limits), "It is unknown whether webhook conditional.", "you may not patch")
	if e := w.admin().finds(thing, "ForeignFinalizer t"); len(e.Causes) > 1 || len(e.Object.Finalizers[0].Notes) > 0 {
		t.Errorf("causes: %v; notes: %q", e.Causes, e.Object.Finalizers[0].Notes)
	}
	// The dry run removed its last finalizer.
	w.Get(thing)
	w.release(thing)
	w.Gone(thing)
}

func TestARefusalOfYourDryRunIsShownButNotBlamed(t *testing.T) {
	w := newWorld(t)
	thing := w.held("t", "")
	secret := w.create("v1", "Secret", "keys, finalizers: ["+foreign+"]", "stringData: {key: hunter2}")
	w.Delete(secret)
	w.webhook("check", "UPDATE", "things, secrets", w.serve("only the operator may change hunter2"))
	w.awaitRefusal("UPDATE", thing)

	w.admin().finds(thing, "ForeignFinalizer t")
	w.has(w.holdfast(0, "explain", "thing/t"), "A dry run of its removal, in your name, was refused", "only the operator may change")
	text := w.holdfast(0, "explain", "secret/keys", "-o", "json")
	w.has(text, "DryRunRefused", "check.$NS.example.com")
	w.lacks(text, "hunter2")
}

func TestOnlyAnErrorAboutTheDeletionIsACause(t *testing.T) {
	w := newWorld(t)
	const old = "lastTransitionTime: '2020-01-01T00:00:00Z'"
	recent := "lastTransitionTime: " + time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	reader := w.reader()
	for name, tc := range map[string]struct {
		conditions, cause string
		repeated          bool
	}{
		"cleared":       {"[{type: DeletionError, status: 'False', message: all is well}]", "ForeignFinalizer", false},
		"not-ready":     {"[{type: Ready, status: 'False', reason: Deleting, message: going, " + recent + "}]", "ForeignFinalizer", false},
		"no-error":      {"[{type: Problems, status: 'False', reason: NoErrors, message: fine, " + recent + "}]", "ForeignFinalizer", false},
		"malformed":     {"[7, {type: [a], message: {b: c}}]", "ForeignFinalizer", false},
		"from-long-ago": {"[{type: Synced, status: 'False', reason: ReconcileError, message: quota, " + old + "}]", "ForeignFinalizer", true},
		"since-then":    {"[{type: Synced, status: 'False', reason: ReconcileError, message: quota, " + recent + "}]", "ReportedError", true},
		"by-its-words":  {"[{type: Synced, status: 'False', reason: ReconcileError, message: cannot delete the bucket, " + old + "}]", "ReportedError", true},
	} {
		e := reader.finds(w.held(name, "status: {conditions: "+tc.conditions+"}"), tc.cause+" "+name)
		if (len(e.Object.Errors) > 0) != tc.repeated {
			t.Errorf("%s: the errors are %v", name, e.Object.Errors)
		}
	}
}

func TestEvidenceSaysWhetherAControllerSeemsToRun(t *testing.T) {
	w := newWorld(t)
	thing := w.held("t", "")
	reader := w.reader()
	evidence := func(v viewer) string {
		return v.finds(thing, "ForeignFinalizer t").Object.Finalizers[0].Controller.String()
	}
	w.has(evidence(reader), "It is unknown whether its controller runs", "no Lease, Deployment or StatefulSet has a name like it")
	w.has(evidence(w.as(w.user("things", mayRead("stuck.holdfast.dev", "things")))), "It is unknown", "Leases, Deployments, StatefulSets cannot be listed")

	deployment := w.create("apps/v1", "Deployment", "$NS-operator",
		"spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: none}]}}}")
	lease := w.create("coordination.k8s.io/v1", "Lease", "leader", "spec: {holderIdentity: $NS-operator-7d9f_1, leaseDurationSeconds: 3600, renewTime: '2020-01-01T00:00:00.000000Z'}")
	w.has(w.holdfast(0, "explain", "thing/t"), "Its controller seems to have stopped", "Lease $NS/leader was last renewed at 2020-01-01T00:00:00Z", "Deployment $NS/$NS-operator has no ready Pod")

	w.Patch(lease, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
	w.setStatus(deployment, `{"replicas":1,"readyReplicas":1}`)
	w.has(evidence(reader), "seems to be running", "Lease $NS/leader is being renewed", "has a ready Pod")
}
