package daemon_test

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// holdDeletion starts a daemon, and has it hold a deletion whose credentials are lost.
func (w *world) holdDeletion() *harness.Daemon {
	w.T.Helper()
	d := w.Daemon(w.options(nil))
	object, secret := w.build(), w.cluster.Secret()
	w.Delete(secret)
	w.Patch(secret, `{"metadata":{"finalizers":null}}`)
	w.remove()
	w.Held(object, tccp.Chain, "SecretMissing")
	w.Eventually(func() error {
		if !strings.Contains(get(w.T, d, "/metrics").Body, `code="SecretMissing",deleting="true",needs_person="true"`) {
			return errors.New("the metrics do not show the held deletion")
		}
		return nil
	})
	return d
}

func TestTheMetricsAreAsDocumentedAndNameNoObject(t *testing.T) {
	w := newWorld(t)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(get(t, w.holdDeletion(), "/metrics").Body))
	e2e.Must(t, err)

	documented, served := documentedMetrics(t), map[string][]string{}
	// It has no series before a guard objects, which the tests of guards see to.
	delete(documented, "holdfast_guard_objections_total")
	private := []string{w.Namespace, w.cluster.ID, w.cluster.Account}
	for name, family := range families {
		var labels []string
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetName())
				if slices.ContainsFunc(private, func(word string) bool { return strings.Contains(label.GetValue(), word) }) {
					t.Errorf("%s has the label %s=%q", name, label.GetName(), label.GetValue())
				}
			}
		}
		if _, listed := documented[name]; listed || strings.HasPrefix(name, "holdfast_") {
			served[name] = slices.Compact(slices.Sorted(slices.Values(labels)))
		}
	}
	equal(t, "metrics and their labels", documented, served)
}

// documentedMetrics maps each name in the manual's table to its sorted labels.
func documentedMetrics(t *testing.T) map[string][]string {
	t.Helper()
	page, err := os.ReadFile(harness.Path("docs", "operations.md"))
	e2e.Must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Metrics\n")
	section, _, _ = strings.Cut(section, "\n## ")

	word, metrics := regexp.MustCompile(`\w+`), map[string][]string{}
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); strings.HasPrefix(line, "| `") {
			for _, name := range word.FindAllString(cells[1], -1) {
				metrics[name] = slices.Sorted(slices.Values(word.FindAllString(cells[2], -1)))
			}
		}
	}
	return metrics
}
