package bastion_test

import (
	"slices"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

const (
	markAll   = "PATCH B-public-ip, PATCH B-disk, PATCH B-nic, PATCH B, "
	elsewhere = "needs a person: OwnedElsewhere"
	another   = "needs a person: OwnedByAnother"
)

// builtByFirstVersion leaves what version 0.1.0 does: no management cluster in the tags, and no name on record.
func (w *world) builtByFirstVersion() {
	w.inherited()
	w.tagAll(map[string]string{"holdfast-owner": "shoot/cli"})
	w.record = w.place()
	delete(w.record, "name")
}

func (w *world) builtElsewhere() {
	w.built()
	w.tagAll(map[string]string{"holdfast-management-cluster": "other"})
}

// noteMarks traces the distinct marks.
func (w *world) noteMarks() {
	var marks []string
	for _, part := range w.cloud.Inventory(taggable...) {
		marks = append(marks, part.Tags["holdfast-management-cluster"]+" "+part.Tags["holdfast-owner"])
	}
	slices.Sort(marks)
	w.note("marks: %q", slices.Compact(marks))
}

// noteRecords traces the Inventories, and then the TeardownRecords.
func (w *world) noteRecords() {
	var inventories v1alpha1.InventoryList
	var records v1alpha1.TeardownRecordList
	w.must(w.client.List(w.t.Context(), &inventories))
	w.must(w.client.List(w.t.Context(), &records))
	var found []string
	for _, inv := range inventories.Items {
		if receipt := inv.Spec.Receipt; receipt != nil && receipt.Unfinished {
			continue // a predecessor's, which says nothing about who owns the parts
		}
		found = append(found, inv.Spec.Identity+" "+string(inv.Spec.State))
	}
	for _, record := range records.Items {
		found = append(found, string(record.Spec.Action))
	}
	w.note("records: %s", found)
}

func TestMarking(t *testing.T) {
	const ours, active = `marks: ["home shoot/cli"]`, "records: [sub-shoot/shoot/B Active]"
	behaviours{
		"marks what Gardener's controller built once, and keeps its tags": {
			func(w *world) {
				w.inherited()
				w.create(2)
				vm, _ := w.cloud.VM(w.net, w.name)
				w.note("%v", vm.Tags)
				w.noteRecords()
			},
			[]string{markAll + finished, finished, "map[Name:B Type:gardenctl holdfast-management-cluster:home holdfast-owner:shoot/cli]", active},
		},
		"marks what version 0.1.0 built": {
			func(w *world) {
				w.builtByFirstVersion()
				w.create(2)
				w.noteMarks()
				w.noteRecords()
			},
			[]string{markAll + finished, finished, ours, active},
		},
		"marks what is left in the middle of a teardown": {
			func(w *world) {
				w.builtByFirstVersion()
				w.removePart(armsim.KindVM, "")
				w.removeObjects(w.shoot.Cluster, w.shoot.Infrastructure)
				w.delete(1)
			},
			[]string{"PATCH B-public-ip, PATCH B-disk, PATCH B-nic, " + finished},
		},
		"writes no tag twice under names that differ in case": {
			func(w *world) {
				w.must(w.cloud.SeedResource(w.net, armsim.KindPublicIP, w.name+"-public-ip", map[string]string{"Holdfast-Owner": "shoot/cli"}))
				w.create(1)
				ip, _ := w.cloud.PublicIP(w.net, w.name+"-public-ip")
				w.note("%v", ip.Tags)
			},
			[]string{"PATCH B-public-ip, " + finished, "map[holdfast-management-cluster:home holdfast-owner:shoot/cli]"},
		},
		"leaves a failed part to its own step": {
			func(w *world) {
				w.inherited()
				w.must(w.cloud.ForceFailed(w.id(armsim.KindVM, "")))
				w.create(1)
			},
			[]string{"PATCH B-public-ip, PATCH B-disk, PATCH B-nic, " + finished},
		},
		"goes on after a refused tag, warns, and tries again": {
			func(w *world) {
				w.inherited()
				lift := w.refuse("PATCH networkInterfaces", 403, "RequestDisallowedByPolicy")
				w.create(1)
				w.note("%s, again in %s", w.last.Events, w.last.After)
				lift()
				w.create(1)
			},
			[]string{"PATCH B-public-ip, PATCH B-disk, refused PATCH B-nic, PATCH B, " + finished, "[NotMarked], again in 1m0s", "PATCH B-nic, " + finished},
		},
		"marks nothing in a plan": {
			func(w *world) {
				w.builtByFirstVersion()
				w.start().Plan()
				w.note("writes: %s", w.newWrites())
				w.noteRecords()
			},
			[]string{"writes: []", "records: []"},
		},
		"rebuilds a lost Inventory from the mark": {
			func(w *world) {
				w.built()
				w.create(1)
				w.must(w.client.DeleteAllOf(w.t.Context(), &v1alpha1.Inventory{}))
				w.create(1)
				w.noteRecords()
			},
			[]string{finished, finished, active},
		},
		"ignores a place that version 0.1.0 recorded for the original of a copy": {
			func(w *world) {
				w.record = w.place()
				w.record["resourceGroup"] = "original"
				delete(w.record, "name")
				w.create(1)
				w.notePlace()
			},
			[]string{finished, recordedPlace},
		},
		"ignores a place that was recorded for another name": {
			func(w *world) {
				w.record = w.place()
				w.record["resourceGroup"], w.record["name"] = "original", "original"
				w.create(1)
				w.notePlace()
				w.noteRecords()
			},
			[]string{finished, recordedPlace, active},
		},
	}.check(t, nil)
}

func TestAnotherOwner(t *testing.T) {
	for kind, suffix := range map[armsim.Kind]string{armsim.KindPublicIP: "-public-ip", armsim.KindNIC: "-nic", armsim.KindVM: "", armsim.KindDisk: "-disk"} {
		behaviours{"one namesake's part stops every step: " + string(kind): {
			func(w *world) {
				w.builtByFirstVersion()
				w.must(w.cloud.Tag(w.id(kind, suffix), map[string]string{"holdfast-owner": "other/one"}))
				w.create(1)
				w.says("other/one")
				w.plan()
				w.delete(1)
				w.noteRecords()
			},
			[]string{another, "plan: []", finished, "records: [Spare]"},
		}}.check(t, everyStep{})
	}

	behaviours{
		"an Inventory does not make a namesake's part ours": {
			func(w *world) {
				w.create(1)
				w.must(w.cloud.SeedResource(w.net, armsim.KindDisk, w.name+"-disk", map[string]string{"holdfast-owner": "other/one"}))
				w.delete(1)
			},
			[]string{"PUT B-public-ip, " + working, finished},
		},
		"Gardener's restore operation proves no hand-over": {
			func(w *world) {
				w.builtElsewhere()
				w.patch(w.bastion, `{"metadata":{"annotations":{"gardener.cloud/operation":"restore"}}}`)
				w.create(1)
			},
			[]string{elsewhere},
		},
		"an adoption replaces one mark at a time, before any other write": {
			func(w *world) {
				w.builtElsewhere()
				w.create(1)
				w.start().Adopt()
				w.delete(5)
			},
			[]string{elsewhere, "PATCH B-public-ip, " + working, "PATCH B-disk, " + working, "PATCH B-nic, " + working, "PATCH B, " + working, "DELETE B-allow-ssh-ipv4, " + working},
		},
		"an adoption holds while a mark cannot be replaced": {
			func(w *world) {
				w.builtElsewhere()
				w.cloud.Lock(w.net.GroupID(), armsim.ReadOnly)
				w.start().Adopt()
				w.delete(1)
			},
			[]string{"refused PATCH B-public-ip, needs a person: AzureLocked"},
		},
		"an adoption that has begun ends without its request": {
			func(w *world) {
				w.builtElsewhere()
				w.start().Adopt()
				w.create(1)
				w.replace()
				w.create(3)
				w.noteMarks()
			},
			[]string{"PATCH B-public-ip, " + working, "PATCH B-disk, " + working, "PATCH B-nic, " + working, "PATCH B, " + working, `marks: ["home shoot/cli"]`},
		},
	}.check(t, everyStep{})
}
