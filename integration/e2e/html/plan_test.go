package html_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/browser"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// shop fills the namespace, and waits for Kubernetes' controllers to add their part.
func (w world) shop() {
	w.T.Helper()
	manifests, err := os.ReadFile("testdata/shop.yaml")
	e2e.Must(w.T, err)
	w.apply(string(manifests))
	w.secret("orders-db-login")
	w.Eventually(func() error {
		var pods corev1.PodList
		if err := w.Client.List(w.T.Context(), &pods, client.InNamespace(w.Namespace)); err != nil || len(pods.Items) == 4 {
			return err
		}
		return fmt.Errorf("there are %d pods", len(pods.Items))
	})
	w.volume("pv-orders", "data-orders-db-0", "Delete", "vol-0a1b2c3d4e5f60718")
	w.volume("pv-invoices", "invoices", "Retain", "vol-09f8e7d6c5b4a3921")
}

func (w world) volume(name, claimName, policy, handle string) {
	w.T.Helper()
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: claimName}}
	w.Get(claim)
	w.Create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes,
		PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimPolicy(policy),
		PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks.example.com", VolumeHandle: handle}},
		ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
	}})
}

// context returns the flags for a copy of the cluster's context under another name.
func (w world) context(name string) []string {
	w.T.Helper()
	config, err := clientcmd.LoadFromFile(w.Kubeconfig)
	e2e.Must(w.T, err)
	config.Contexts[name] = config.Contexts[config.CurrentContext]
	path := filepath.Join(w.T.TempDir(), "kubeconfig")
	e2e.Must(w.T, clientcmd.WriteToFile(*config, path))
	return []string{"--kubeconfig", path, "--context", name}
}

func TestPlanOpensOnTheDataAtRisk(t *testing.T) {
	// Its names are fixed for the picture, so it has a cluster of its own.
	w := world{e2e.Private(t, harness.ClusterOptions{GarbageCollector: true, Controllers: []string{"deployment", "replicaset", "statefulset"}})}
	e2e.Program(t, "kube-controller-manager")
	w.Namespace = "shop"
	e2e.Must(t, w.EnsureNamespace(t.Context(), w.Namespace))
	w.shop()
	page, err := w.html(append(w.context("production"), "plan", "namespace/shop", "--fail-on", "data-loss")...)
	if exit := harness.ExitCode(err); exit != 2 {
		t.Fatalf("exit code %d, want 2: %v", exit, err)
	}
	tab := browser.Open(t, page)

	tab.Shows("header", "plan Namespace shop", "context production")
	tab.Shows("#verdict.danger h1", "Namespace shop destroys data")
	tab.Shows("#section-0.danger", "Data at risk 1", "PersistentVolume pv-orders 200Gi, vol-0a1b2c3d4e5f60718")
	tab.InView("#verdict")
	tab.InView("#section-0")
	tab.Shows(".findings.unknown", "Secret shop/orders-db-login", foreign)
	tab.Shows(".findings.fine", "pv-invoices", "Retain")
	tab.Shows(selected, "PersistentVolume pv-orders data is destroyed")
	tab.Shows("#details", "Namespace shop PersistentVolumeClaim data-orders-db-0")
	if *update {
		takePicture(t, tab)
	}

	tab.Click(".twist", "PersistentVolumeClaim data-orders-db-0")
	tab.Omits("#tree", "pv-orders")
	tab.Click("#section-0 .locate", "")
	tab.Shows(selected, "pv-orders")

	tab.Press("/", "pod/storefront", kb.Enter, kb.ArrowDown)
	tab.Shows("#matches", "2 of 3")
	tab.Shows("#details h3", "Pod storefront-")
	tab.Press(kb.Escape, kb.Home, kb.ArrowLeft)
	tab.Shows(selected, "Namespace shop", "flagged inside")

	tab.Click("#filter", "")
	tab.Shows("#tree", "pv-orders", "orders-db-login")
	tab.Omits("#tree", "storefront", "invoices")
	readable(tab)

	tab.Reload(false)
	tab.Shows("main", "destroys data", "pv-orders", "pv-invoices")
}

func TestPlanGoesThroughAChainToTheCloud(t *testing.T) {
	w := newWorld(t)
	aws := tccp.NewAWS(awssim.Config{})
	t.Cleanup(aws.Close)
	w.Daemon(harness.DaemonOptions{Chains: []string{tccp.Chain}, Settings: tccp.Settings(aws.URL(w.Release))})
	c := tccp.Cluster{ID: "a1b2c", Namespace: w.Namespace, Release: w.Release, Account: "111122223333"}
	cluster := c.AWSCluster()
	w.Create(c.Secret(), c.ControlPlane("a"), cluster)
	w.Ready(cluster, tccp.Chain)
	_, err := c.In(aws).AddLeftovers()
	e2e.Must(t, err)
	tab := w.open("plan", "awscluster/a1b2c")

	tab.Shows("#section-0.danger", "Volume vol-")
	tab.Shows(".findings.warning", "waits for AWSControlPlane")
	tab.Press("/", "volume/vol-")
	tab.Shows(selected, "deletes Volume vol-", "data is destroyed")
	tab.Shows("#details ol", "AWSCluster "+w.Namespace+"/a1b2c step", "volumes")
	tab.Press(kb.Escape, "/", "stack/", " ", c.StackName())
	tab.Shows(selected, "deletes Stack", c.StackName())
	readable(tab)
}

func TestPlanKeepsAHostileNameAsText(t *testing.T) {
	w := newWorld(t)
	// A Role's name may have anything but a slash or a percent sign.
	const name = `"><img src=x onerror=console.log(1)><!--<script>`
	owner := w.configMap("owner")
	w.Create(owner)
	w.Create(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{
		Namespace: w.Namespace, Name: name + "\u202e\x1b", Finalizers: []string{foreign},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}},
	}})
	tab := w.open("plan", "configmap/owner")

	for _, place := range []string{"#section-0 h3", selected, "#details h3"} {
		tab.Shows(place, name+"\ufffd\ufffd")
	}
	if images := tab.Count("img"); images > 0 {
		t.Errorf("the name has made %d images", images)
	}

	tab = w.open("plan", "configmap/owner", "--cascade", "orphan")
	tab.Shows("#verdict.fine", "1 object to delete")
	tab.Shows("#tree", "Not deleted Role", "stays")

	tab = w.open("plan", "configmap", "-l", "matches=nothing")
	tab.Shows("h1", "Nothing would be deleted")
}
