package history

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
)

var (
	noon    = metav1.NewTime(time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC))
	cluster = hold.Ref{APIVersion: "infrastructure.giantswarm.io/v1alpha3", Kind: "AWSCluster", Namespace: "acme", Name: "a1"}
)

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func volumes(ids ...string) []hold.Ref { return hold.CloudResources("Volume", ids) }

// inventory has deleted v1 and kept v2, unless changed before it is sealed.
func inventory(change func(*v1alpha1.InventorySpec)) *v1alpha1.Inventory {
	inv := &v1alpha1.Inventory{ObjectMeta: metav1.ObjectMeta{Name: "tccp-1"}, Spec: v1alpha1.InventorySpec{
		Chain: "tccp", Object: cluster, ObjectUID: "u", ManagementCluster: "home", State: v1alpha1.InventoryDeleted, Since: noon,
		Receipt: &v1alpha1.Receipt{RequestedAt: noon, Steps: []v1alpha1.ReceiptStep{
			{Name: "volumes", Took: metav1.Duration{Duration: time.Minute}, Deleted: volumes("v1"), Kept: volumes("v2")},
		}},
	}}
	change(&inv.Spec)
	checksum.Apply(inv)
	return inv
}

func asItIs(*v1alpha1.InventorySpec) {}

func record(action v1alpha1.RecordAction, step string, things ...string) *v1alpha1.TeardownRecord {
	spec := v1alpha1.TeardownRecordSpec{Object: cluster, ObjectUID: "u", Chain: "tccp", Action: action, Step: step, Requester: "ann", RequestedAt: noon}
	if len(things) > 0 {
		spec.Left = []v1alpha1.LeftBehind{{Step: step, Resources: volumes(things...)}}
	}
	return &v1alpha1.TeardownRecord{Spec: spec}
}

func summary(e *entry) string {
	parts := []string{string(e.Result)}
	for _, t := range e.Things {
		parts = append(parts, fmt.Sprint(t.Outcome, " ", t.Name))
	}
	for _, d := range e.Decisions {
		label, line := describe(d)
		parts = append(parts, label+" "+strings.TrimPrefix(line, stamp(&noon)+", "))
	}
	for _, c := range e.Caveats {
		parts = append(parts, "!"+string(c))
	}
	return strings.Join(parts, "; ")
}

func TestJoin(t *testing.T) {
	type records = []*v1alpha1.TeardownRecord
	removal, tampered := record(v1alpha1.ActionAbandon, "example.com/backup"), inventory(asItIs)
	removal.Spec.Chain = finalizerChain
	tampered.Spec.Receipt.Steps[0].Kept = nil

	for claim, tc := range map[string]struct {
		inventory *v1alpha1.Inventory
		records   records
		// want is empty if there is no entry.
		want string
	}{
		"a kept thing is listed once": {inventory(asItIs), records{record(v1alpha1.ActionKeep, "volumes", "v2")}, "Deleted; deleted v1; kept v2"},
		"what an abandoned step still found is left": {
			inventory(func(spec *v1alpha1.InventorySpec) {
				spec.AbandonedSteps, spec.Receipt.Steps[0] = []string{"volumes"}, v1alpha1.ReceiptStep{Name: "volumes", Unconfirmed: volumes("v1", "v2")}
				spec.Receipt.Decisions = []v1alpha1.Decision{{Action: v1alpha1.ActionAbandon, Step: "volumes", Requester: "ann"}}
			}),
			records{record(v1alpha1.ActionAbandon, "volumes", "v2", "v3")}, "Abandoned; unconfirmed v1; left v2; left v3; Abandoned by ann, step volumes",
		},
		"an abandonment that was taken back leaves nothing": {
			inventory(asItIs), records{record(v1alpha1.ActionAbandon, "volumes", "v3")}, "Deleted; deleted v1; kept v2; Abandoned by ann, step volumes, taken back later",
		},
		"nor does a detach that was undone":      {inventory(asItIs), records{record(v1alpha1.ActionDetach, "*", "v3")}, "Deleted; deleted v1; kept v2; Detached by ann"},
		"a record of version 0.1.0 stands alone": {nil, records{record("", "volumes", "v3")}, "Abandoned; left v3; Abandoned by ann, step volumes; !NoReceipt"},
		"so does a forced deletion's":            {nil, records{record("", "*")}, "Forced; Abandoned by ann, every step; !NoReceipt"},
		"an approval outlasts its receipt":       {nil, records{record(v1alpha1.ActionApprove, "*")}, "Unknown; Approved by ann, after a CRD was removed; !NoReceipt"},
		"a copy is spared":                       {nil, records{record(v1alpha1.ActionSpare, "*", "v3")}, "Spared; kept v3"},
		"a removed finalizer stands alone":       {nil, records{removal}, "FinalizerRemoved; Abandoned by ann, finalizer example.com/backup"},
		"or joins the object's teardown":         {inventory(asItIs), records{removal}, "Deleted; deleted v1; kept v2; Abandoned by ann, finalizer example.com/backup"},
		"an adoption is no teardown":             {nil, records{record(v1alpha1.ActionAdopt, "*")}, ""},
		"a live object has no history": {
			inventory(func(spec *v1alpha1.InventorySpec) { spec.State = v1alpha1.InventoryActive }), records{record(v1alpha1.ActionDetach, "*")}, "",
		},
		"an edit is marked": {tampered, nil, "Deleted; deleted v1; !Edited"},
		"so is another management cluster": {
			inventory(func(spec *v1alpha1.InventorySpec) { spec.ManagementCluster = "away" }), nil, "Deleted; deleted v1; kept v2; !OtherManagementCluster",
		},
		"and a missing receipt": {inventory(func(spec *v1alpha1.InventorySpec) { spec.Receipt = nil }), nil, "Deleted; !NoReceipt"},
		"and one that was cut":  {inventory(func(spec *v1alpha1.InventorySpec) { spec.Receipt.Steps[0].Omitted = 7 }), nil, "Deleted; deleted v1; kept v2; !Cut"},
	} {
		t.Run(claim, func(t *testing.T) {
			var inventories []*v1alpha1.Inventory
			if tc.inventory != nil {
				inventories = append(inventories, tc.inventory)
			}
			var got []string
			for _, e := range join(inventories, tc.records, "home") {
				got = append(got, summary(e))
			}
			equal(t, "entries", tc.want, strings.Join(got, "\n"))
		})
	}
}

func TestAKindIsMatchedWithoutDiscovery(t *testing.T) {
	for typed, want := range map[string]bool{
		"AWSCluster/a1": true, "awsclusters": true, "awscluster.infrastructure/a1": true, "awsclusters.v1alpha3.infrastructure.giantswarm.io": true,
		"awscluster/a2": false, "cluster/a1": false, "awscluster.infra": false, "awscluster.infrastructure.cluster.x-k8s.io/a1": false,
	} {
		f, err := ParseFilter([]string{typed})
		equal(t, typed, []any{nil, want}, []any{err, f.names(cluster, nil)})
	}
}

func TestSince(t *testing.T) {
	for typed, want := range map[string]time.Duration{"90m": 90 * time.Minute, "7d": 7 * 24 * time.Hour, "2026-01-31": 12 * time.Hour, "2026-01-31T12:00:00+01:00": time.Hour} {
		since, err := ParseSince(typed, noon.Time)
		equal(t, typed, []any{nil, want}, []any{err, noon.Sub(since)})
	}
	for _, typed := range []string{"", "0", "7", "-1h", "yesterday", "2026-02-01"} {
		if _, err := ParseSince(typed, noon.Time); err == nil {
			t.Errorf("--since %q was accepted", typed)
		}
	}
}

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	for _, changed := range []string{
		"=1+1", "+cmd|'/c calc'!A0", "-2+3", "@SUM(A1)", " =1", "＝1", `"=1"`, "00123", "111122223333", "12e34", "1-2", "1.10", "mar-1", "3 March", "9am", "50%", "$5", "TRUE", "#N/A",
	} {
		equal(t, changed, []string{"'" + changed}, textCells(changed))
	}
	for _, same := range []string{"", "a1b2c", "vol-0123", "111122223333-g8s-a1b2c", "ann@example.com", "march", "a = b", "Größe"} {
		equal(t, same, []string{same}, textCells(same))
	}
	equal(t, "control characters and semicolons", []string{"' =1", "a b", "a;'=1;'@x"}, textCells("\t=1", "a\nb", "a;=1;@x"))
}

func TestCSV(t *testing.T) {
	inv := inventory(func(spec *v1alpha1.InventorySpec) {
		spec.Receipt.Decisions = []v1alpha1.Decision{{Action: v1alpha1.ActionApprove, Requester: "=bob", Reason: `said "yes", twice`}}
		spec.Receipt.Steps[0].Omitted = 7
	})
	var out bytes.Buffer
	equal(t, "error", nil, writeCSV(&out, join([]*v1alpha1.Inventory{inv}, nil, "home")))
	content, isMarked := strings.CutPrefix(out.String(), "\xef\xbb\xbf")
	equal(t, "the mark and the line ends", []any{true, 4}, []any{isMarked, strings.Count(content, "\r\n")})

	rows, err := csv.NewReader(strings.NewReader(content)).ReadAll()
	equal(t, "error", nil, err)
	const teardown = `2026-01-31 12:00:00|2026-01-31 12:00:00|Deleted|tccp|AWSCluster|acme|a1|u||'=bob||said "yes", twice|Cut|`
	for i, want := range []string{"60|volumes|deleted|Volume|||v1|", "|volumes|omitted|||||at least 7 more deleted", "|volumes|kept|Volume|||v2|"} {
		equal(t, "row", teardown+want, strings.Join(rows[i+1], "|"))
	}
}
