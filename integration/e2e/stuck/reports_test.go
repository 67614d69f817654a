package stuck_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
)

// These follow public bug reports. Each ends by doing what the answer says.

func TestACustomResourceKeepsItsCRD(t *testing.T) {
	w := newWorld(t)
	crd := w.createGlobal("apiextensions.k8s.io/v1", "CustomResourceDefinition", "queues.$NS.example.com", `spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`)
	w.awaitKind(w.Namespace+".example.com/v1", "Queue")
	queue := w.create("$NS.example.com/v1", "Queue", "orders, finalizers: [example.com/drain]", "")
	w.Delete(crd)

	w.reader().finds(crd, "ForeignFinalizer orders")
	w.has(w.holdfast(0, "explain", "crd/"+crd.GetName()), "Queue $NS/orders: deleting", "Finalizer example.com/drain, set by $NS-operator")
	w.as(w.user("crds", mayRead("apiextensions.k8s.io", "customresourcedefinitions"))).finds(crd, "Unreadable queues.$NS.example.com")
	w.release(queue)
	w.Gone(crd)
}

func TestAPodOnADeadNodeKeepsItsNamespace(t *testing.T) {
	w := newWorld(t)
	node := w.node("Unknown")
	pod := w.pod("agent", "nodeName: $NS, terminationGracePeriodSeconds: 1")
	w.configMap("later")
	w.Delete(w.namespace())

	w.reader().finds(w.namespace(), "NodeNotReady agent Node/$NS")
	w.has(w.holdfast(0, "explain", "ns/"+w.Namespace), "Pod $NS/agent", "Node $NS is not ready", "deletes the Pods first", "out-of-service", "kubectl delete pod/agent -n $NS --force")
	blind := w.as(w.user("pods", mayRead("", "pods"))).finds(pod, "Overdue agent Node/$NS")
	w.has(strings.Join(blind.Limits, " "), "unknown whether the node of Pod $NS/agent is ready", "forbidden")
	w.has(w.holdfast(0, "explain", "-A"), "$NS pod/agent its node (overdue)")

	w.Patch(node, `{"spec":{"taints":[{"key":"node.kubernetes.io/out-of-service","effect":"NoExecute"}]}}`)
	w.Gone(pod)
}

func TestAnObjectsOwnErrorIsRepeated(t *testing.T) {
	w := newWorld(t)
	app := w.held("shop", "status: {conditions: [{type: DeletionError, message: there is no project checkout}]}")

	w.reader().finds(app, "ReportedError shop")
	w.has(w.holdfast(0, "explain", "thing/shop"), "It reports DeletionError: there is no project checkout", "--finalizer "+foreign)
}

func TestAFinishedPodKeepsItsClaim(t *testing.T) {
	w := newWorld(t)
	w.node("True")
	claim := w.claim("scratch", "")
	const mounts = "volumes: [{name: v, persistentVolumeClaim: {claimName: scratch}}]"
	pod := w.pod("compile", "nodeName: $NS, "+mounts)
	w.setStatus(pod, `{"phase":"Succeeded"}`)
	w.pod("unscheduled", mounts)
	w.pod("unrelated", "nodeName: $NS")
	w.Delete(claim)

	w.reader().finds(claim, "InUse scratch Pod/compile")
	text := w.holdfast(0, "explain", "pvc/scratch")
	w.has(text, "Pod $NS/compile", "it has finished, and still counts", "To free it: Delete the Pods", "the data is destroyed")
	w.lacks(text, "unscheduled", "unrelated")

	var document struct {
		Actions []struct {
			Cause, Finalizer, Frees, Forcing, Force string
			Related                                 struct{ Kind, Name string }
			Try                                     []string
		}
	}
	e2e.Must(t, json.Unmarshal([]byte(w.holdfast(0, "explain", "pvc/scratch", "-o", "json")), &document))
	a := document.Actions[0]
	w.has(strings.Join([]string{a.Cause, a.Finalizer, a.Related.Kind, a.Related.Name, a.Frees}, " "), "InUse kubernetes.io/pvc-protection Pod compile Delete the Pods")
	w.has(a.Forcing+a.Force, "destroyed", "abandon persistentvolumeclaim/scratch")
	w.lacks(strings.Join(a.Try, " "), "abandon")

	blind := w.as(w.user("claims", mayRead("", "persistentvolumeclaims"))).finds(claim, "Unreadable scratch")
	w.has(strings.Join(blind.Limits, " "), `cannot list resource "pods"`)
	w.Delete(pod)
	w.Gone(claim)
}

func TestAnUninstalledWebhookKeepsAFinalizer(t *testing.T) {
	w := newWorld(t)
	thing := w.thing("probe, finalizers: ["+foreign+"]", "")
	hook := w.webhook("check", "UPDATE", "things", noService)
	w.awaitRefusal("UPDATE", thing)
	w.Delete(w.namespace())

	w.reader().finds(w.namespace(), "AdmissionRefused probe"+relatedHook, "ForeignFinalizer probe")
	w.has(w.holdfast(0, "explain", "ns/"+w.Namespace), "webhook check.$NS.example.com of ValidatingWebhookConfiguration $NS-check", "Service $NS/uninstalled does not exist", "Finalizer "+foreign)

	w.Delete(hook)
	w.Eventually(func() error { return w.Merge(t.Context(), thing, `{"metadata":{"finalizers":null}}`) })
	w.Gone(thing)
}
