package stuck_test

import (
	"fmt"
	"testing"

	"k8s.io/client-go/discovery"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// What is broken here would hold up the other tests' namespaces too, so it has a cluster of its own.
// That also has no collector for Pods, and none of holdfast's CRDs.
func TestInABrokenCluster(t *testing.T) {
	t.Parallel()
	e2e.Program(t, "kube-controller-manager")
	env := e2e.Private(t, harness.ClusterOptions{GarbageCollector: true, WithoutOwnCRDs: true})
	run := func(name string, test func(world)) {
		t.Run(name, func(t *testing.T) {
			w := world{&e2e.Env{Cluster: env.Cluster, T: t, Namespace: name}}
			e2e.Must(t, w.EnsureNamespace(t.Context(), name))
			test(w)
		})
	}

	run("missing-node", func(w world) {
		pod := w.pod("stray", "nodeName: scrapped")
		w.Delete(pod)
		w.admin().finds(pod, "NodeGone stray Node/scrapped")
	})

	run("stopped-control-plane", func(w world) {
		w.createGlobal("coordination.k8s.io/v1", "Lease", "kube-controller-manager, namespace: kube-system",
			"spec: {holderIdentity: someone, leaseDurationSeconds: 15, renewTime: '2020-01-01T00:00:00.000000Z'}")
		claim := w.claim("unused", "")
		w.Delete(claim)
		e := w.admin().finds(claim, "Kubernetes unused")
		w.has(fmt.Sprint(e.Causes[0].NeedsPerson, e.Object.Finalizers[0].Controller), "true", "seems to have stopped: Lease kube-system/kube-controller-manager")
	})

	run("no-record", func(w world) {
		held := w.configMap("held, finalizers: [" + foreign + "]")
		w.Delete(held)
		w.has(w.abandon(1, "cm/held", foreign, "--yes"), "the TeardownRecord CRD is not installed", "holdfast.dev_teardownrecords.yaml")
		w.Get(held)
	})

	run("unavailable-api", func(w world) {
		api := w.createGlobal("apiregistration.k8s.io/v1", "APIService", "v1.metrics.example.com",
			"spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: default, name: uninstalled}}")
		w.Eventually(func() error {
			if _, err := discovery.NewDiscoveryClientForConfigOrDie(w.Config).ServerPreferredResources(); err == nil {
				return fmt.Errorf("discovery still works")
			}
			return nil
		})
		w.Delete(w.namespace())
		reader := w.reader()
		w.awaitCondition("NamespaceDeletionDiscoveryFailure")
		reader.finds(w.namespace(), "APIUnavailable $NS APIService/v1.metrics.example.com")
		w.Delete(api)
		w.Gone(w.namespace())
	})

	run("broken-conversion", func(w world) {
		const version = "{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object}}}"
		crd := w.createGlobal("apiextensions.k8s.io/v1", "CustomResourceDefinition", "relics.example.com", fmt.Sprintf(
			"spec: {group: example.com, scope: Namespaced, names: {kind: Relic, plural: relics}, versions: ["+version+", "+version+"]}", "v1", true, "v2", false))
		w.awaitKind("example.com/v1", "Relic")
		w.create("example.com/v1", "Relic", "old", "")
		w.Patch(crd, `{"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"service":{"namespace":"default","name":"uninstalled"}}}}}}`)
		w.Eventually(func() error {
			if _, err := w.Run(w.T.Context(), "kubectl", "get", "relics.v2.example.com", "old", "-n", w.Namespace); err == nil {
				return fmt.Errorf("conversion still works")
			}
			return nil
		})
		w.Delete(w.namespace())
		w.awaitCondition("NamespaceDeletionContentFailure")
		e := w.reader().finds(w.namespace(), "ConversionFailing $NS CustomResourceDefinition/relics.example.com")
		w.has(e.Causes[0].Message, "Service default/uninstalled does not exist")
		w.Patch(crd, `{"spec":{"conversion":{"strategy":"None","webhook":null}}}`)
		w.Gone(w.namespace())
	})
}

func (w world) awaitCondition(name string) {
	w.T.Helper()
	w.Eventually(func() error {
		namespace := w.namespace()
		w.Get(namespace)
		for _, c := range namespace.Status.Conditions {
			if string(c.Type) == name && c.Status == "True" {
				return nil
			}
		}
		return fmt.Errorf("want %s among %v", name, namespace.Status.Conditions)
	})
}
