package cleanup_test

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/cleanup"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// The chain goes by the live owner alone, so nothing that a copy brings or a replace wipes can sway it.
func TestNoActFreesAClusterThatWouldBeImportedAgain(t *testing.T) {
	t.Parallel()
	e := e2e.Private(t, harness.ClusterOptions{CRDs: cleanup.CRDs()})
	startDaemon(e)
	w := cleanup.New(e.Namespace, "prod", e.Release)
	e.Create(w.Owner, w.Rancher)

	e.Patch(w.Owner, cleanup.MarkImported)
	e2e.Must(t, e.Replace(t.Context(), w.Owner, func() {}))
	copied := harness.Backup(w.Rancher)
	copied.SetName(w.Rancher.GetName() + "-copy")
	e.Create(copied)
	e.Delete(copied)
	e.Held(copied, cleanup.Chain, "WouldReimport")

	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "clusters.management.cattle.io"}}
	e.Delete(crd)
	e.Held(w.Rancher, cleanup.Chain, "WouldReimport")

	e.Patch(w.Owner, cleanup.MarkImported)
	e.Gone(crd)
	e.Get(w.Owner)
}
