package orphans

import (
	"context"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/clean"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
)

// document is the answer, as -o json gives it.
type document struct {
	Version           int    `json:"version"`
	ManagementCluster string `json:"managementCluster,omitempty"`
	// Complete is false if there are Limits, or if a scan has gaps, was cut or looked nowhere.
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
	// LastScan says whether the scans list the things. It is absent if none has looked.
	LastScan string `json:"lastScan,omitempty"`
	// Next is the command that tells more, or ends it.
	Next screen.Command `json:"next"`
}

// What a scan can say of an entry.
const found, notFound = "Found", "NotFound"

func (r *reader) document(ctx context.Context, o Options) document {
	// The scans are read first, so that the Inventories know of whatever has happened since.
	stored := r.scans(ctx)
	evidence := r.evidence(ctx)
	d := document{Version: 1, ManagementCluster: evidence.Home, Orphans: []entry{}, LeftOnPurpose: []entry{}, Elsewhere: []entry{}}
	d.Scans, d.Clusters = r.merge(stored, orphans.NewOwners(evidence))
	d.Clusters = slices.DeleteFunc(d.Clusters, func(c cluster) bool {
		return o.Namespace != "" && c.Object != nil && c.Object.Namespace != o.Namespace
	})

	for i, c := range d.Clusters {
		d.Clusters[i].Next = r.nextFor(c)
	}

	for _, listed := range orphans.List(evidence) {
		if o.Namespace != "" && listed.Object.Namespace != o.Namespace {
			continue
		}
		e := entry{Entry: listed}
		if e.LastScan = d.lastScanOf(e); d.isTakenOver(e) {
			e.Cause, e.LastScan, e.Why = orphans.Elsewhere, "", "A scan has found the owner mark of another management cluster on it"
		}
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
	d.Complete = len(d.Limits) == 0 && !slices.ContainsFunc(d.Scans, func(s scan) bool { return len(s.Gaps)+s.Omitted > 0 || len(s.Places) == 0 })
	return d
}

// isTakenOver goes by the clouds, since no record here can know of an adoption after the object has gone.
func (d document) isTakenOver(e entry) bool {
	return e.Source.Kind == "Inventory" && e.Since != nil && e.LastScan != found && slices.ContainsFunc(d.Scans, func(s scan) bool {
		return !s.began().Before(e.Since.Time) && slices.Contains(s.TakenOver, e.Source.Name)
	})
}

// isScanned reports whether a scan of the clouds would find the things.
func (e entry) isScanned() bool { return slices.Contains(scannedChains, e.Chain) }

// lastScanOf is "" unless a scan has looked for an entry's things since they lost their owner.
func (d document) lastScanOf(e entry) string {
	if e.Identity == "" || e.Since == nil || !e.isScanned() {
		return ""
	}
	if slices.ContainsFunc(d.Clusters, func(c cluster) bool { return c.Chain == e.Chain && c.identity == e.Identity }) {
		return found
	}
	// Both chains' identities begin with the account.
	account, _, _ := strings.Cut(e.Identity, "/")
	where := v1alpha1.OrphanedCluster{Chain: e.Chain, Account: account, Region: e.Identifiers["region"]}
	if slices.ContainsFunc(d.Scans, func(s scan) bool { return s.began().After(e.Since.Time) && s.hasCovered(where) }) {
		return notFound
	}
	return ""
}

func (r *reader) nextFor(c cluster) screen.Command {
	switch {
	case c.PartlyCleanedUp:
		return r.Command("orphans", "--scan")
	case c.isRetired:
		return nil
	}
	return clean.Suggest(r.Session, c.OrphanedCluster)
}

func (r *reader) next(e entry) screen.Command {
	switch {
	case e.Cause == orphans.Elsewhere, e.Cause == orphans.Kept:
	case e.Presence != orphans.Gone && e.Presence != "":
		return r.Holdfast("explain", e.Object)
	case e.Cause != orphans.Detached && e.isScanned() && e.LastScan == "":
		return r.Command("orphans", "--scan")
	}
	return r.Kubectl("get", e.Source, "-o yaml")
}
