package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// holdfastRepository has the CRDs, and the programs that make tools installs.
const holdfastRepository = "../.."

func TestEndToEnd(t *testing.T) {
	if testing.Short() {
		t.Skip("starts an API server")
	}
	ctx, root := t.Context(), newRoot(t)
	c, serviceAccount := startCluster(t)
	stopped := make(chan error, 1)
	go func() {
		stopped <- run(ctx, serviceAccount, settings{root: root.Name(), namespace: "volumes", release: "stable", retention: time.Second})
	}()
	t.Cleanup(func() { check(t, <-stopped) })

	volume, pod := newVolume(), newPod("default", "web", "photos")
	unlabelled := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "other"}}
	check(t, errors.Join(c.Create(ctx, unlabelled), c.Create(ctx, volume), c.Create(ctx, pod)))
	status := func() chain.Status {
		status, err := chain.ReadStatus(volume, chainName)
		check(t, err)
		return status
	}

	await(t, c, volume, "to be ready", func() bool { return status().Phase == chain.PhaseReady })
	name := "web_" + string(volume.UID)
	expect(t, "published name", name, volume.Data[directoryKey])
	expect(t, "disk", []string{name}, onDisk(t, root))
	namespace, leaseName, _ := lease.SplitClaim(volume.Annotations[chain.OwnerAnnotation(chainName)])
	check(t, c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: leaseName}, &coordinationv1.Lease{}))

	plan := &v1alpha1.TeardownPlan{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "photos"},
		Spec:       v1alpha1.TeardownPlanSpec{Target: v1alpha1.PlanTarget{Kind: "ConfigMap", Name: "photos"}},
	}
	check(t, c.Create(ctx, plan))
	await(t, c, plan, "to be answered", func() bool { return plan.Status.AnsweredAt != nil })
	blockers := []hold.Ref{{APIVersion: "v1", Kind: "Pod", Namespace: "default", Name: "web"}}
	expect(t, "plan", []v1alpha1.StepPlan{
		{Name: "users", Blockers: blockers},
		{Name: "retention"},
		{Name: "directory", Deletes: []hold.Ref{{Kind: "Directory", Name: name}}},
	}, plan.Status.Steps)

	check(t, c.Delete(ctx, volume))
	await(t, c, volume, "to be held", func() bool { return status().Hold != nil && status().Hold.Code == codeInUse })
	expect(t, "blockers", blockers, status().Hold.Blockers)
	expect(t, "disk while the Pod exists", []string{name}, onDisk(t, root))

	check(t, c.Delete(ctx, pod))
	poll(t, "the ConfigMap to go", func() bool { return apierrors.IsNotFound(c.Get(ctx, client.ObjectKeyFromObject(volume), volume)) })
	expect(t, "disk at the end", nil, onDisk(t, root))
}

// startCluster returns an administrator's client, and the credentials of the service account in rbac.yaml.
func startCluster(t *testing.T) (client.Client, *rest.Config) {
	t.Helper()
	ctrl.SetLogger(klog.Background())
	env := &envtest.Environment{
		UseExistingCluster:       new(false),
		CRDInstallOptions:        envtest.CRDInstallOptions{Paths: []string{filepath.Join(holdfastRepository, "helm/holdfast/crds")}, MaxTime: time.Minute},
		ErrorIfCRDPathMissing:    true,
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
	}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: program(t, "etcd")}
	server := env.ControlPlane.GetAPIServer()
	server.Path = program(t, "kube-apiserver")
	// Without an address to advertise, it looks for the machine's default route.
	server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	config, err := env.Start()
	t.Cleanup(func() { check(t, env.Stop()) })
	check(t, err)

	kinds := runtime.NewScheme()
	check(t, errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)))
	c, err := client.New(config, client.Options{Scheme: kinds})
	check(t, err)
	apply(t, c, "rbac.yaml")

	user, err := env.AddUser(envtest.User{Name: "system:serviceaccount:volumes:volumes"}, nil)
	check(t, err)
	return c, user.Config()
}

func program(t *testing.T, name string) string {
	t.Helper()
	for _, dir := range []string{os.Getenv("KUBEBUILDER_ASSETS"), filepath.Join(holdfastRepository, ".tools/env/bin")} {
		if path, err := exec.LookPath(filepath.Join(dir, name)); dir != "" && err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v: run make tools, or set KUBEBUILDER_ASSETS", err)
	}
	return path
}

func apply(t *testing.T, c client.Client, manifest string) {
	t.Helper()
	file, err := os.Open(manifest)
	check(t, err)
	defer file.Close()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		obj := &unstructured.Unstructured{}
		err := decoder.Decode(obj)
		if errors.Is(err, io.EOF) {
			return
		}
		check(t, err)
		check(t, c.Create(t.Context(), obj))
	}
}

// await reads obj again and again, until done.
func await(t *testing.T, c client.Client, obj client.Object, what string, done func() bool) {
	t.Helper()
	poll(t, obj.GetName()+" "+what, func() bool {
		check(t, c.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
		return done()
	})
}

func poll(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}
