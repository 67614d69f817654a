package bastion_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/egressrules"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/ingressrules"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/nic"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/osdisk"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/publicip"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/ranges"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/virtualmachine"
)

// A life has one pass for each write: six build a bastion, and six delete it.
const buildWrites, deleteWrites = 6, 6

// Each act is tried after each write of a life but the last, which leaves nothing to own.
func TestPeoplesActsAtEveryPoint(t *testing.T) {
	const gone, receipt = "0 parts", "records: [sub-shoot/shoot/B Deleted]"
	for at := 1; at < buildWrites+deleteWrites; at++ {
		after := func(act func(*world)) func(*world) {
			return func(w *world) {
				w.create(min(at, buildWrites))
				w.delete(at - buildWrites)
				w.trace = nil
				act(w)
			}
		}
		table := behaviours{
			"a backup that is restored elsewhere and deleted touches nothing": {
				after(func(w *world) { w.spareElsewhere(harness.Backup(w.bastion)) }),
				[]string{elsewhere, finished, "records: [Spare]", gone, receipt},
			},
			"nor does a manifest without annotations": {
				after(func(w *world) { w.spareElsewhere(bare(w.bastion)) }),
				[]string{elsewhere, finished, "records: [Spare]", gone, receipt},
			},
			"a copy under another name builds and deletes only its own": {
				after(func(w *world) {
					restored := harness.Backup(w.bastion)
					restored.Name = "copy"
					before, twin := w.shoot.Parts(w.cloud), w.with(restored, w.client, w.home)
					twin.settle(twin.create)
					w.note("%d more", len(w.shoot.Parts(w.cloud))-len(before))
					twin.settle(twin.delete)
					w.note("as before: %t", slices.Equal(before, w.shoot.Parts(w.cloud)))
				}),
				[]string{"7 more", "as before: true"},
			},
			"after an adoption's first write the former home makes none, and the new one deletes all": {
				after(func(w *world) {
					heir := w.restoreElsewhere(harness.Backup(w.bastion))
					heir.start().Adopt()
					heir.start().Create()
					w.newWrites()
					w.delete(1)
					w.noteRecords()
					heir.tearDown()
					w.trace = append(w.trace, heir.trace...)
				}),
				[]string{finished, "records: [sub-shoot/shoot/B Detached Spare]", gone, "records: [sub-shoot/shoot/B Deleted Adopt]"},
			},
			"a Bastion of the same name takes over from one whose finalizer was stripped": {
				after(func(w *world) {
					w.patch(w.bastion, `{"metadata":{"finalizers":null}}`)
					w.must(client.IgnoreNotFound(w.client.Delete(w.t.Context(), w.bastion)))
					w.removeObjects(w.shoot.Cluster, w.shoot.Infrastructure)
					heir := w.with(bare(w.bastion), w.client, w.home)
					heir.tearDown()
					w.trace = heir.trace
				}),
				[]string{gone, receipt},
			},
			"the teardown follows the Inventory after a replace": {
				after(func(w *world) {
					w.replace()
					w.patch(w.shoot.Secret, `{"data":{"subscriptionID":"ZW1wdHk="}}`) // "empty"
					w.removeObjects(w.shoot.Cluster, w.shoot.Infrastructure)
					w.tearDown()
				}),
				[]string{gone, receipt},
			},
		}
		t.Run(fmt.Sprint("after write ", at), func(t *testing.T) {
			t.Parallel()
			table.check(t, everyStep{})
		})
	}
}

// Gardener moves a control plane only once its shoot has no Bastions, so a new seed starts from nothing.
func TestANewSeedNeedsNoAdoption(t *testing.T) {
	behaviours{"even for a name that the old one used": {
		func(w *world) {
			w.settle(w.create)
			next := w.restoreElsewhere(bare(w.bastion))
			w.tearDown()
			next.settle(next.create)
			w.noteMarks()
		},
		[]string{"0 parts", "records: [sub-shoot/shoot/B Deleted]", `marks: ["second shoot/cli"]`},
	}}.check(t, everyStep{})
}

// everyStep is the steps that write to Azure, in the chain's order.
type everyStep struct{}

func (everyStep) Name() string { return "every" }

func (everyStep) steps() []resource.Interface {
	return []resource.Interface{ranges.New(), osdisk.New(), publicip.New(), nic.New(), egressrules.New(), virtualmachine.New(), ingressrules.New()}
}

func (s everyStep) EnsureCreated(ctx context.Context, obj any) error {
	for _, step := range s.steps() {
		if err := step.EnsureCreated(ctx, obj); err != nil || isHeld(ctx) {
			return err
		}
	}
	return nil
}

func (s everyStep) EnsureDeleted(ctx context.Context, obj any) error {
	for _, step := range slices.Backward(s.steps()) {
		if err := step.EnsureDeleted(ctx, obj); err != nil || isHeld(ctx) {
			return err
		}
	}
	return nil
}

func isHeld(ctx context.Context) bool {
	_, held := hold.FromContext(ctx)
	return held
}

func bare(b *extensions.Bastion) *extensions.Bastion {
	b = harness.Backup(b)
	b.Annotations, b.Finalizers, b.Status = nil, nil, extensions.BastionStatus{}
	return b
}

// replace wipes the annotations. The tests of the runner cover a wiped finalizer.
func (w *world) replace() { w.patch(w.bastion, `{"metadata":{"annotations":null}}`) }

// with is the same cloud as another Bastion sees it.
func (w *world) with(b *extensions.Bastion, apiServer client.Client, home string) *world {
	other := &world{t: w.t, cloud: w.cloud, net: w.net, shoot: w.shoot, step: w.step, client: apiServer, home: home, bastion: b, name: fixture.Name(b)}
	other.traced = len(w.cloud.Log().Calls(w.here(), sim.Writes))
	return other
}

func (w *world) restoreElsewhere(b *extensions.Bastion) *world {
	return w.with(b, w.newAPIServer(b, harness.Backup(w.shoot.Cluster), harness.Backup(w.shoot.Infrastructure), harness.Backup(w.shoot.Secret)), "second")
}

// spareElsewhere runs a drill with a copy, and then tears down the original.
func (w *world) spareElsewhere(b *extensions.Bastion) {
	drill := w.restoreElsewhere(b)
	drill.create(1)
	drill.delete(1)
	drill.noteRecords()
	w.trace = drill.trace
	w.tearDown()
}

// settle makes untraced passes until one finishes.
func (w *world) settle(pass func(int)) {
	w.t.Helper()
	before := len(w.trace)
	for range 20 {
		if pass(1); w.last.Code == "" {
			w.trace = w.trace[:before]
			return
		}
	}
	w.t.Fatalf("no pass finished: %q", w.trace[before:])
}

func (w *world) tearDown() {
	w.t.Helper()
	w.settle(w.delete)
	w.note("%d parts", len(w.shoot.Parts(w.cloud)))
	w.noteRecords()
}
