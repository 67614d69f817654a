package chain_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
)

// deleting returns a step that announces things on every pass, and holds until gone is set.
func (w *world) deleting(things int, gone *atomic.Bool) widget.Step {
	var refs []hold.Ref
	for i := range things {
		refs = append(refs, hold.Ref{Kind: "DNSRecord", Name: fmt.Sprintf("%0200d", i)})
	}
	return widget.Step{Called: "records", Delete: func(ctx context.Context, _ *object) error {
		if gone.Load() {
			return nil
		}
		err := chain.WillDelete(ctx, refs...)
		hold.Until(ctx, hold.Reason{Code: "RecordsRemain", RetryAfter: 50 * time.Millisecond})
		w.steps.add("records")
		return err
	}}
}

func TestTheAPIServerTakesTheReceiptOfAHugeTeardown(t *testing.T) {
	const things = 10000 // 2.3 MB in all
	w := newWorld(t)
	var gone atomic.Bool
	c := chainOf(w.deleting(things, &gone))
	c.Receipts = true
	w.start(c)
	obj := w.readyWidget("one")
	w.Delete(obj)
	w.Held(obj, name, "RecordsRemain")
	gone.Store(true)
	w.Gone(obj)

	inv := w.Inventory(obj, v1alpha1.InventoryDeleted)
	records := inv.Spec.Receipt.Steps[1]
	equal(t, "listed and omitted", things, len(records.Deleted)+records.Omitted)
	equal(t, "edited", false, checksum.HasEditedReceipt(inv))
	w.Delete(inv)
}

func TestALoneReceiptIsClosedAndPrunedWhenItsObjectVanishes(t *testing.T) {
	w := newPrivateWorld(t)
	c := chainOf(w.deleting(1, &atomic.Bool{}))
	c.Receipts = true
	operator := w.start(c, func(o *widget.Options) { o.Config.Resync = 100 * time.Millisecond })
	obj := w.readyWidget("one")
	w.Delete(obj)
	w.Held(obj, name, "RecordsRemain")
	w.Patch(obj, `{"metadata":{"finalizers":[]}}`)

	inv := w.Inventory(obj, v1alpha1.InventoryDeleted)
	records := inv.Spec.Receipt.Steps[1]
	equal(t, "unfinished, deleted and unconfirmed", []any{true, 0, 1}, []any{inv.Spec.Receipt.Unfinished, len(records.Deleted), len(records.Unconfirmed)})
	e2e.Must(t, operator.Stop())
	w.start(c, func(o *widget.Options) { o.Config.ReceiptRetention = 100 * time.Millisecond })
	w.Gone(inv)
}

func TestAnOldOrMissingCRDCostsOnlyTheReceipt(t *testing.T) {
	w := newPrivateWorld(t)
	var gone atomic.Bool
	var writes journal
	c := newDepot().chain()
	c.Resources = append(c.Resources, w.deleting(1, &gone))
	operator := w.start(c, intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.Contains(r.URL.Path, "/inventories") {
			writes.add(r.Method)
		}
		return next.RoundTrip(r)
	}))
	obj := w.crateWidget("one", "a")
	w.Create(obj)
	w.Ready(obj, name)

	e2e.Must(t, w.Client.Patch(t.Context(), crd("inventories.holdfast.dev"), removeField("receipt")))
	w.Eventually(func() error {
		probe := w.Inventory(obj, v1alpha1.InventoryActive)
		probe.Spec.Receipt = &v1alpha1.Receipt{RequestedAt: probe.Spec.Since, CurrentSince: metav1.NowMicro()}
		if err := w.Client.Update(t.Context(), probe, client.DryRunAll); err != nil || probe.Spec.Receipt != nil {
			return errors.Join(err, errors.New("the API server still knows the field"))
		}
		return nil
	})
	w.Delete(obj)
	w.Eventually(w.steps.reaches("records", 5))
	equal(t, "writes, of which one makes it Deleting", 1, writes.count(http.MethodPut))
	gone.Store(true)
	w.Gone(obj)
	equal(t, "lost", true, checksum.HasLostReceipt(w.Inventory(obj, v1alpha1.InventoryDeleted)))

	e2e.Must(t, operator.Stop())
	w.Delete(crd("inventories.holdfast.dev"))
	w.Gone(crd("inventories.holdfast.dev"))
	gone.Store(false)
	c = chainOf(w.deleting(1, &gone))
	c.Receipts = true
	w.start(c)
	obj = w.readyWidget("two")
	w.Delete(obj)
	w.Held(obj, name, "RecordsRemain")
	gone.Store(true)
	w.Gone(obj)
}

func removeField(field string) client.Patch {
	return client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/%s"}]`, field))
}
