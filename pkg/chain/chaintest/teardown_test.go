package chaintest_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// shelf is a step that deletes its things, and sees them gone in its next pass.
type shelf struct {
	name         string
	things, kept []string
	// stuck things outlast their delete, and blocked keeps the step from trying.
	stuck   []string
	blocked bool
	// onBehalfOf makes it leave the waiting to that step.
	onBehalfOf string
}

func (s *shelf) Name() string                           { return s.name }
func (*shelf) EnsureCreated(context.Context, any) error { return nil }

func (s *shelf) EnsureDeleted(ctx context.Context, _ any) error {
	chain.NoteKept(ctx, hold.CloudResources("Thing", s.kept)...)
	refs := hold.CloudResources("Thing", s.things)
	if !s.blocked {
		if err := chain.WillDeleteFor(ctx, s.onBehalfOf, refs...); err != nil {
			return err
		}
		s.things = s.stuck
	}
	if s.blocked || len(refs) > 0 && s.onBehalfOf == "" {
		hold.Until(ctx, hold.Reason{Code: "ThingsRemain", Blockers: refs})
	}
	return nil
}

// teardown is one object whose chain deletes from the shelves, in their order.
type teardown struct {
	*chaintest.Runner
	t      *testing.T
	client client.Client
	config chaintest.Config
	// writes counts those of Inventories. Each goes through around, if that is set.
	writes int
	around func(inv *v1alpha1.Inventory, write func() error) error
}

// eachKindOfChain runs a test with the receipt in the object's Inventory, and with one that stands alone.
func eachKindOfChain(t *testing.T, test func(t *testing.T, start func(...*shelf) *teardown)) {
	for name, config := range map[string]chaintest.Config{"with an Identity": owning, "with only Receipts": {Receipts: true}} {
		t.Run(name, func(t *testing.T) {
			test(t, func(shelves ...*shelf) *teardown { return newTeardown(t, config, shelves...) })
		})
	}
}

var owning = chaintest.Config{
	Identity: func(identifiers map[string]string) string { return identifiers["depot"] },
	Setup: []resource.Interface{step(func(ctx context.Context) error {
		_, err := chain.Own(ctx, chain.Asset{Identifiers: map[string]string{"depot": "d"}, Exists: true, Mark: chain.OwnerMark(ctx)})
		return err
	})},
}

func newTeardown(t *testing.T, config chaintest.Config, shelves ...*shelf) *teardown {
	d := &teardown{t: t, client: newClient(t), config: config}
	through := func(obj client.Object, write func() error) error {
		inv, isInventory := obj.(*v1alpha1.Inventory)
		if isInventory {
			d.writes++
		}
		if isInventory && d.around != nil {
			return d.around(inv, write)
		}
		return write()
	}
	d.config.Client = interceptor.NewClient(d.client.(client.WithWatch), interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
			return through(obj, func() error { return c.Create(ctx, obj) })
		},
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.UpdateOption) error {
			return through(obj, func() error { return c.Update(ctx, obj) })
		},
	})
	for _, s := range slices.Backward(shelves) {
		d.config.Steps = append(d.config.Steps, s)
	}
	d.create()
	return d
}

// create makes the object, lets it build, and asks for its deletion.
func (d *teardown) create() {
	d.t.Helper()
	d.config.Object = &corev1.ConfigMap{ObjectMeta: named("a")}
	d.Runner = chaintest.New(d.t, d.config)
	equal(d.t, "the creation's code", "", d.Create().Code)
	d.must(d.client.Delete(d.t.Context(), d.config.Object))
	d.must(d.client.Get(d.t.Context(), client.ObjectKeyFromObject(d.config.Object), d.config.Object))
	d.Clock.SetTime(d.config.Object.GetDeletionTimestamp().Time)
	d.writes = 0
}

func (d *teardown) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *teardown) finish() *v1alpha1.Inventory {
	d.t.Helper()
	for range 20 {
		if d.Delete().Code == "" {
			return d.inventory()
		}
	}
	d.t.Fatal("the teardown does not end")
	return nil
}

// inventory is nil if the object has none.
func (d *teardown) inventory() *v1alpha1.Inventory {
	d.t.Helper()
	var all v1alpha1.InventoryList
	d.must(d.client.List(d.t.Context(), &all))
	own := slices.DeleteFunc(all.Items, func(inv v1alpha1.Inventory) bool { return inv.Spec.ObjectUID != d.config.Object.GetUID() })
	if len(own) == 0 {
		return nil
	}
	equal(d.t, "the number of Inventories", 1, len(own))
	return &own[0]
}

func (d *teardown) edit(change func(client.Object)) {
	d.t.Helper()
	obj := d.config.Object
	d.must(d.client.Get(d.t.Context(), client.ObjectKeyFromObject(obj), obj))
	change(obj)
	d.must(d.client.Update(d.t.Context(), obj))
}

func lines(inv *v1alpha1.Inventory) (lines []string) {
	for _, s := range inv.Spec.Receipt.Steps {
		for i, list := range [][]hold.Ref{s.Deleted, s.Unconfirmed, s.Kept} {
			for _, ref := range list {
				lines = append(lines, fmt.Sprint(s.Name, " ", []string{"deleted", "unconfirmed", "kept"}[i], " ", ref.Name))
			}
		}
	}
	return lines
}
