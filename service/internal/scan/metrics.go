package scan

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// kinds are those that a chain's scan can list. Each has its series from the start.
var kinds = map[string][]string{
	key.TCCPChain: {
		aws.KindStack, aws.KindVPC, aws.KindInstance, aws.KindNATGateway, aws.KindAddress, aws.KindClassicLoadBalancer, aws.KindLoadBalancer, aws.KindTargetGroup,
		aws.KindVolume, aws.KindInterface, aws.KindSecurityGroup, aws.KindPeering, aws.KindRecord, aws.KindBucket, aws.KindKey,
	},
	key.BastionChain: {string(azure.VM), string(azure.Disk), string(azure.NIC), string(azure.PublicIP), string(azure.SecurityRule)},
}

type gauges struct {
	failures                 *prometheus.CounterVec
	gaps, orphans, resources *prometheus.GaugeVec
	lastSuccess              prometheus.Gauge
}

func newGauges() *gauges {
	auto := promauto.With(metrics.Registry)
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return auto.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	return &gauges{
		failures:    auto.NewCounterVec(prometheus.CounterOpts{Name: "holdfast_scan_failures_total", Help: "Scans that could judge nothing, ran out of time, or could not be stored."}, []string{"chain"}),
		gaps:        gauge("holdfast_scan_gaps", "What the last scan could not read.", "chain"),
		orphans:     gauge("holdfast_scan_orphans", "Clusters in the last scan that nothing looks after.", "chain", "attribution"),
		resources:   gauge("holdfast_scan_orphaned_resources", "Their cloud resources.", "chain", "kind"),
		lastSuccess: auto.NewGauge(prometheus.GaugeOpts{Name: "holdfast_scan_last_success_timestamp_seconds", Help: "When the last scan that did not fail has finished, or 0."}),
	}
}

// show sets the gauges from a stored status, so that they survive a restart.
func (g *gauges) show(chains []string, status v1alpha1.OrphanScanStatus) {
	tally := map[[2]string]float64{}
	for _, gap := range status.Gaps {
		tally[[2]string{gap.Chain}]++
	}
	for _, c := range status.Clusters {
		tally[[2]string{c.Chain, string(c.Attribution)}]++
		for _, t := range c.Things {
			tally[[2]string{c.Chain, t.Kind}]++
		}
	}
	for _, chain := range chains {
		g.failures.WithLabelValues(chain)
		g.gaps.WithLabelValues(chain).Set(tally[[2]string{chain}])
		for _, attribution := range attributions {
			g.orphans.WithLabelValues(chain, string(attribution)).Set(tally[[2]string{chain, string(attribution)}])
		}
		for _, kind := range kinds[chain] {
			g.resources.WithLabelValues(chain, kind).Set(tally[[2]string{chain, kind}])
		}
	}
	if status.SucceededAt != nil {
		g.lastSuccess.Set(float64(status.SucceededAt.Unix()))
	}
}
