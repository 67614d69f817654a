package daemon_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func TestPrometheusHasDataForEveryPanelAndAlert(t *testing.T) {
	t.Parallel()
	program := e2e.Program(t, "prometheus")
	e, aws := e2e.Private(t, shared.Options), tccp.NewAWS(awssim.Config{})
	t.Cleanup(aws.Close)
	tccp.AllowScan(aws)
	w := &world{e, aws, tccp.NewCluster(e.Namespace, e.Release)}

	// The second release has no objects, counts the same orphans, and has no time for its scans.
	options, hurried := w.options(nil), w.options(map[string]any{"scan-timeout": "1ns"})
	options.Chains, options.Values = append(options.Chains, guard.Chain), guard.Values(guard.Kind{Resources: []string{"configmaps"}, ReadOnly: true})
	hurried.Release = "second"
	first, second := w.Daemon(options), w.Daemon(hurried)
	address := w.startPrometheus(program, first.Address, second.Address)

	kept := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "kept", Labels: labels{"guarded": "true"}}}
	g := guard.New("settings", "targets: {kind: ConfigMap, selector: {matchLabels: {guarded: 'true'}}}\napproval: {}")
	g.Labels = labels{lease.DefaultReleaseLabel: w.Release}
	w.Create(kept, g)
	e2e.Must(t, guard.AwaitInForce(t.Context(), w.Client, g, 1))
	aws.Log().Inject(sim.Fault{Effect: sim.Throttle, Match: sim.Action("cloudformation:DescribeStacks"), Times: 1})
	built := func(id string) tccp.World {
		c := tccp.NewCluster(w.Namespace, w.Release)
		c.ID = id
		cluster := tccp.NewWorld(e, aws, c)
		cluster.Build()
		return cluster
	}
	held, deleted, vanished := built("held"), built("deleted"), built("vanished")

	// A counter's first rise shows only if its zero has been scraped.
	w.awaitValues(address, `holdfast_guard_objections_total{result="refused"}`, "0")
	w.awaitValues(address, `holdfast_scan_failures_total`, "0", "0")
	if err := w.Client.Delete(t.Context(), kept); !apierrors.IsForbidden(err) {
		t.Fatalf("want a refusal, got %v", err)
	}
	w.Delete(held.Object, held.Tenant.Secret())
	deleted.Remove()
	w.Patch(vanished.Object, `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":"true"}}}`)
	vanished.Remove()
	w.Patch(vanished.Object, `{"metadata":{"finalizers":null}}`)
	w.Inventory(vanished.Object, v1alpha1.InventoryOrphaned)
	for _, d := range []*harness.Daemon{first, second} {
		_, err := d.Scan(t.Context(), w.Namespace+"/missing")
		e2e.Must(t, err)
	}

	queries := w.dashboardQueries()
	for _, panel := range queries {
		for _, query := range panel {
			w.awaitValues(address, "count("+query+") > bool 0", "1")
		}
	}
	w.awaitValues(address, "sum("+queries["Orphans on record"][0]+")", "1")
	w.awaitValues(address, queries["Held objects by reason"][0], "1", "1") // the cluster, and its Secret

	w.Eventually(func() error {
		rules, err := ask[ruleGroups](address, "rules")
		if err != nil {
			return err
		}
		for _, rule := range rules.Groups[0].Rules {
			if !slices.Contains(generalAlerts, rule.Name) && (rule.Health != "ok" || len(rule.Alerts) != 1) {
				err = errors.Join(err, fmt.Errorf("want one alert, got %+v", rule))
			}
		}
		return err
	})
}

// dashboardQueries are by the panels' titles, with the variables filled in as Grafana would.
func (w *world) dashboardQueries() map[string][]string {
	t := w.T
	t.Helper()
	rendered, err := w.Run(t.Context(), "helm", "template", serviceName, harness.Path("helm", "holdfast"),
		"--set", "chains={tccp},dashboard.enabled=true", "--show-only", "templates/dashboard.yaml")
	e2e.Must(t, err)
	objects, err := harness.Parse(rendered.Stdout)
	e2e.Must(t, err)
	equal(t, "the sidecar's label", "1", objects[0].GetLabels()["grafana_dashboard"])
	text, _, err := unstructured.NestedString(objects[0].Object, "data", "holdfast.json")
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	e2e.Must(t, errors.Join(err, json.Unmarshal([]byte(text), &dashboard)))

	queries, variables := map[string][]string{}, strings.NewReplacer("$namespace", harness.OperatorNamespace, "$__rate_interval", "10m")
	for _, panel := range dashboard.Panels {
		equal(t, "whether "+panel.Title+" has queries", panel.Type != "row", len(panel.Targets) > 0)
		for _, target := range panel.Targets {
			queries[panel.Title] = append(queries[panel.Title], variables.Replace(target.Expr))
		}
	}
	return queries
}

// awaitValues waits until a query gives exactly these.
func (w *world) awaitValues(address, query string, want ...string) {
	w.T.Helper()
	w.Eventually(func() error {
		answer, err := ask[struct{ Result []struct{ Value [2]any } }](address, "query?query="+url.QueryEscape(query))
		var got []string
		for _, sample := range answer.Result {
			got = append(got, fmt.Sprint(sample.Value[1]))
		}
		if !slices.Equal(want, got) {
			return errors.Join(err, fmt.Errorf("%s: want %q, got %q", query, want, got))
		}
		return nil
	})
}
