package orphans_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

const noFinalizers = `{"metadata":{"finalizers":null}}`

// forceOut is what a person does to a deletion that is stuck, here because it is paused.
func (w world) forceOut(obj *unstructured.Unstructured) {
	w.T.Helper()
	w.Patch(obj, `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":"true"}}}`)
	w.Delete(obj)
	w.Patch(obj, noFinalizers)
}

// announced waits for the event of a vanished object.
func (w world) announced(obj *unstructured.Unstructured) *corev1.Event {
	w.T.Helper()
	event := w.Event(w.Inventory(obj, v1alpha1.InventoryOrphaned), "Orphaned")
	if event.Namespace != metav1.NamespaceDefault || event.Type != corev1.EventTypeWarning || !strings.Contains(event.Message, obj.GetNamespace()+"/"+obj.GetName()) {
		w.T.Errorf("want a warning in default that names the object, got %+v", event)
	}
	return &event
}

func (w world) counts(d *harness.Daemon, cause string, want int) {
	w.T.Helper()
	series := fmt.Sprintf("holdfast_orphans{cause=%q,chain=\"tccp\"} %d\n", cause, want)
	w.Eventually(func() error {
		if _, body, err := d.Get("/metrics"); !strings.Contains(body, series) {
			return errors.Join(err, errors.New("the metrics lack "+series))
		}
		return nil
	})
}

// The resync is a day away, so only a watch or a start can notice any of these.
func TestEveryWayToVanishIsListedAnnouncedAndCounted(t *testing.T) {
	w, aws := newWorld(t, harness.ClusterOptions{CRDs: []string{tccp.CRDs()}}), tccp.NewAWS(awssim.Config{})
	t.Cleanup(aws.Close)
	d := tccp.Deploy(w.Env, aws.URL("holdfast"), map[string]any{"resync": "24h"})
	clusters := map[string]*tccp.World{}
	for _, id := range []string{"byhand", "unserved", "moved", "offline", "detached", "withcrd"} {
		c := tccp.NewCluster(w.Namespace+"-"+id, w.Release)
		c.ID = id
		e2e.Must(t, w.EnsureNamespace(t.Context(), c.Namespace))
		clusters[id] = new(tccp.NewWorld(w.Env, aws, c))
		clusters[id].Apply()
	}
	for _, c := range clusters {
		w.Ready(c.Object, tccp.Chain)
	}
	w.orphans("", 0, "No orphan is on record", "holdfast orphans --scan")
	w.counts(d, "Vanished", 0)

	// Its namespace is terminating, and takes no event.
	byHand := clusters["byhand"]
	w.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: byHand.Tenant.Namespace}})
	w.forceOut(byHand.Object)
	event := w.announced(byHand.Object)

	// No deployment runs the release of these two.
	unserved, moved := clusters["unserved"].Object, clusters["moved"].Object
	for _, obj := range []*unstructured.Unstructured{unserved, moved} {
		w.Patch(obj, `{"metadata":{"labels":{%q:"retired"}}}`, lease.DefaultReleaseLabel)
		w.Eventually(func() error {
			if w.Get(obj); obj.GetAnnotations()[chain.OwnerAnnotation(tccp.Chain)] != "" {
				return errors.New("the deployment has not dropped its claim")
			}
			return nil
		})
	}
	w.forceOut(unserved)
	w.announced(unserved)
	e2e.Must(t, w.DeleteForMove(t.Context(), moved))
	w.Inventory(moved, v1alpha1.InventoryDetached)

	detached := clusters["detached"].Object
	w.Ask(detached, tccp.Chain, v1alpha1.ActionDetach)
	w.Delete(detached)
	w.Gone(detached)

	// The operator dies, as if before it had stored the first event.
	d.Kill()
	w.Delete(event)
	offline := clusters["offline"]
	w.forceOut(offline.Object)
	w.orphans("", 0, "Orphans on record: 3", "no operator has noted that yet", "Where: "+offline.Tenant.Account+"/eu-central-1/cluster-offline-tccp",
		"Left on purpose: 1", "Detached by a person: testing", "Left: Stack arn:aws:cloudformation:", "Owned elsewhere, and so not orphans: 1")
	e2e.Must(t, errors.Join(d.SkipLeaseWait(t.Context()), d.Start(t.Context())))
	w.announced(offline.Object)
	w.announced(byHand.Object)
	w.counts(d, "Vanished", 3)
	w.counts(d, "Detached", 1)

	// An object that comes back is the owner again.
	again := offline.Tenant.AWSCluster()
	w.Create(again)
	w.Inventory(again, v1alpha1.InventoryActive)
	w.lists("orphans Vanished byhand", "orphans Vanished unserved", "leftOnPurpose Detached detached", "elsewhere Elsewhere moved")
	w.counts(d, "Vanished", 2)

	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "awsclusters.infrastructure.giantswarm.io"}}
	w.Delete(crd)
	for _, obj := range []*unstructured.Unstructured{again, clusters["withcrd"].Object} {
		w.Held(obj, tccp.Chain, chain.CodeKindRemoved)
		w.Patch(obj, noFinalizers)
	}
	w.Gone(crd)
	w.announced(again)
	w.announced(clusters["withcrd"].Object)
	w.counts(d, "Vanished", 4)
	w.orphans("-n "+offline.Tenant.Namespace, 0, "Orphans on record: 1")
	if calls := aws.Log().Calls(sim.Destructive); len(calls) > 0 {
		t.Errorf("something was deleted: %v", calls)
	}
}
