package scan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// Together these keep a status under etcd's 1.5 MiB, with room for the spec.
const (
	maxClusterBytes = 1100 << 10
	maxThings       = 1000
	maxGapBytes     = 100 << 10
	maxPlaceBytes   = 150 << 10
	maxMessage      = 600
)

// condense orders a status, sums it up, and cuts it to a size that the API server takes.
func condense(status v1alpha1.OrphanScanStatus) v1alpha1.OrphanScanStatus {
	slices.SortFunc(status.Places, func(a, b v1alpha1.ScanPlace) int {
		return cmp.Or(cmp.Compare(a.Chain, b.Chain), cmp.Compare(a.Account, b.Account))
	})
	slices.SortStableFunc(status.Clusters, func(a, b v1alpha1.OrphanedCluster) int { return bySureness(a.Attribution, b.Attribution) })
	status.Gaps = mergeGaps(status.Gaps, status.Places)

	things := 0
	for i := range status.Clusters {
		things += len(status.Clusters[i].Things)
		cutThings(&status.Clusters[i])
	}
	status.Summary = fmt.Sprintf("%s with %s; %d live; %s", count(len(status.Clusters), "orphaned cluster"), count(things, "thing"), status.Live, count(len(status.Gaps), "gap"))
	if len(status.Failed) > 0 {
		status.Summary = "Failed: " + status.Summary
	}

	fit := fitting(status.Clusters, maxClusterBytes)
	status.Clusters, status.Omitted = status.Clusters[:fit], len(status.Clusters)-fit
	if fit := fitting(status.Gaps, maxGapBytes); fit < len(status.Gaps) {
		status.Gaps = append(status.Gaps[:fit], v1alpha1.ScanGap{Message: "This list leaves out " + count(len(status.Gaps)-fit, "more gap")})
	}
	if fit := fitting(status.Places, maxPlaceBytes); fit < len(status.Places) {
		status.Gaps = append(status.Gaps, v1alpha1.ScanGap{Message: "The list of places leaves out " + count(len(status.Places)-fit, "scanned account")})
		status.Places = status.Places[:fit]
	}
	return status
}

// fitting is how many of the first items fit a size.
func fitting[T any](items []T, bytes int) int {
	for i, item := range items {
		encoded, _ := json.Marshal(item) // these are plain data
		if bytes -= len(encoded) + 1; bytes < 0 {
			return i
		}
	}
	return len(items)
}

// cutThings cuts from the commonest kinds, so that thousands of volumes do not hide a stack.
func cutThings(c *v1alpha1.OrphanedCluster) {
	if len(c.Things) <= maxThings {
		return
	}
	common := map[string]int{}
	for _, t := range c.Things {
		common[t.Kind]++
	}
	slices.SortStableFunc(c.Things, func(a, b v1alpha1.OrphanedThing) int { return cmp.Compare(common[a.Kind], common[b.Kind]) })
	fit := fitting(c.Things[:maxThings], maxClusterBytes/2)
	c.Things, c.Omitted = c.Things[:fit], len(c.Things)-fit
}

// mergeGaps makes one of a gap that every region of an account has, as a missing permission leaves.
func mergeGaps(gaps []v1alpha1.ScanGap, places []v1alpha1.ScanPlace) []v1alpha1.ScanGap {
	regions, repeats := map[string]int{}, map[v1alpha1.ScanGap]int{}
	for _, p := range places {
		regions[p.Account] = len(p.Regions)
	}
	everywhere := func(g v1alpha1.ScanGap) v1alpha1.ScanGap {
		g.Region = ""
		return g
	}
	for i := range gaps {
		gaps[i].Message = fmt.Sprintf("%.*s", maxMessage, gaps[i].Message)
		repeats[everywhere(gaps[i])]++
	}
	for i, g := range gaps {
		if n := repeats[everywhere(g)]; n > 1 && (g.Kind != "" && n == regions[g.Account] || regions[g.Account] == 0) {
			gaps[i] = everywhere(g)
		}
	}
	slices.SortFunc(gaps, func(a, b v1alpha1.ScanGap) int {
		return cmp.Or(cmp.Compare(a.Chain, b.Chain), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Region, b.Region), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(gaps)
}
