package chain

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	heldDesc = prometheus.NewDesc("holdfast_held_objects",
		"Objects that a chain is holding.", []string{"chain", "step", "code", "deleting", "needs_person"}, nil)
	oldestHoldDesc = prometheus.NewDesc("holdfast_oldest_hold_age_seconds",
		"Age of a chain's oldest current hold, pauses of live objects aside.", []string{"chain"}, nil)
	oldestDeletionDesc = prometheus.NewDesc("holdfast_oldest_deletion_age_seconds",
		"Time since the oldest deletion that a chain holds was requested.", []string{"chain"}, nil)
	readyDesc = prometheus.NewDesc("holdfast_chain_ready",
		"1 if the chain can work, 0 if it lacks a CRD or a permission.", []string{"chain"}, nil)
)

type metrics struct {
	stepDuration *prometheus.HistogramVec
	stepErrors   *prometheus.CounterVec
}

func newMetrics() *metrics {
	labels := []string{"chain", "step", "operation"}
	return &metrics{
		stepDuration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "holdfast_step_duration_seconds",
			Help:    "Time that one run of a step took.",
			Buckets: prometheus.ExponentialBuckets(0.005, 4, 8),
		}, labels),
		stepErrors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "holdfast_step_errors_total",
			Help: "Runs of a step that failed. Waiting is not failing.",
		}, labels),
	}
}

func (m *metrics) observeStep(chain, step, operation string, took time.Duration, failed bool) {
	m.stepDuration.WithLabelValues(chain, step, operation).Observe(took.Seconds())
	// Fetched either way, so that the series starts at zero and its first error shows as a rise.
	errors := m.stepErrors.WithLabelValues(chain, step, operation)
	if failed {
		errors.Inc()
	}
}

// Describe implements prometheus.Collector.
func (r *Runner) Describe(out chan<- *prometheus.Desc) {
	r.metrics.stepDuration.Describe(out)
	r.metrics.stepErrors.Describe(out)
	for _, desc := range []*prometheus.Desc{heldDesc, oldestHoldDesc, oldestDeletionDesc, readyDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (r *Runner) Collect(out chan<- prometheus.Metric) {
	r.metrics.stepDuration.Collect(out)
	r.metrics.stepErrors.Collect(out)
	for _, s := range r.chains {
		ready := 0.0
		if s.ready() == nil {
			ready = 1
		}
		out <- prometheus.MustNewConstMetric(readyDesc, prometheus.GaugeValue, ready, s.chain.Name)
		if l := s.running.Load(); l != nil {
			l.collectHolds(out)
		}
	}
}

func (l *loop) collectHolds(out chan<- prometheus.Metric) {
	counts := map[[5]string]int{}
	var oldestHold, oldestDeletion time.Duration
	l.objects.locked(func() {
		for _, o := range l.objects.objects {
			h, deleting := o.hold, !o.deletingSince.IsZero()
			if h == nil {
				continue
			}
			counts[[5]string{l.chain.Name, h.Step, h.Code, strconv.FormatBool(deleting), strconv.FormatBool(h.NeedsPerson)}]++
			if deleting || h.Code != CodePaused {
				oldestHold = max(oldestHold, time.Since(h.Since.Time))
			}
			if deleting {
				oldestDeletion = max(oldestDeletion, time.Since(o.deletingSince))
			}
		}
	})

	for labels, count := range counts {
		out <- prometheus.MustNewConstMetric(heldDesc, prometheus.GaugeValue, float64(count), labels[:]...)
	}
	out <- prometheus.MustNewConstMetric(oldestHoldDesc, prometheus.GaugeValue, oldestHold.Seconds(), l.chain.Name)
	out <- prometheus.MustNewConstMetric(oldestDeletionDesc, prometheus.GaugeValue, oldestDeletion.Seconds(), l.chain.Name)
}
