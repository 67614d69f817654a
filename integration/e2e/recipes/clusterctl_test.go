package recipes_test

import (
	"slices"

	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

const clusterctlLabel = "clusterctl.cluster.x-k8s.io"

// clusterctlMove finds its objects as objectgraph.go in Cluster API does, so it needs the page's labels.
func (w *world) clusterctlMove(cluster *object) {
	w.T.Helper()
	var namespace, to string
	w.parse("clusterctl move", func(f *pflag.FlagSet) {
		f.StringVarP(&namespace, "namespace", "n", "", "")
		f.StringVar(&to, "to-kubeconfig", "", "")
	})
	var crds apiextensionsv1.CustomResourceDefinitionList
	e2e.Must(w.T, w.Client.List(w.T.Context(), &crds, client.HasLabels{clusterctlLabel}))
	resources := []string{"secrets", "configmaps"}
	for _, crd := range crds.Items {
		resources = append(resources, crd.Name)
	}

	m := harness.Move{From: w.Cluster, To: w.cluster(to).Cluster, Cluster: cluster}
	for _, resource := range resources {
		for _, obj := range w.list(resource, client.InNamespace(namespace)) {
			_, labelled := obj.GetLabels()[clusterctlLabel+"/move"]
			if labelled || slices.ContainsFunc(obj.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == cluster.GetUID() }) {
				m.Objects = append(m.Objects, obj)
			}
		}
	}
	e2e.Must(w.T, m.Run(w.T.Context()))
}

func move(w *world) {
	cluster := w.Tenant.CAPICluster()
	w.Create(cluster)
	for _, obj := range []*object{w.Object, w.ControlPlane} {
		w.Patch(obj, `{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":"Cluster","name":%q,"uid":%q}]}}`, cluster.GetAPIVersion(), cluster.GetName(), cluster.GetUID())
	}
	w.run("kubectl label crd")
	w.run("kubectl label secret")
	w.clusterctlMove(cluster)
	w.run("holdfast adopt", "delete Stack "+w.stack)

	w.Gone(w.Object)
	w.Inventory(w.Object, v1alpha1.InventoryDetached)
	moved := w.restored(w.Far)
	w.wantOwner(w.Far, moved)
	w.tearDown(w.Far, moved)
}
