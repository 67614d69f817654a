package cli_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// child is what the garbage collector would delete with the object.
func (w world) child(obj *object) *corev1.ConfigMap {
	w.T.Helper()
	if !w.HasGarbageCollector() {
		w.T.Skip("needs kube-controller-manager")
	}
	child := w.configMap("child", *metav1.NewControllerRef(obj, obj.GroupVersionKind()))
	w.Create(child)
	return child
}

func (w world) wantDetached(c *crate, obj *object, child *corev1.ConfigMap) {
	w.T.Helper()
	w.Gone(obj)
	w.wantOwner(c, "w")
	w.Inventory(obj, v1alpha1.InventoryDetached)
	kept := w.configMap(child.Name)
	w.Get(kept)
	equal(w.T, "the child's owners", 0, len(kept.OwnerReferences))
}

func TestDetachDeletesTheObjectAndNothingElse(t *testing.T) {
	w := newWorld(t)
	c, obj := w.withCrate()
	child := w.child(obj)
	w.decide("detach", "w").fails("nothing was changed").fitsOneScreen().shows("leave " + c.ref.String())
	w.decide("detach", "w", "--yes", w.user(onWidgets("get", "patch"))).fails("could not be deleted, so nothing was changed", "forbidden")
	equal(t, "has a request", false, w.hasRequest(obj, "detach"))

	w.wantRecord(w.decide("detach", "w", "--yes").says("is detached and deleted").omits("other controllers"), v1alpha1.ActionDetach)
	w.wantDetached(c, obj, child)
}

func TestDetachStopsATeardown(t *testing.T) {
	w := newWorld(t)
	c, obj := w.withCrate()
	child := w.child(obj)
	c.stuck.Store(true)
	w.Delete(obj)
	w.Held(obj, chainName, "CrateStuck")

	w.wantRecord(w.decide("detach", "w", "--yes").says("already terminating", "leave "+c.ref.String()), v1alpha1.ActionDetach)
	w.wantDetached(c, obj, child)
}

func TestDetachLeavesItsRequestOnAPausedTeardown(t *testing.T) {
	w := newWorld(t)
	c, obj := w.withCrate()
	child := w.child(obj)
	w.annotate(obj, chain.PauseAnnotations()[0], "true")
	w.decide("detach", "w", "--yes").fails("nothing was changed", "is paused")

	w.Delete(obj)
	w.interruptOnceAsked(obj, "detach", func() bool { return true }).fails("the request stays on the object", "kubectl annotate widget/w")
	w.holdfast("explain", "widget/w").says("A request to detach it waits for the operator")
	w.annotate(obj, chain.PauseAnnotations()[0], "false")
	w.wantDetached(c, obj, child)
}

func TestDetachShowsWhatStaysInATerminatingNamespace(t *testing.T) {
	w := newWorld(t)
	c, obj := w.withCrate()
	w.child(obj)
	c.stuck.Store(true)
	w.Patch(obj, `{"metadata":{"finalizers":[%q,%q]}}`, chain.DefaultFinalizer(chainName), foreign)
	w.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}})
	w.Held(obj, chainName, "CrateStuck")

	r := w.decide("detach", "w", "--yes").says("leave Crate "+c.ref.Name, "other controllers: "+foreign)
	w.wantRecord(r, v1alpha1.ActionDetach)
	w.wantOwner(c, "w")
}

func TestDetachDeletesNothingWithoutTheOperatorsAnswer(t *testing.T) {
	tests := map[string]struct {
		arrange     func(world, *object)
		want        string
		keepRequest bool
	}{
		"a silent operator": {want: "the request was taken back", arrange: func(w world, _ *object) { w.lease(w.Release, chainName, "") }},
		"an older operator": {want: "runs an older version", arrange: func(w world, _ *object) { w.olderLease(w.Release, chainName) }},
		"no operator": {want: "Nobody runs release", arrange: func(w world, obj *object) {
			w.annotate(obj, chain.OwnerAnnotation(chainName), "holdfast/stopped")
		}},
		"a status that came from a backup": {want: "the request was taken back", arrange: func(w world, obj *object) {
			w.lease(w.Release, chainName, "")
			w.removeFinalizers(obj)
			w.setStatus(obj, chainName, chain.Status{Phase: chain.PhaseReconciling, Hold: &chain.Hold{Step: chain.RunnerStep, Code: chain.CodeDetached}})
		}},
		"an operator that accepts and then stops": {want: "has accepted the request", keepRequest: true, arrange: func(w world, obj *object) {
			w.lease(w.Release, chainName, "")
			w.acceptedRequest(obj, "detach")
		}},
	}
	t.Parallel()
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			obj := widget.New(w.Namespace, "w", w.Release)
			obj.SetFinalizers([]string{chain.DefaultFinalizer(chainName)})
			w.Create(obj)
			tc.arrange(w, obj)

			w.decide("detach", "w", "--yes", "--timeout", "300ms").fails(tc.want)
			equal(t, "has a request", tc.keepRequest, w.hasRequest(obj, "detach"))
			equal(t, "deletion timestamp", nil, obj.GetDeletionTimestamp())
		})
	}
}

func (w world) acceptedRequest(obj *object, verb string) {
	w.annotate(obj, "holdfast.dev/"+chainName+"."+verb, `{"uid":"`+string(obj.GetUID())+`","reason":"r","time":"2026-01-01T00:00:00Z","accepted":true}`)
}
