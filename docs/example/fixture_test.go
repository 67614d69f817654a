package main

import (
	"io/fs"
	"os"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
)

func newVolume() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: "photos", UID: "uid",
		Labels: map[string]string{releaseLabel: "stable", teamLabel: "web"},
	}}
}

func newPod(namespace, name, configMap string) *corev1.Pod {
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Image: "app"}},
			Volumes: []corev1.Volume{
				{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
				{Name: "volume", VolumeSource: corev1.VolumeSource{ConfigMap: source}},
			},
		},
	}
}

// newRun runs one step on volume. recorded is what earlier passes stored.
func newRun(t *testing.T, step resource.Interface, volume *corev1.ConfigMap, recorded map[string]string, others ...client.Object) *chaintest.Runner {
	return chaintest.New(t, chaintest.Config{
		Chain:      chainName,
		Step:       step,
		Dependents: []*chain.Dependent{pods},
		Client:     chaintest.NewClient(scheme.Scheme, others...),
		Object:     volume,
		Record:     recorded,
	})
}

// newRoot returns a new folder that holds the given directories.
func newRoot(t *testing.T, directories ...string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, root.Close()) })
	for _, name := range directories {
		check(t, root.MkdirAll(name, 0o750))
	}
	return root
}

// onDisk lists the top two levels under root.
func onDisk(t *testing.T, root *os.Root) []string {
	t.Helper()
	first, err := fs.Glob(root.FS(), "*")
	check(t, err)
	second, err := fs.Glob(root.FS(), "*/*")
	check(t, err)
	return append(first, second...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
