package admit

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-operator/holdfast/service/internal/guard"
)

var decisions = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "holdfast_guard_objections_total",
	Help: "Webhook calls that a guard refused or warned of, dry runs aside.",
}, []string{"guard", "result"})

// Metrics counts the objections of an engine's guards.
type Metrics struct{ Engine *guard.Engine }

// Describe implements prometheus.Collector.
func (Metrics) Describe(out chan<- *prometheus.Desc) { decisions.Describe(out) }

// Collect starts each guard's series at zero, so that its first objection shows as a rise.
func (m Metrics) Collect(out chan<- prometheus.Metric) {
	for _, g := range m.Engine.Guards() {
		decisions.WithLabelValues(g.Name, "refused")
		decisions.WithLabelValues(g.Name, "warned")
	}
	decisions.Collect(out)
}
