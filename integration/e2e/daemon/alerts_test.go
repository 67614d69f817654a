package daemon_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

const serviceName = "holdfast-20-1-0"

type (
	labels     = map[string]string
	series     struct{ Labels, Metric labels }
	ruleGroups struct {
		Groups []struct {
			Rules []struct {
				Name, Query, Health, State string
				Alerts                     []series
			}
		}
	}
)

// generalAlerts are tried here, and all others in dashboard_test.go.
var generalAlerts = []string{"HoldfastDeletionHeld", "HoldfastChainNotReady", "HoldfastWebhookTamperedWith", "HoldfastNeedsPerson"}

func TestPrometheusEvaluatesTheChartsAlerts(t *testing.T) {
	w := newWorld(t)
	program := e2e.Program(t, "prometheus")
	address := w.startPrometheus(program, w.holdDeletion().Address)

	type verdict struct {
		Health, State string
		Alerts        []series
	}
	want := map[string]verdict{
		"HoldfastDeletionHeld":        {"ok", "inactive", []series{}},
		"HoldfastChainNotReady":       {"ok", "inactive", []series{}},
		"HoldfastWebhookTamperedWith": {"ok", "inactive", []series{}},
		"HoldfastNeedsPerson": {"ok", "pending", []series{{Labels: labels{
			"alertname": "HoldfastNeedsPerson", "severity": "warning", "namespace": harness.OperatorNamespace, "service": serviceName,
			"chain": "tccp", "step": "credentials", "code": "SecretMissing",
		}}}},
	}
	queries := map[string]string{}
	w.Eventually(func() error {
		rules, err := ask[ruleGroups](address, "rules")
		got := map[string]verdict{}
		for _, group := range rules.Groups {
			for _, rule := range group.Rules {
				if slices.Contains(generalAlerts, rule.Name) {
					got[rule.Name], queries[rule.Name] = verdict{rule.Health, rule.State, rule.Alerts}, rule.Query
				}
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return errors.Join(err, fmt.Errorf("rules (-want +got):\n%s", diff))
		}
		return nil
	})

	// A rule that selects nothing is inactive too. With its threshold changed, each must find the chain.
	w.Eventually(func() error {
		answer, err := ask[struct{ Result []series }](address, "query?query="+url.QueryEscape(strings.Replace(queries["HoldfastWebhookTamperedWith"], "> 0", "== 0", 1)))
		if len(answer.Result) != 1 {
			return errors.Join(err, errors.New("the alert on the webhook selects no series"))
		}
		return nil
	})
	for name, threshold := range map[string][2]string{"HoldfastDeletionHeld": {"> 3600", "> 0"}, "HoldfastChainNotReady": {"== 0", "== 1"}} {
		contains(t, queries[name], threshold[0])
		query := "(" + strings.Replace(queries[name], threshold[0], threshold[1], 1) + `) and on (chain) holdfast_chain_ready{chain="tccp"}`
		found := []series{{Metric: labels{"namespace": harness.OperatorNamespace, "service": serviceName, "chain": "tccp"}}}
		w.Eventually(func() error {
			answer, err := ask[struct{ Result []series }](address, "query?query="+url.QueryEscape(query))
			if !cmp.Equal(found, answer.Result) {
				return errors.Join(err, fmt.Errorf("%s: want %v, got %v", query, found, answer.Result))
			}
			return nil
		})
	}
}

// startPrometheus loads the chart's rules, scrapes the targets with the labels
// that a ServiceMonitor would give, and returns the address of the API.
func (w *world) startPrometheus(program string, targets ...string) (address string) {
	t := w.T
	t.Helper()
	rendered, err := w.Run(t.Context(), "helm", "template", serviceName, harness.Path("helm", "holdfast"), "--namespace", harness.OperatorNamespace,
		"--set", "chains={tccp,guard},alerts.enabled=true", "--show-only", "templates/alerts.yaml")
	e2e.Must(t, err)
	objects, err := harness.Parse(rendered.Stdout)
	e2e.Must(t, err)
	rules, err := json.Marshal(objects[0].Object["spec"])
	e2e.Must(t, err)
	config := writeFile(t, "prometheus.yaml", fmt.Sprintf(`
global: {scrape_interval: 2s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: holdfast
    static_configs: [{targets: ["%s"], labels: {namespace: %q, service: %q}}]
`, writeFile(t, "rules.yaml", string(rules)), strings.Join(targets, `", "`), harness.OperatorNamespace, serviceName))

	// Older versions do not say which port they were given, so one is chosen for them.
	address, err = harness.FreeAddress()
	e2e.Must(t, err)

	log, err := os.Create(writeFile(t, "prometheus.log", ""))
	e2e.Must(t, err)
	defer log.Close()
	cmd := w.Command(t.Context(), program, "--config.file="+config, "--storage.tsdb.path="+t.TempDir(), "--web.listen-address="+address)
	cmd.Stderr = log
	e2e.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // reports the kill at the end of the test's context

	w.Eventually(func() error {
		if logged, err := os.ReadFile(log.Name()); !strings.Contains(string(logged), "Server is ready") {
			return errors.Join(err, fmt.Errorf("prometheus is not ready:\n%s", logged))
		}
		return nil
	})
	return address
}

func ask[T any](address, path string) (T, error) {
	var answer struct{ Data T }
	response, err := (&http.Client{Timeout: harness.WaitTimeout}).Get("http://" + address + "/api/v1/" + path)
	if err != nil {
		return answer.Data, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Data, err
}
