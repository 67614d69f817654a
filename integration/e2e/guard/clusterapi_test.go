package guard_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// startClusterAPI runs Cluster API's own manager from the folder that make conformance has built it in.
// Its webhooks are not registered, and it reaches no workload cluster, as none has a kubeconfig.
func (w world) startClusterAPI(dir string) {
	certificates := w.T.TempDir()
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	w.must(errors.Join(err, os.WriteFile(filepath.Join(certificates, "tls.crt"), certificate, 0o600), os.WriteFile(filepath.Join(certificates, "tls.key"), key, 0o600)))
	address, err := harness.FreeAddress()
	w.must(err)
	_, port, _ := strings.Cut(address, ":")

	logs, err := os.Create(filepath.Join(certificates, "log"))
	w.must(err)
	manager := w.Command(w.T.Context(), filepath.Join(dir, "cluster-api"), "--webhook-cert-dir="+certificates, "--webhook-port="+port,
		"--diagnostics-address=0", "--health-addr=127.0.0.1:0", "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields")
	manager.Env, manager.Stdout, manager.Stderr = append(manager.Env, "POD_NAMESPACE=capi-system"), logs, logs
	w.must(manager.Start())
	w.T.Cleanup(func() {
		_ = manager.Wait() // reports the kill at the test's end
		if text, _ := os.ReadFile(logs.Name()); w.T.Failed() {
			w.T.Logf("end of Cluster API's log:\n%s", text[max(0, len(text)-4000):])
		}
		w.must(logs.Close())
	})
}

// The test plays the infrastructure provider: a Widget is the cluster's infrastructure, and a Part a machine's.
func TestClusterAPI(t *testing.T) {
	dir := os.Getenv("CLUSTER_API")
	if dir == "" {
		t.Skip("runs under `make conformance`")
	}
	w := ownWorld(t, filepath.Join(dir, "crds"))
	for _, name := range []string{"widgets", "parts"} {
		w.Patch(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name + "." + fixture.Group}}, `{"metadata":{"labels":{"cluster.x-k8s.io/v1beta2":"v1"}}}`)
	}
	w.startClusterAPI(dir)
	w.deploy(harness.DaemonOptions{Values: fixture.Values(append(slices.Clone(kinds), fixture.Kind{APIGroup: "cluster.x-k8s.io", Resources: []string{"clusters", "machines"}, ReadOnly: true})...)})

	tenant, credentials := add(w, &corev1.ConfigMap{ObjectMeta: w.meta("tenant")}), add(w, &corev1.Secret{ObjectMeta: w.meta("credentials")})
	network := add(w, pinned(w.widget("prod", "credentials")))
	cluster := w.apply(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: %s, name: prod, labels: {tier: prod},
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: tenant, uid: %q}]}, spec: {infrastructureRef: {apiGroup: %s, kind: Widget, name: prod}}}`, w.Namespace, tenant.UID, fixture.Group)
	var machines, instances []client.Object
	for _, name := range []string{"prod-a", "prod-b"} {
		instances = append(instances, add(w, pinned(w.part(name))))
		machines = append(machines, w.apply(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {namespace: %s, name: %s, labels: {cluster.x-k8s.io/cluster-name: prod}},
  spec: {clusterName: prod, bootstrap: {dataSecretName: boot}, infrastructureRef: {apiGroup: %s, kind: Part, name: %[2]s}}}`, w.Namespace, name, fixture.Group))
	}
	everything := slices.Concat([]client.Object{cluster, network}, machines, instances)
	for _, obj := range everything {
		w.Eventually(func() error {
			if w.Get(obj); len(obj.GetFinalizers()) == 0 || len(obj.GetOwnerReferences()) == 0 {
				return fmt.Errorf("the manager has not taken on %s", obj.GetName())
			}
			return nil
		})
	}

	const here = ", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}\n"
	g := w.guard(1, "targets: {apiGroup: cluster.x-k8s.io, kind: Cluster, selector: {matchLabels: {tier: prod}}"+here+"approval: {}")
	w.guard(1, widgets+"usedBy: [{apiGroup: cluster.x-k8s.io, kind: Machine, names: object.spec.clusterName}]")
	w.holds(w.guard(1, "targets: {kind: Secret"+here+"whileUsed: Hold\n"+strings.Replace(byParts, "Part", "Widget", 1)), credentials, true)

	w.refusesDelete(cluster)
	w.refuses(w.Client.DeleteAllOf(t.Context(), cluster, client.InNamespace(w.Namespace)))
	w.refusesDelete(w.namespace())
	w.refusesDelete(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "clusters.cluster.x-k8s.io"}})
	w.refusesDelete(tenant)
	w.refusesDeleteWith(tenant, client.PropagationPolicy(metav1.DeletePropagationForeground))
	w.refuses(w.Merge(t.Context(), cluster, `{"metadata":{"labels":{"tier":null}}}`))
	w.refusesDelete(g)
	w.refuses(w.Merge(t.Context(), g, `{"spec":{"enforcement":"Warn"}}`))
	w.stays(everything...)

	// The namespace takes the credentials and the network at the same moment as the machines that need them.
	w.approve(cluster, "alice")
	w.Delete(w.namespace())
	w.terminating(credentials)
	for _, instance := range instances {
		w.terminating(instance)
		w.stays(network)
		w.unpin(instance)
	}
	w.Gone(machines...)
	w.terminating(network)
	w.Consistently(func() error { return errors.Join(w.Refresh(t.Context(), credentials), w.Refresh(t.Context(), cluster)) })
	w.unpin(network)
	w.Gone(cluster, credentials)
}
