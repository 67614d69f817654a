package chain_test

import (
	"cmp"
	"context"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// depot is an outside system in which each widget builds the crate that its spec names.
type depot struct {
	mu     sync.Mutex
	crates map[string]v1alpha1.OwnerMark
}

func newDepot() *depot { return &depot{crates: map[string]v1alpha1.OwnerMark{}} }

func (d *depot) put(crate string, mark v1alpha1.OwnerMark) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.crates[crate] = mark
}

func (d *depot) all() map[string]v1alpha1.OwnerMark {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.crates)
}

func crateOf(ctx context.Context, obj *object) string {
	wanted, _, _ := unstructured.NestedString(obj.Object, "spec", "crate")
	return cmp.Or(chain.Recorded(ctx, "crate"), wanted)
}

func (d *depot) own(ctx context.Context, obj *object) error {
	crate := crateOf(ctx, obj)
	mark, exists := d.all()[crate]
	needsMark, err := chain.Own(ctx, chain.Asset{Identifiers: map[string]string{"crate": crate}, Ref: hold.Ref{Kind: "Crate", Name: crate}, Exists: exists, Mark: mark})
	if needsMark && err == nil {
		d.put(crate, chain.OwnerMark(ctx))
	}
	return err
}

func (d *depot) chain() chain.Chain {
	c := chainOf(widget.Step{
		Called: "crate",
		Create: func(ctx context.Context, obj *object) error {
			err := chain.Record(ctx, map[string]string{"crate": crateOf(ctx, obj)})
			if _, exists := d.all()[crateOf(ctx, obj)]; err == nil && !exists {
				d.put(crateOf(ctx, obj), chain.OwnerMark(ctx))
			}
			return err
		},
		Delete: func(ctx context.Context, obj *object) error {
			d.mu.Lock()
			defer d.mu.Unlock()
			delete(d.crates, crateOf(ctx, obj))
			return nil
		},
	})
	c.Setup = append(c.Setup, widget.Step{Called: "owner", Create: d.own, Delete: d.own})
	c.Identity = func(identifiers map[string]string) string { return identifiers["crate"] }
	return c
}

// crateWidget asks for a crate. Inventories are cluster-scoped, so its name has the test's namespace in it.
func (w *world) crateWidget(widgetName, crate string) *object {
	obj := widget.New(w.Namespace, widgetName, w.Release)
	obj.Object["spec"] = map[string]any{"crate": w.crate(crate)}
	return obj
}

func (w *world) crate(crate string) string { return w.Namespace + "/" + crate }

// built starts an operator, and has the widget "one" build the crate "a".
func (w *world) built(adjust ...func(*widget.Options)) (*depot, *object, *widget.Operator) {
	w.T.Helper()
	d, obj := newDepot(), w.crateWidget("one", "a")
	operator := w.start(d.chain(), adjust...)
	w.Create(obj)
	w.Ready(obj, name)
	return d, obj, operator
}

// copyOf restores the object under another name.
func (w *world) copyOf(obj *object, widgetName string) *object {
	restored := harness.Backup(obj)
	restored.SetName(widgetName)
	return restored
}

// wantCrates compares the depot with a map from crates to the names of the widgets that they are marked for.
func (w *world) wantCrates(d *depot, owners map[string]string) {
	w.T.Helper()
	want := map[string]v1alpha1.OwnerMark{}
	for crate, owner := range owners {
		want[w.crate(crate)] = w.markOf(owner)
	}
	equal(w.T, "crates", want, d.all())
}

func (w *world) markOf(widgetName string) v1alpha1.OwnerMark {
	w.T.Helper()
	home, err := w.ManagementClusterID(w.T.Context())
	e2e.Must(w.T, err)
	return v1alpha1.OwnerMark{ManagementCluster: home, Object: w.Namespace + "/" + widgetName}
}

func (w *world) wantActions(obj *object, actions ...v1alpha1.RecordAction) {
	w.T.Helper()
	equal(w.T, "records of "+obj.GetName(), actions, w.Actions(obj))
}
