package orphans

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
)

// scan is one deployment's last scan, without its clusters.
type scan struct {
	// Name is the OrphanScan's namespace/name.
	Name string `json:"name"`
	// Retired is set if its deployment no longer runs.
	Retired bool `json:"retired,omitempty"`
	v1alpha1.OrphanScanStatus
}

// cluster is what the best of the scans says is left of one.
type cluster struct {
	v1alpha1.OrphanedCluster
	Scan      string      `json:"scan"`
	ScannedAt metav1.Time `json:"scannedAt"`
	Costs     []cost      `json:"costs,omitempty"`
	// PartlyCleanedUp is set if things were left out because a cleanup has deleted them since the scan.
	PartlyCleanedUp bool `json:"partlyCleanedUp,omitempty"`
	// Next cleans it up, or scans again if a cleanup has run. It is absent if nothing of it may be deleted now.
	Next screen.Command `json:"next,omitempty"`

	identity  string
	isRetired bool
}

func (c *cluster) subtract(deleted sets.Set[string]) {
	rest := slices.DeleteFunc(slices.Clone(c.Things), func(t v1alpha1.OrphanedThing) bool { return deleted.HasAny(t.Name, t.PartOf) })
	c.Things, c.PartlyCleanedUp = rest, len(rest) < len(c.Things)
}

// scans returns those that have finished, newest first.
func (r *reader) scans(ctx context.Context) []scan {
	stored, err := readAll[v1alpha1.OrphanScan](ctx, r.Session, "OrphanScan")
	if err != nil && !errors.As(err, &noCRDError{}) {
		r.lacks("What scans of the clouds have found is not listed: %v", err)
	}
	var scans []scan
	for _, each := range stored {
		s := scan{Name: each.Namespace + "/" + each.Name, OrphanScanStatus: each.Status}
		s.Retired = r.fleet.ListErr == nil && !slices.ContainsFunc(r.fleet.Deployments, func(d fleet.Deployment) bool { return d.Running && d.Claim == s.Name })
		if s.FinishedAt != nil {
			scans = append(scans, s)
		}
	}
	slices.SortStableFunc(scans, func(a, b scan) int { return b.began().Compare(a.began()) })
	return scans
}

func (s scan) began() time.Time { return cmp.Or(s.StartedAt, s.FinishedAt).Time }

// hasCovered reports whether the scan would have found all of a cluster.
func (s scan) hasCovered(c v1alpha1.OrphanedCluster) bool {
	fits := func(field, value string) bool { return field == "" || strings.EqualFold(field, value) }
	return s.Omitted == 0 && slices.ContainsFunc(s.Places, func(p v1alpha1.ScanPlace) bool {
		return p.Chain == c.Chain && fits(p.Account, c.Account) && (len(p.Regions) == 0 || c.Region == "" || slices.Contains(p.Regions, c.Region))
	}) && !slices.ContainsFunc(s.Gaps, func(g v1alpha1.ScanGap) bool {
		return fits(g.Chain, c.Chain) && fits(g.Account, c.Account) && (c.Region == "" || fits(g.Region, c.Region))
	})
}

var surestFirst = []v1alpha1.Attribution{v1alpha1.AttributionRecord, v1alpha1.AttributionInstallation, v1alpha1.AttributionName}

func compareSureness(a, b v1alpha1.Attribution) int {
	return cmp.Compare(slices.Index(surestFirst, a), slices.Index(surestFirst, b))
}

// merge lists each cluster once, and none that has an owner again or has been torn down since its scan.
func (r *reader) merge(stored []scan, owners orphans.Owners) (scans []scan, clusters []cluster) {
	scans, clusters = []scan{}, []cluster{}
	at := map[[5]string]int{}
	for i, s := range stored {
		for _, found := range s.Clusters {
			identity := r.identity(found.Chain, found.Identifiers)
			// Running deployments may be of different installations, so only a retired one's findings can be outdated by another's.
			isOutdated := s.Retired && slices.ContainsFunc(stored[:i], func(newer scan) bool { return newer.hasCovered(found) })
			if isOutdated || owners.HasOwner(found.Chain, identity) || owners.TornDownSince(found.Chain, identity, s.FinishedAt.Time) {
				continue
			}
			c := cluster{OrphanedCluster: found, Scan: s.Name, ScannedAt: *s.FinishedAt, identity: identity, isRetired: s.Retired}
			if c.subtract(owners.CleanedUpSince(found.Chain, identity, s.began())); len(c.Things)+c.Omitted == 0 {
				continue
			}
			c.Costs = costs(c.Things)
			key := [5]string{c.Chain, c.Account, c.Region, c.Name, identity}
			if j, isListed := at[key]; !isListed {
				at[key], clusters = len(clusters), append(clusters, c)
			} else if compareSureness(c.Attribution, clusters[j].Attribution) < 0 {
				clusters[j] = c
			}
		}
		s.Clusters = nil
		scans = append(scans, s)
	}
	slices.SortFunc(clusters, func(a, b cluster) int {
		return cmp.Or(compareSureness(a.Attribution, b.Attribution), slices.Compare([]string{a.Chain, a.Account, a.Region, a.Name}, []string{b.Chain, b.Account, b.Region, b.Name}))
	})
	return scans, clusters
}
