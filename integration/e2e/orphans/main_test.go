package orphans_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// The command reads the whole cluster, so each test has one to itself.
func TestMain(m *testing.M) { e2e.Main(m) }

type world struct{ *e2e.Env }

func newWorld(t *testing.T, options harness.ClusterOptions) world {
	t.Parallel()
	return world{e2e.Private(t, options)}
}

// orphans requires an exit code and phrases, however they are wrapped, and returns all that was printed.
func (w world) orphans(args string, exit int, phrases ...string) string {
	w.T.Helper()
	output, err := w.Run(w.T.Context(), "holdfast", append([]string{"orphans"}, strings.Fields(args)...)...)
	w.T.Logf("$ holdfast orphans %s\n%s%s", args, output.Stdout, output.Stderr)
	if got := harness.ExitCode(err); got != exit {
		w.T.Fatalf("exit code %d, want %d", got, exit)
	}
	text := strings.Join(strings.Fields(strings.ReplaceAll(output.Stdout+output.Stderr, "\\\n", "")), " ")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			w.T.Errorf("the output lacks %q", phrase)
		}
	}
	return text
}

// lists requires exactly these entries of -o json, each as "section cause name".
func (w world) lists(want ...string) {
	w.T.Helper()
	output, err := w.Run(w.T.Context(), "holdfast", "orphans", "-o", "json")
	type entry struct {
		Cause  string
		Object hold.Ref
	}
	var answer struct {
		Version                           int
		Orphans, LeftOnPurpose, Elsewhere []entry
	}
	e2e.Must(w.T, errors.Join(err, json.Unmarshal([]byte(output.Stdout), &answer)))
	var got []string
	for section, entries := range map[string][]entry{"orphans": answer.Orphans, "leftOnPurpose": answer.LeftOnPurpose, "elsewhere": answer.Elsewhere} {
		for _, e := range entries {
			got = append(got, fmt.Sprint(section, " ", e.Cause, " ", e.Object.Name))
		}
	}
	if slices.Sort(got); answer.Version != 1 || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		w.T.Fatalf("want version 1 with %q, got version %d with %q", want, answer.Version, got)
	}
}
