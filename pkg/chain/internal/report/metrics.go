package report

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/tracker"
)

var (
	heldDesc = prometheus.NewDesc("holdfast_held_objects",
		"Objects that a chain is holding.", []string{"chain", "step", "code", "deleting", "needs_person"}, nil)
	oldestHoldDesc = prometheus.NewDesc("holdfast_oldest_hold_age_seconds",
		"Age of a chain's oldest current hold, pauses of live objects aside.", []string{"chain"}, nil)
	holdAgeDesc = prometheus.NewDesc("holdfast_hold_age_max_seconds",
		"Age of the oldest current hold that has a code.", []string{"chain", "code"}, nil)
	oldestDeletionDesc = prometheus.NewDesc("holdfast_oldest_deletion_age_seconds",
		"Time since the oldest deletion that a chain holds was requested.", []string{"chain"}, nil)
	readyDesc = prometheus.NewDesc("holdfast_chain_ready",
		"1 if the chain can work, 0 if it lacks a CRD or a permission.", []string{"chain"}, nil)
)

// Metrics are those of all chains of a runner.
type Metrics struct {
	stepDuration *prometheus.HistogramVec
	stepErrors   *prometheus.CounterVec
	teardowns    *prometheus.HistogramVec
}

// NewMetrics registers nothing.
func NewMetrics() *Metrics {
	labels := []string{"chain", "step", "operation"}
	return &Metrics{
		stepDuration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "holdfast_step_duration_seconds",
			Help:    "Time that one run of a step took.",
			Buckets: prometheus.ExponentialBuckets(0.005, 4, 8),
		}, labels),
		stepErrors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "holdfast_step_errors_total",
			Help: "Runs of a step that failed. Waiting is not failing.",
		}, labels),
		teardowns: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "holdfast_teardown_duration_seconds",
			Help:    "Time from the request to delete an object until the chain let it go.",
			Buckets: []float64{1, 5, 15, 60, 180, 300, 600, 900, 1800, 3600, 4 * 3600, 24 * 3600},
		}, []string{"chain"}),
	}
}

// Expect starts a chain's series at zero, so that its first teardown shows as a rise.
func (m *Metrics) Expect(chain string) { m.teardowns.WithLabelValues(chain) }

// ObserveTeardown counts one object that a chain has let go.
func (m *Metrics) ObserveTeardown(chain string, took time.Duration) {
	m.teardowns.WithLabelValues(chain).Observe(max(took, 0).Seconds())
}

// ObserveStep counts one run of a step.
func (m *Metrics) ObserveStep(chain, step, operation string, took time.Duration, failed bool) {
	m.stepDuration.WithLabelValues(chain, step, operation).Observe(took.Seconds())
	// Fetched either way, so that the series starts at zero and its first error shows as a rise.
	errors := m.stepErrors.WithLabelValues(chain, step, operation)
	if failed {
		errors.Inc()
	}
}

// Describe sends the description of every metric in this package.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	m.stepDuration.Describe(out)
	m.stepErrors.Describe(out)
	m.teardowns.Describe(out)
	for _, desc := range []*prometheus.Desc{heldDesc, holdAgeDesc, oldestHoldDesc, oldestDeletionDesc, readyDesc} {
		out <- desc
	}
}

// Collect sends the metrics of steps and teardowns.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.stepDuration.Collect(out)
	m.stepErrors.Collect(out)
	m.teardowns.Collect(out)
}

// CollectReady sends whether a chain can work.
func CollectReady(out chan<- prometheus.Metric, chain string, ready bool) {
	value := 0.0
	if ready {
		value = 1
	}
	out <- prometheus.MustNewConstMetric(readyDesc, prometheus.GaugeValue, value, chain)
}

// CollectHolds sends the number and the age of a chain's holds.
func CollectHolds(out chan<- prometheus.Metric, chain string, objects *tracker.Tracker, now time.Time) {
	counts, ages := map[[5]string]int{}, map[string]time.Duration{}
	var oldestHold, oldestDeletion time.Duration
	objects.EachHold(func(h *status.Hold, deletingSince time.Time) {
		deleting := !deletingSince.IsZero()
		counts[[5]string{chain, h.Step, h.Code, strconv.FormatBool(deleting), strconv.FormatBool(h.NeedsPerson)}]++
		ages[h.Code] = max(ages[h.Code], now.Sub(h.Since.Time))
		if deleting || h.Code != status.CodePaused {
			oldestHold = max(oldestHold, now.Sub(h.Since.Time))
		}
		if deleting {
			oldestDeletion = max(oldestDeletion, now.Sub(deletingSince))
		}
	})

	for labels, count := range counts {
		out <- prometheus.MustNewConstMetric(heldDesc, prometheus.GaugeValue, float64(count), labels[:]...)
	}
	for code, age := range ages {
		out <- prometheus.MustNewConstMetric(holdAgeDesc, prometheus.GaugeValue, age.Seconds(), chain, code)
	}
	out <- prometheus.MustNewConstMetric(oldestHoldDesc, prometheus.GaugeValue, oldestHold.Seconds(), chain)
	out <- prometheus.MustNewConstMetric(oldestDeletionDesc, prometheus.GaugeValue, oldestDeletion.Seconds(), chain)
}
