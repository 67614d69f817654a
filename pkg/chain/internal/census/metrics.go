package census

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
)

var (
	countDesc = prometheus.NewDesc("holdfast_orphans",
		"Records of things that have no owner, of all releases.", []string{"chain", "cause"}, nil)
	newestDesc = prometheus.NewDesc("holdfast_newest_orphan_timestamp_seconds",
		"When the newest of those records came about, or 0.", []string{"chain", "cause"}, nil)
)

// Describe implements prometheus.Collector.
func (*Census) Describe(out chan<- *prometheus.Desc) {
	out <- countDesc
	out <- newestDesc
}

// Collect sends no series for what it does not know yet, since a zero would say that all is well.
func (c *Census) Collect(out chan<- prometheus.Metric) {
	all := c.caches.Load()
	if all == nil {
		return
	}
	type tally struct {
		count  int
		newest time.Time
	}
	tallies := map[[2]string]*tally{}
	knowsInventories, knowsRecords := all.inventories != nil && all.inventories.HasSynced(), all.records.HasSynced()
	for chain, identity := range c.chains {
		builds := identity != nil
		for cause, isKnown := range map[orphans.Cause]bool{
			orphans.Vanished:  builds && knowsInventories,
			orphans.Detached:  builds && knowsInventories,
			orphans.Abandoned: knowsRecords && (!builds || knowsInventories),
			orphans.Kept:      knowsRecords && (!builds || knowsInventories),
		} {
			if isKnown {
				tallies[[2]string{chain, string(cause)}] = &tally{newest: time.Unix(0, 0)}
			}
		}
	}

	for _, entry := range c.list(all) { // oldest first
		if t := tallies[[2]string{entry.Chain, string(entry.Cause)}]; t != nil {
			t.count, t.newest = t.count+1, entry.Since.Time
		}
	}
	for labels, t := range tallies {
		out <- prometheus.MustNewConstMetric(countDesc, prometheus.GaugeValue, float64(t.count), labels[:]...)
		out <- prometheus.MustNewConstMetric(newestDesc, prometheus.GaugeValue, float64(t.newest.Unix()), labels[:]...)
	}
}
