package orphans

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
)

func TestMerge(t *testing.T) {
	day := func(n int) *metav1.Time { return new(metav1.Date(2026, 1, n, 0, 0, 0, 0, time.UTC)) }
	identifiers := map[string]string{"id": "a1b2c"}
	finds := func(attribution v1alpha1.Attribution) v1alpha1.OrphanedCluster {
		return v1alpha1.OrphanedCluster{Chain: "tccp", Name: "a1b2c", Account: "1", Region: "r", Identifiers: identifiers, Attribution: attribution, Things: []v1alpha1.OrphanedThing{
			{Ref: hold.Ref{Kind: "Stack", Name: "stack"}}, {Ref: hold.Ref{Kind: "NATGateway", Name: "nat"}, PartOf: "stack"}, {Ref: hold.Ref{Kind: "Volume", Name: "vol"}},
		}}
	}
	ours, named := finds(v1alpha1.AttributionRecord), finds(v1alpha1.AttributionName)
	on := func(n int, clusters ...v1alpha1.OrphanedCluster) scan {
		return scan{Name: fmt.Sprint("day", n), OrphanScanStatus: v1alpha1.OrphanScanStatus{
			FinishedAt: day(n), Places: []v1alpha1.ScanPlace{{Chain: "tccp", Account: "1", Regions: []string{"r"}}}, Clusters: clusters,
		}}
	}
	retired, withGap := on(2, ours), on(3)
	retired.Retired, withGap.Gaps = true, []v1alpha1.ScanGap{{Account: "1", Kind: "Volume"}}

	since := func(n int, state v1alpha1.InventoryState) *v1alpha1.InventorySpec {
		return &v1alpha1.InventorySpec{Chain: "tccp", Identity: "a1b2c", State: state, Since: *day(n)}
	}
	cleanup := func(n int, ids ...string) *v1alpha1.InventorySpec {
		return &v1alpha1.InventorySpec{
			Chain: "tccp" + v1alpha1.CleanupChainSuffix, Identity: "its own", Identifiers: identifiers, State: v1alpha1.InventoryDeleted, Since: *day(n),
			Object:  hold.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: "OrphanCleanup"},
			Receipt: &v1alpha1.Receipt{Steps: []v1alpha1.ReceiptStep{{Deleted: hold.CloudResources("", ids)}}},
		}
	}

	r := &reader{fleet: &fleet.Snapshot{Catalog: []fleet.Chain{{Chain: chain.Chain{Name: "tccp", Identity: func(ids map[string]string) string { return ids["id"] }}}}}}
	for claim, tc := range map[string]struct {
		scans     []scan
		inventory *v1alpha1.InventorySpec
		want      string
	}{
		"of two equal findings, the newer counts":       {[]scan{on(3, ours), on(2, ours)}, nil, "day3 with 3"},
		"the surer finding counts":                      {[]scan{on(3, named), on(2, ours)}, nil, "day2 with 3"},
		"a running deployment's finding stands":         {[]scan{on(3), on(2, ours)}, nil, "day2 with 3"},
		"a retired one's yields to a newer scan":        {[]scan{on(3), retired}, nil, ""},
		"unless that has a gap there":                   {[]scan{withGap, retired}, nil, "day2 with 3"},
		"a cluster that has an owner again is left out": {[]scan{on(2, ours)}, since(3, v1alpha1.InventoryActive), ""},
		"so is one that was torn down since":            {[]scan{on(2, ours)}, since(3, v1alpha1.InventoryDeleted), ""},
		"but not what an earlier teardown missed":       {[]scan{on(2, ours)}, since(1, v1alpha1.InventoryDeleted), "day2 with 3"},
		"a cleanup takes a stack with its parts":        {[]scan{on(2, ours)}, cleanup(3, "stack"), "day2 with 1"},
		"and may take all":                              {[]scan{on(2, ours)}, cleanup(3, "stack", "vol"), ""},
		"but a later scan knows better":                 {[]scan{on(2, ours)}, cleanup(1, "stack", "vol"), "day2 with 3"},
	} {
		evidence := orphans.Evidence{Identity: r.identity}
		if tc.inventory != nil {
			evidence.Inventories = []*v1alpha1.Inventory{{Spec: *tc.inventory}}
			checksum.Apply(evidence.Inventories[0])
		}
		got := ""
		_, clusters := r.merge(tc.scans, orphans.NewOwners(evidence))
		for _, c := range clusters {
			got += fmt.Sprint(c.Scan, " with ", len(c.Things))
		}
		equal(t, claim, tc.want, got)
	}
}

func TestAScanSpeaksOfAnEntryOnlyIfItHasLookedSince(t *testing.T) {
	began := metav1.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	d := document{
		Scans: []scan{{OrphanScanStatus: v1alpha1.OrphanScanStatus{
			StartedAt: &began, Places: []v1alpha1.ScanPlace{{Chain: "tccp", Account: "1", Regions: []string{"r", "denied"}}}, Gaps: []v1alpha1.ScanGap{{Region: "denied"}},
		}}},
		Clusters: []cluster{{OrphanedCluster: v1alpha1.OrphanedCluster{Chain: "tccp"}, identity: "1/r/listed"}},
	}
	for claim, tc := range map[string]struct {
		identity string
		since    time.Duration
		want     string
	}{
		"it lists the cluster":        {"1/r/listed", -time.Hour, found},
		"it has looked there":         {"1/r/other", -time.Hour, notFound},
		"the object was still there":  {"1/r/other", time.Hour, ""},
		"it has not seen the account": {"2/r/other", -time.Hour, ""},
		"it has a gap in the region":  {"1/denied/other", -time.Hour, ""},
	} {
		e := orphans.Entry{
			Chain: "tccp", Identity: tc.identity, Identifiers: map[string]string{"region": strings.Split(tc.identity, "/")[1]}, Since: new(metav1.NewTime(began.Add(tc.since))),
		}
		equal(t, claim, tc.want, d.lastScanOf(entry{Entry: e}))
	}
}

func TestAScanCorrectsAnOlderRecordOfWhatWasTakenOver(t *testing.T) {
	at := metav1.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	d := document{Scans: []scan{{OrphanScanStatus: v1alpha1.OrphanScanStatus{StartedAt: &at, FinishedAt: &at, TakenOver: []string{"taken"}}}}}
	for claim, tc := range map[string]struct {
		inventory string
		since     time.Duration
		want      bool
	}{
		"an orphan from before the scan": {"taken", -time.Hour, true},
		"but not one from after it":      {"taken", time.Hour, false},
		"nor another":                    {"other", -time.Hour, false},
	} {
		e := entry{Entry: orphans.Entry{Source: hold.Ref{Kind: "Inventory", Name: tc.inventory}, Since: new(metav1.NewTime(at.Add(tc.since)))}}
		if d.isTakenOver(e) != tc.want {
			t.Errorf("%s: want %t", claim, tc.want)
		}
	}
}
