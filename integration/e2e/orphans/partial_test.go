package orphans_test

import (
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func TestWithoutAnOperatorTheAnswerSaysWhatItLacks(t *testing.T) {
	w := newWorld(t, harness.ClusterOptions{WithoutOwnCRDs: true})
	incomplete := func(args string, phrases ...string) {
		t.Helper()
		if strings.Contains(w.orphans(args, 1, phrases...), "No orphan") {
			t.Error("it says that there is no orphan")
		}
	}
	incomplete("", "there may be orphans that are not listed", "the Inventory CRD is not installed", "the TeardownRecord CRD is not installed")
	incomplete("--scan", "no running deployment has the chain tccp or bastion")

	// Version 0.1.0 has records without an action, and a Lease that says nothing of ownership.
	e2e.Must(t, w.InstallCRDs(harness.Path("helm", "holdfast", "crds", "holdfast.dev_teardownrecords.yaml")))
	held := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "lease", Labels: map[string]string{lease.Label: "1.0.0"}, Annotations: map[string]string{"holdfast.dev/chains": "tccp"}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("pod"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())},
	}
	w.Create(held, &v1alpha1.TeardownRecord{ObjectMeta: metav1.ObjectMeta{Name: "tccp-old"}, Spec: v1alpha1.TeardownRecordSpec{
		Object: hold.Ref{APIVersion: "infrastructure.giantswarm.io/v1alpha3", Kind: "AWSCluster", Namespace: "org", Name: "old01"}, ObjectUID: "gone",
		Chain: "tccp", Step: "volumes", Reason: "audit\x1b[2J", Requester: "ann", RequestedAt: metav1.Now(),
		Identifiers: map[string]string{"account": "111111111111", "region": "eu-west-1", "cluster": "old01"},
		Left:        []v1alpha1.LeftBehind{{Step: "volumes", Resources: []hold.Ref{{Kind: "Volume", Name: "vol-1"}}}},
	}})
	incomplete("--scan", "AWSCluster org/old01: step volumes abandoned", "Where: 111111111111/eu-west-1/cluster-old01-tccp", "Why: audit\ufffd[2J (ann)", "Left: Volume vol-1",
		"version 0.1.0, which cannot scan", "the OrphanScan CRD is not installed")

	e2e.Must(t, w.InstallCRDs(harness.Path("helm", "holdfast", "crds")))
	w.Patch(held, `{"metadata":{"annotations":{"holdfast.dev/checks-ownership":"pod"}}}`)
	incomplete("--scan --release 2.0.0", "no running deployment of release 2.0.0")
	incomplete("--scan --timeout 1s", "There is no new scan from release 1.0.0", "it has not begun within 1s")
	w.orphans("--secret keys", 1, "only with --scan")
	w.orphans("--scan --secret keys", 1, "NAMESPACE/NAME")

	w.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "nobody"}})
	kubeconfig, _, err := w.KubeconfigFor(t.Context(), w.Namespace, "nobody")
	e2e.Must(t, err)
	incomplete("--scan -o yaml --kubeconfig "+kubeconfig, "complete: false", `cannot list resource "inventories"`, `cannot list resource "teardownrecords"`,
		`cannot list resource "orphanscans"`, `cannot list resource "leases"`)

	// A finalizer of any kind that was given up on.
	stuck := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "stuck", Finalizers: []string{"example.com/backup"}}}
	w.Create(stuck)
	w.Delete(stuck)
	_, err = w.Run(t.Context(), "holdfast", "abandon", "configmap/stuck", "-n", w.Namespace, "--finalizer", "example.com/backup", "--reason", "uninstalled", "--yes")
	e2e.Must(t, err)
	w.orphans("", 0, "Orphans on record: 2", "finalizer example.com/backup abandoned", "only that controller knows")
}
