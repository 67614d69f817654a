package daemon_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

var shared = &e2e.Shared{Options: harness.ClusterOptions{CRDs: []string{tccp.CRDs()}}}

func TestMain(m *testing.M) { e2e.Main(m, shared) }

// world is one cluster for the tccp chain, which gives the daemon something to do.
type world struct {
	*e2e.Env
	aws     *awssim.Sim
	cluster tccp.Cluster
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	e, aws := shared.Env(t), tccp.NewAWS(awssim.Config{})
	t.Cleanup(aws.Close)
	return &world{e, aws, tccp.NewCluster(e.Namespace, e.Release)}
}

func (w *world) options(settings map[string]any) harness.DaemonOptions {
	all := tccp.Settings(w.aws.URL("holdfast"))
	maps.Copy(all, settings)
	return harness.DaemonOptions{Chains: []string{tccp.Chain}, Settings: all}
}

func (w *world) build() *unstructured.Unstructured {
	w.T.Helper()
	object := w.cluster.AWSCluster()
	w.Create(w.cluster.Secret(), w.cluster.ControlPlane("a"), object)
	w.Ready(object, tccp.Chain)
	return object
}

func (w *world) remove() {
	w.T.Helper()
	w.Delete(w.cluster.AWSCluster(), w.cluster.ControlPlane("a"))
}

type reply struct {
	Status int
	Body   string
}

func get(t *testing.T, d *harness.Daemon, path string) reply {
	t.Helper()
	status, body, err := d.Get(path)
	e2e.Must(t, err)
	return reply{status, body}
}

// messages groups a log by level. Every line must be JSON with a level, a time and a message.
func messages(t *testing.T, log string) map[string][]string {
	t.Helper()
	byLevel := map[string][]string{}
	for line := range strings.Lines(log) {
		var entry struct{ Level, Time, Message string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Level == "" || entry.Time == "" || entry.Message == "" {
			t.Errorf("not a log entry: %s", line)
		}
		byLevel[entry.Level] = append(byLevel[entry.Level], entry.Message)
	}
	return byLevel
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
