package orphans

import (
	"context"
	"slices"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
)

// document is the answer, as -o json gives it.
type document struct {
	Version           int    `json:"version"`
	ManagementCluster string `json:"managementCluster,omitempty"`
	// Complete is false if there are Limits, or if a scan has gaps or was cut.
	Complete bool     `json:"complete"`
	Limits   []string `json:"limits"`

	Orphans       []entry `json:"orphans"`
	LeftOnPurpose []entry `json:"leftOnPurpose"`
	Elsewhere     []entry `json:"elsewhere"`

	Scans    []scan    `json:"scans"`
	Clusters []cluster `json:"clusters"`
}

type entry struct {
	orphans.Entry
	// Next is the command that tells more, or ends it.
	Next screen.Command `json:"next"`
}

func (r *reader) document(ctx context.Context, o Options) document {
	// The scans are read first, so that the Inventories know of whatever has happened since.
	stored := r.scans(ctx)
	evidence := r.evidence(ctx)
	d := document{Version: 1, ManagementCluster: evidence.Home, Orphans: []entry{}, LeftOnPurpose: []entry{}, Elsewhere: []entry{}}
	d.Scans, d.Clusters = r.merge(stored, orphans.NewOwners(evidence))
	d.Clusters = slices.DeleteFunc(d.Clusters, func(c cluster) bool {
		return o.Namespace != "" && c.Object != nil && c.Object.Namespace != o.Namespace
	})

	for _, found := range orphans.List(evidence) {
		if o.Namespace != "" && found.Object.Namespace != o.Namespace {
			continue
		}
		e := entry{Entry: found}
		switch e.Next = r.next(e); e.Cause {
		case orphans.Vanished, orphans.Abandoned:
			d.Orphans = append(d.Orphans, e)
		case orphans.Detached, orphans.Kept:
			d.LeftOnPurpose = append(d.LeftOnPurpose, e)
		case orphans.Elsewhere:
			d.Elsewhere = append(d.Elsewhere, e)
		}
	}

	d.Limits = append([]string{}, r.limits...)
	d.Complete = len(d.Limits) == 0 && !slices.ContainsFunc(d.Scans, func(s scan) bool { return len(s.Gaps) > 0 || s.Omitted > 0 })
	return d
}

// isScanned reports whether a scan of the clouds would find the things.
func (e entry) isScanned() bool { return slices.Contains(scannedChains, e.Chain) }

func (r *reader) next(e entry) screen.Command {
	switch {
	case e.Cause == orphans.Elsewhere, e.Cause == orphans.Kept:
	case e.Presence != orphans.Gone && e.Presence != "":
		return r.Holdfast("explain", e.Object)
	case e.Cause != orphans.Detached && e.isScanned():
		return r.Command("orphans", "--scan")
	}
	return r.Kubectl("get", e.Source, "-o yaml")
}
