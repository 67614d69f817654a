// Package cloudmetrics counts the calls to every cloud under one name.
package cloudmetrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Result is how a call ended.
type Result string

// The results. An answer of "not found" is a call that failed.
const (
	OK        Result = "ok"
	Failed    Result = "failed"
	Throttled Result = "throttled"
)

// No label is called "service", since a ServiceMonitor adds its own.
var calls = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "holdfast_cloud_calls_total",
	Help: "Requests sent to a cloud.",
}, []string{"cloud", "api", "operation", "result"})

// Observe counts one request. No argument may name an account or a resource.
func Observe(cloud, api, operation string, result Result) {
	calls.WithLabelValues(cloud, api, operation, string(result)).Inc()
}
