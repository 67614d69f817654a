package compat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// observe returns what the running version shows while every teardown is held.
func (r *run) observe(ctx context.Context, routes []string) (surface, error) {
	s := newSurface()
	problems := []error{s.addRoutes(r.daemon, routes), s.addMetrics(r.daemon), r.addOutput(ctx, s, "explain -A", "explain", "-A")}
	for _, sc := range r.scenarios {
		problems = append(problems, r.addObject(ctx, s, sc))
	}
	return s, errors.Join(problems...)
}

var routePattern = regexp.MustCompile(`\.Handle(?:Func)?\("GET (/[^"]*)"`)

// routesOf reads the routes from the source, since a server does not list them.
func routesOf(tree string) (routes []string, err error) {
	source, err := os.ReadFile(filepath.Join(tree, "server", "server.go"))
	for _, match := range routePattern.FindAllSubmatch(source, -1) {
		routes = append(routes, string(match[1]))
	}
	if len(routes) == 0 {
		return nil, errors.Join(err, fmt.Errorf("found no route in %s", tree))
	}
	return routes, nil
}

func (s surface) addRoutes(d *harness.Daemon, routes []string) error {
	for _, route := range routes {
		status, body, err := d.Get(route)
		if err != nil {
			return err
		}
		s.addf("route %s answers %d", route, status)
		if json.Valid([]byte(body)) {
			err = s.addJSON("route "+route, body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addMetrics leaves out those of the Go runtime and the Kubernetes libraries, which are not ours to promise.
func (s surface) addMetrics(d *harness.Daemon) error {
	_, body, err := d.Get("/metrics")
	if err != nil {
		return err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(body))
	for name, family := range families {
		if !strings.HasPrefix(name, "holdfast_") && !strings.HasPrefix(name, "operatorkit_") {
			continue
		}
		s.addf("metric %s: %s", name, family.GetType())
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				s.addf("metric %s{%s}", name, label.GetName())
			}
		}
	}
	return err
}

// addObject adds what a chain has stored on its object, and what the commands say about it.
func (r *run) addObject(ctx context.Context, s surface, sc *scenario) error {
	kind, err := r.Client.GroupVersionKindFor(sc.object)
	if err = errors.Join(err, r.Refresh(ctx, sc.object)); err != nil {
		return err
	}
	for _, finalizer := range sc.object.GetFinalizers() {
		s.addf("%s: finalizer %s", sc.chain, finalizer)
	}
	for key := range sc.object.GetAnnotations() {
		s.addf("%s: annotation %s", sc.chain, key)
	}
	status, err := chain.ReadStatus(sc.object, sc.chain)
	for _, step := range status.Steps {
		s.addf("%s: step %s", sc.chain, step)
	}
	target := strings.ToLower(kind.GroupKind().String()) + "/" + sc.object.GetName()
	return errors.Join(err,
		s.addJSON(sc.chain+": status", sc.object.GetAnnotations()[chain.StatusAnnotation(sc.chain)]),
		r.addOutput(ctx, s, sc.chain+": explain", "explain", target, "--namespace="+sc.object.GetNamespace()),
		r.addOutput(ctx, s, sc.chain+": plan", "plan", target, "--namespace="+sc.object.GetNamespace()))
}

func (r *run) addOutput(ctx context.Context, s surface, name string, args ...string) error {
	output, err := r.Run(ctx, r.running.Binary, append(args, "--output=json")...)
	if err != nil {
		return err
	}
	return s.addJSON(name, output.Stdout)
}

func (s surface) addJSON(name, text string) error {
	var document any
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.addFields(name, document)
	return nil
}
