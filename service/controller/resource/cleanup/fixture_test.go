package cleanup_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/service/controller/resource/cleanup/reimport"
)

const (
	importLabel = "cluster-api.cattle.io/rancher-auto-import"
	ownerLabel  = "cluster-api.cattle.io/capi-cluster-owner"
)

// world starts as a Rancher Cluster whose owner is live and has no label.
type world struct {
	rancher, owner *unstructured.Unstructured
	namespace      *corev1.Namespace

	unconditional, ownerKindNotServed bool
	readError                         error
}

func newWorld() *world {
	w := &world{
		rancher:   &unstructured.Unstructured{Object: map[string]any{"apiVersion": "management.cattle.io/v3", "kind": "Cluster"}},
		owner:     &unstructured.Unstructured{Object: map[string]any{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster"}},
		namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}},
	}
	w.rancher.SetName("c-x7k2m")
	w.rancher.SetLabels(map[string]string{ownerLabel: "prod", ownerLabel + "-ns": "team"})
	w.owner.SetNamespace("team")
	w.owner.SetName("prod")
	w.owner.SetFinalizers([]string{"capicluster.turtles.cattle.io"})
	return w
}

func (w *world) start(t *testing.T) (*chaintest.Runner, client.Client) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	for _, obj := range []*unstructured.Unstructured{w.rancher, w.owner} {
		kind := obj.GroupVersionKind()
		scheme.AddKnownTypeWithName(kind, &unstructured.Unstructured{})
		scheme.AddKnownTypeWithName(kind.GroupVersion().WithKind("ClusterList"), &unstructured.UnstructuredList{})
	}
	step := reimport.New(w.unconditional)
	c := interceptor.NewClient(chaintest.NewClient(scheme, w.owner, w.namespace), interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if w.readError != nil {
				return w.readError
			}
			// The fake client cannot select by name. The dependent's keys still do.
			asked := (&client.ListOptions{}).ApplyOptions(options)
			asked.FieldSelector = nil
			return c.List(ctx, list, asked)
		},
	})
	var served []*chain.Dependent
	if !w.ownerKindNotServed {
		served = step.Dependents()
	}
	return chaintest.New(t, chaintest.Config{Chain: "cleanup", Step: step, Dependents: served, Client: c, Object: w.rancher}), c
}
