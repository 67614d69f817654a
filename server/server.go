// Package server answers /healthz, /readyz, /metrics and /version, and on a port of its own the API server's admission requests.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/giantswarm/micrologger"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/holdfast-operator/holdfast/pkg/project"
)

const readHeaderTimeout = 10 * time.Second

// New returns a server that is ready whenever the chains and the webhook return nil. The webhook
// also has a route of its own, so that another chain's missing CRD need not take it out of service.
func New(chains, webhook func() error, metrics prometheus.Gatherer) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", check(func() error { return nil }))
	mux.Handle("GET /readyz", check(func() error { return errors.Join(chains(), webhook()) }))
	mux.Handle("GET /readyz/webhook", check(webhook))
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(project.CurrentBuild()) // fails only if the caller hung up
	})
	return &http.Server{Handler: mux, ReadHeaderTimeout: readHeaderTimeout}
}

func check(problem func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := problem(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// NewWebhook returns a server that takes an admission request on any path, since --webhook-url may have one.
func NewWebhook(admit http.Handler, logger micrologger.Logger) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("POST /", admit)
	return &http.Server{Handler: mux, ReadHeaderTimeout: readHeaderTimeout, ErrorLog: log.New(debugWriter{logger}, "", 0)}
}

// debugWriter keeps net/http's plain lines, such as those on a failed handshake, out of a log that is all JSON.
type debugWriter struct{ logger micrologger.Logger }

func (w debugWriter) Write(line []byte) (int, error) {
	w.logger.Debug(context.Background(), strings.TrimSpace(string(line)))
	return len(line), nil
}
