// Package clean_test runs holdfast orphans clean against the real daemon and the simulators.
package clean_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: []string{tccp.CRDs(), bastion.CRDs()}, GarbageCollector: true}}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

type world struct{ *e2e.Env }

func newWorld(t *testing.T) world {
	t.Parallel()
	return world{shared.Env(t)}
}

// vanish removes a ready object's finalizer by hand, and waits until holdfast has noticed. The pause keeps the teardown from starting.
func (w world) vanish(obj client.Object) {
	w.T.Helper()
	w.Patch(obj, `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":"true","gardener.cloud/operation":"wait-for-state"}}}`)
	w.Delete(obj)
	w.Patch(obj, `{"metadata":{"finalizers":null}}`)
	w.Eventually(func() error {
		if state := w.stateOf(obj); state != v1alpha1.InventoryOrphaned {
			return fmt.Errorf("the Inventory is %q", state)
		}
		return nil
	})
}

// stateOf is "" if the object has no Inventory.
func (w world) stateOf(obj client.Object) v1alpha1.InventoryState {
	var all v1alpha1.InventoryList
	e2e.Must(w.T, w.Client.List(w.T.Context(), &all))
	if i := slices.IndexFunc(all.Items, func(inv v1alpha1.Inventory) bool { return inv.Spec.ObjectUID == obj.GetUID() }); i >= 0 {
		return all.Items[i].Spec.State
	}
	return ""
}

func (w world) cleanups(namespace string) []v1alpha1.OrphanCleanup {
	var all v1alpha1.OrphanCleanupList
	e2e.Must(w.T, w.Client.List(w.T.Context(), &all, client.InNamespace(namespace)))
	return all.Items
}

func (w world) holdfast(args ...string) string {
	w.T.Helper()
	output, err := w.Run(w.T.Context(), "holdfast", args...)
	e2e.Must(w.T, err)
	w.T.Logf("holdfast %s\n%s", strings.Join(args, " "), output.Stdout)
	return output.Stdout
}

// fails returns all that a command printed. It gets no input, which is no answer to a question.
func (w world) fails(args ...string) string {
	w.T.Helper()
	output, err := w.Run(w.T.Context(), "holdfast", args...)
	if err == nil {
		w.T.Fatalf("want holdfast %q to fail, got:\n%s", args, output.Stdout)
	}
	w.T.Logf("holdfast %s\n%s%s", strings.Join(args, " "), output.Stdout, output.Stderr)
	return output.Stdout + output.Stderr
}

func (w world) scan(more ...string) string {
	w.T.Helper()
	return w.holdfast(append([]string{"orphans", "--scan", "--release", w.Release}, more...)...)
}

// digest is that in the command which a scan suggests for a cluster.
func (w world) digest(scanned, cluster string) string {
	w.T.Helper()
	match := regexp.MustCompile(regexp.QuoteMeta(cluster) + `[\s\\]+--list (\w+)`).FindStringSubmatch(scanned)
	if match == nil {
		w.T.Fatalf("the scan suggests no cleanup of %s", cluster)
	}
	return match[1]
}

// says ignores how the text is wrapped.
func (w world) says(text string, parts ...string) {
	w.T.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			w.T.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// isForgotten requires that neither the records nor the stored scan list a vanished object's cluster.
func (w world) isForgotten(obj client.Object, cluster string) {
	w.T.Helper()
	if listed := w.holdfast("orphans", "-o", "json"); w.stateOf(obj) != "" || strings.Contains(listed, cluster) {
		w.T.Errorf("%s is still on record, with an Inventory that is %q", cluster, w.stateOf(obj))
	}
}
