package chaintest_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/chain/chaintest"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
)

func TestAReceiptIsRightWhicheverWriteFails(t *testing.T) {
	eachKindOfChain(t, func(t *testing.T, start func(...*shelf) *teardown) {
		for nth, failed := 1, true; failed; nth++ {
			for _, isApplied := range []bool{false, true} {
				disks, stack := &shelf{name: "disks", things: []string{"d1", "d2"}, kept: []string{"d3"}}, &shelf{name: "stack", things: []string{"s"}}
				d := start(disks, stack)
				failed = false
				d.around = func(_ *v1alpha1.Inventory, write func() error) error {
					if d.writes != nth {
						return write()
					}
					if failed = true; isApplied {
						d.must(write())
					}
					return errors.New("the connection broke")
				}
				inv := d.finish()
				equal(t, fmt.Sprint("after write ", nth), []string{"disks deleted d1", "disks deleted d2", "disks kept d3", "stack deleted s"}, lines(inv))
				equal(t, "state and checksums", []any{v1alpha1.InventoryDeleted, true, false}, []any{inv.Spec.State, checksum.IsIntact(inv), checksum.HasEditedReceipt(inv)})
			}
		}
	})
}

func TestATeardownWritesOnceForEachBatchAndNotWhileItPolls(t *testing.T) {
	eachKindOfChain(t, func(t *testing.T, start func(...*shelf) *teardown) {
		nodes, disks := &shelf{name: "nodes", blocked: true}, &shelf{name: "disks", things: []string{"d1", "d2"}, stuck: []string{"d2"}, kept: []string{"d3"}}
		d := start(nodes, disks)
		poll := func() {
			for range 3 {
				d.Delete()
				d.Clock.Step(time.Hour)
			}
		}
		poll()
		opening := len(d.config.Setup) // an Inventory has become Deleting
		equal(t, "writes during a wait", opening, d.writes)
		nodes.blocked = false
		poll()
		equal(t, "writes after a batch", opening+1, d.writes)
		equal(t, "meanwhile", []string{"disks unconfirmed d1", "disks unconfirmed d2", "disks kept d3"}, lines(d.inventory()))
		disks.stuck = nil
		d.finish()
		equal(t, "writes in all", opening+2, d.writes)
	})
}

func TestEachStepGetsTheTimeThatTheTeardownSpentThere(t *testing.T) {
	eachKindOfChain(t, func(t *testing.T, start func(...*shelf) *teardown) {
		nodes, pools, stack := &shelf{name: "nodes", blocked: true}, &shelf{name: "pools", blocked: true}, &shelf{name: "stack", things: []string{"s"}, stuck: []string{"s"}}
		d := start(nodes, pools, stack)
		requested := d.Clock.Now()
		after := func(minutes time.Duration, change func()) {
			now := d.Clock.Now().Add(minutes * time.Minute)
			change()
			d.Runner = chaintest.New(t, d.config) // a restart
			d.Clock.SetTime(now)
			d.Delete()
		}
		after(1, func() {})
		after(2, func() { nodes.blocked = false })
		after(4, func() { pools.blocked = false })
		after(8, func() { nodes.blocked = true }) // an earlier step holds again
		after(16, func() { nodes.blocked = false })
		after(32, func() { stack.things = nil })

		inv, took := d.inventory(), map[string]float64{}
		for _, s := range inv.Spec.Receipt.Steps {
			if s.Took.Duration > 0 {
				took[s.Name] = s.Took.Minutes()
			}
		}
		equal(t, "minutes", map[string]float64{"runner": 1, "nodes": 2 + 16, "pools": 4, "stack": 8 + 32}, took)
		equal(t, "start and end", []time.Time{requested, requested.Add(63 * time.Minute)}, []time.Time{inv.Spec.Receipt.RequestedAt.Time, inv.Spec.Since.Time})
	})
}

func TestWhatWasNotSeenGoneIsNotDeleted(t *testing.T) {
	eachKindOfChain(t, func(t *testing.T, start func(...*shelf) *teardown) {
		disks := &shelf{name: "disks", things: []string{"d1"}, stuck: []string{"d1"}}
		d := start(&shelf{name: "early", things: []string{"lb"}, onBehalfOf: "balancers"}, disks, &shelf{name: "balancers", blocked: true}, &shelf{name: "keys", things: []string{"k"}, stuck: []string{"k"}})
		d.Delete()
		d.Abandon("disks", "balancers")
		d.Delete()
		keys := d.config.Steps[0].(*shelf)
		keys.things, keys.kept = nil, []string{"k"}

		inv := d.finish()
		equal(t, "things", []string{"disks unconfirmed d1", "balancers unconfirmed lb", "keys kept k"}, lines(inv))
		equal(t, "abandoned", []string{"balancers", "disks"}, inv.Spec.AbandonedSteps)
		equal(t, "decisions", []v1alpha1.Decision{
			{Action: v1alpha1.ActionAbandon, Step: "disks", Reason: "testing"}, {Action: v1alpha1.ActionAbandon, Step: "balancers", Reason: "testing"},
		}, inv.Spec.Receipt.Decisions)
	})
}

func TestARepeatedPassChangesAClosedReceiptOnlyIfItFindsMore(t *testing.T) {
	eachKindOfChain(t, func(t *testing.T, start func(...*shelf) *teardown) {
		for _, late := range [][]string{nil, {"d2"}} {
			disks := &shelf{name: "disks", things: []string{"d1"}}
			d := start(disks)
			d.Delete()
			// Somebody changes the object just before the finalizer would go.
			d.around = func(_ *v1alpha1.Inventory, write func() error) error {
				d.around = nil
				d.edit(func(obj client.Object) { obj.SetLabels(nil) })
				return write()
			}
			equal(t, "the interrupted pass", chain.CodeError, d.Delete().Code)
			closed := d.inventory()
			equal(t, "state", v1alpha1.InventoryDeleted, closed.Spec.State)

			d.Clock.Step(time.Hour)
			if disks.things = late; late == nil {
				equal(t, "the Inventory", closed, d.finish())
				continue
			}
			d.Delete()
			equal(t, "state", v1alpha1.InventoryDeleting, d.inventory().Spec.State)
			equal(t, "things", []string{"disks deleted d1", "disks deleted d2"}, lines(d.finish()))
			equal(t, "the end", d.Clock.Now(), d.inventory().Spec.Since.Time)
		}
	})
}

func TestASuccessorLeavesTheReceiptAlone(t *testing.T) {
	eachKindOfChain(t, func(t *testing.T, start func(...*shelf) *teardown) {
		disks := &shelf{name: "disks", things: []string{"d1"}}
		d := start(disks)
		first, predecessor := d.finish(), d.config.Object
		disks.things = []string{"d2"}
		d.create()
		equal(t, "the second", []string{"disks deleted d2"}, lines(d.finish()))
		d.config.Object = predecessor
		equal(t, "the first", first.Spec, d.inventory().Spec)
		equal(t, "edited", false, checksum.HasEditedReceipt(d.inventory()))
	})
}

func TestASuccessorKeepsTheAccountOfATeardownThatWasCutShort(t *testing.T) {
	d := newTeardown(t, owning, &shelf{name: "disks", things: []string{"d1"}}, &shelf{name: "stack", blocked: true})
	d.Delete()
	d.Delete()
	d.edit(func(obj client.Object) { obj.SetFinalizers(nil) })
	predecessor := d.config.Object
	d.create()
	equal(t, "the successor's receipt", nil, d.inventory().Spec.Receipt)
	d.config.Object = predecessor
	equal(t, "things", []string{"disks deleted d1"}, lines(d.inventory()))
	equal(t, "unfinished", true, d.inventory().Spec.Receipt.Unfinished)
}

func TestAReceiptSaysWhatItHadNoRoomFor(t *testing.T) {
	const total = 20000
	disks := &shelf{name: "disks"}
	for i := range total {
		disks.things = append(disks.things, fmt.Sprintf("vol-%060d", i))
	}
	disks.stuck = disks.things
	d := newTeardown(t, owning, disks, &shelf{name: "stack", things: []string{"s"}})
	d.Delete()
	writes := d.writes
	d.Delete()
	equal(t, "writes after another pass", writes, d.writes)
	disks.things, disks.stuck = nil, nil

	inv := d.finish()
	encoded, err := json.Marshal(inv)
	d.must(err)
	steps := inv.Spec.Receipt.Steps
	listed, stack := steps[len(steps)-2], steps[len(steps)-1]
	if len(encoded) > 600<<10 || len(listed.Deleted) < 5000 {
		t.Errorf("%d bytes list %d things", len(encoded), len(listed.Deleted))
	}
	equal(t, "listed and omitted", total, len(listed.Deleted)+listed.Omitted)
	equal(t, "the later step's things", hold.CloudResources("Thing", []string{"s"}), stack.Deleted)
}

func TestARefusedBatchIsNeitherSentNorListed(t *testing.T) {
	reason := hold.Reason{Code: "NotReviewed"}
	for how, refuse := range map[string]func(context.Context) error{
		"by an error": func(context.Context) error { return &hold.Error{Reason: reason} },
		"by a hold":   func(ctx context.Context) error { hold.Until(ctx, reason); return nil },
	} {
		t.Run(how, func(t *testing.T) {
			disks := &shelf{name: "disks", things: []string{"d1"}}
			d := newTeardown(t, chaintest.Config{Receipts: true, MayDelete: func(ctx context.Context, _ client.Object, _ []hold.Ref) error { return refuse(ctx) }}, disks)
			equal(t, "code", reason.Code, d.Delete().Code)
			equal(t, "things", []string{"d1"}, disks.things)
			equal(t, "the Inventory", nil, d.inventory())
		})
	}
}

func TestAReceiptNamesWhoAskedAndWhoApproved(t *testing.T) {
	for claim, tc := range map[string]struct {
		approval chain.Request
		counts   bool
	}{
		"the object's own approval": {chain.Request{}, true},
		"one that came with a copy": {chain.Request{UID: "another"}, false},
		"one for an earlier change": {chain.Request{Subject: "generation 7"}, false},
	} {
		t.Run(claim, func(t *testing.T) {
			d := newTeardown(t, chaintest.Config{Receipts: true, AskedBy: func(client.Object) (string, string) { return "ann", "unused" }}, &shelf{name: "disks", things: []string{"d1"}})
			now, approval := metav1.NewTime(d.Clock.Now()), tc.approval
			approval.UID, approval.Requester, approval.Reason, approval.Time = cmp.Or(approval.UID, d.config.Object.GetUID()), "bob", "checked", now
			key := chain.RequestAnnotation(v1alpha1.GuardChain, v1alpha1.ActionApprove)
			d.edit(func(obj client.Object) { obj.GetAnnotations()[key] = approval.Encode() })
			d.Delete()
			d.edit(func(obj client.Object) { delete(obj.GetAnnotations(), key) })

			want := []v1alpha1.Decision{{Action: v1alpha1.ActionDelete, Requester: "ann", Reason: "unused", Time: &now}}
			if tc.counts {
				want = slices.Insert(want, 0, v1alpha1.Decision{Action: v1alpha1.ActionApprove, Step: "guard", Requester: "bob", Reason: "checked", Time: &now})
			}
			equal(t, "decisions", want, d.finish().Spec.Receipt.Decisions)
		})
	}
}

func TestAReceiptOwnsUpToWhatHappenedToIt(t *testing.T) {
	for claim, tc := range map[string]struct {
		mishap func(*teardown, *v1alpha1.Inventory) error
		// want is Edited and OpenedLate.
		want []bool
	}{
		"nothing": {func(*teardown, *v1alpha1.Inventory) error { return nil }, []bool{false, false}},
		"an edit": {func(d *teardown, inv *v1alpha1.Inventory) error {
			inv.Spec.Receipt.Steps[0].Deleted = hold.CloudResources("Thing", []string{"invented"})
			return d.client.Update(d.t.Context(), inv)
		}, []bool{true, false}},
		"a delete": {func(d *teardown, inv *v1alpha1.Inventory) error { return d.client.Delete(d.t.Context(), inv) }, []bool{false, true}},
	} {
		t.Run(claim, func(t *testing.T) {
			d := newTeardown(t, owning, &shelf{name: "disks", things: []string{"d1"}})
			d.Delete()
			d.must(tc.mishap(d, d.inventory()))
			inv := d.finish()
			equal(t, "edited and late", tc.want, []bool{checksum.HasEditedReceipt(inv), inv.Spec.Receipt.OpenedLate})
		})
	}
}

func TestALoneReceiptThatIsForbiddenStopsNothing(t *testing.T) {
	disks := &shelf{name: "disks", things: []string{"d1"}}
	d := newTeardown(t, chaintest.Config{Receipts: true}, disks)
	d.around = func(inv *v1alpha1.Inventory, _ func() error) error {
		return apierrors.NewForbidden(v1alpha1.GroupVersion.WithResource("inventories").GroupResource(), inv.Name, errors.New("no rule"))
	}
	equal(t, "events", "ReceiptNotStored ThingsRemain", strings.Join(d.Delete().Events, " "))
	equal(t, "the Inventory", nil, d.finish())
	equal(t, "things", nil, disks.things)
}

func TestReceiptsAreOptIn(t *testing.T) {
	equal(t, "the Inventory", nil, newTeardown(t, chaintest.Config{}, &shelf{name: "disks", things: []string{"d1"}}).finish())
}
