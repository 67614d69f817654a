package compat

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/exp/apidiff"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// These tests feed each check something broken, to show that it can fail.

const statusSource = `
type Phase string
const PhaseReady Phase = "Ready"
type Hold struct { Code string "json:\"code,omitempty\"" }
type Status struct {
	Phase Phase "json:\"phase\""
	Hold  *Hold "json:\"hold\""
	Count int   "json:\"count\""
}
func (Status) Held() bool { return false }
func Read() Status { return Status{} }
`

const aliasSource = `
import "example.com/m/pkg/chain/internal/status"
type (Phase = status.Phase; Hold = status.Hold; Status = status.Status)
const PhaseReady = status.PhaseReady
func Read() Status { return status.Read() }
`

// smallModule declares the source in pkg/chain, or else in an internal package behind aliases.
func smallModule(t *testing.T, source string, aliased bool) *apidiff.Module {
	t.Helper()
	files := fstest.MapFS{
		"go.mod":             {Data: []byte("module example.com/m\ngo 1.24\n")},
		"pkg/chain/chain.go": {Data: []byte("package chain" + source)},
		"pkg/cli/cli.go":     {Data: []byte("package cli\nimport \"example.com/m/pkg/chain\"\nfunc Show(chain.Status) {}")},
	}
	if aliased {
		files["pkg/chain/chain.go"].Data = []byte("package chain" + aliasSource)
		files["pkg/chain/internal/status/status.go"] = &fstest.MapFile{Data: []byte("package status" + source)}
	}
	tree := t.TempDir()
	e2e.Must(t, os.CopyFS(tree, files))
	return loadPkg(t, tree)
}

func TestBrokenTypesAreFound(t *testing.T) {
	versions(t)
	tests := map[string]struct {
		old, new          string
		wantAPI, wantJSON []string
	}{
		"nothing changes":  {},
		"a field is added": {old: "Count int ", new: "More bool; Count int "},
		"a field goes": {
			old: `Count int   "json:\"count\""`, wantAPI: []string{"./pkg/chain.Status.Count: removed"},
			wantJSON: []string{"pkg/chain.Status.count: number"},
		},
		"a field gets another type": {
			old: "Code string", new: "Code int", wantAPI: []string{"./pkg/chain.Hold.Code: changed from string to int"},
			wantJSON: []string{"pkg/chain.Hold.code: string", "pkg/chain.Status.hold.code: string"},
		},
		"a field gets another JSON name": {old: `\"phase\"`, new: `\"stage\"`, wantJSON: []string{"pkg/chain.Status.phase: string"}},
		"a method goes":                  {old: "Held()", new: "held()", wantAPI: []string{"./pkg/chain.Status.Held: removed"}},
		"a constant changes":             {old: `"Ready"`, new: `"Done"`, wantAPI: []string{`./pkg/chain.PhaseReady: value changed from "Ready" to "Done"`}},
	}
	for layout, aliased := range map[string][2]bool{"in place": {false, false}, "on the move behind aliases": {false, true}, "behind aliases": {true, true}} {
		before := smallModule(t, statusSource, aliased[0])
		for name, tc := range tests {
			t.Run(name+" "+layout, func(t *testing.T) {
				after := smallModule(t, strings.Replace(statusSource, tc.old, tc.new, 1), aliased[1])
				gone, err := goneJSONFields(before, after)
				e2e.Must(t, err)
				// A type behind an alias is reported under both of its names.
				equal(t, tc.wantJSON, slices.DeleteFunc(gone, func(field string) bool { return strings.Contains(field, "/internal/") }))
				equal(t, tc.wantAPI, incompatibleChanges(before, after))
			})
		}
	}
}

func TestABrokenCommandLineIsFound(t *testing.T) {
	baseline, _ := versions(t)
	broken := filepath.Join(t.TempDir(), "holdfast")
	script := fmt.Sprintf(`#!/bin/sh
case "$*" in "plan "*--as-uid=*) echo "unknown flag: --as-uid"; exit 1; esac
%q "$@" | grep -v -e '^--dry-run' -e '^  version '
`, baseline.Binary)
	e2e.Must(t, os.WriteFile(broken, []byte(script), 0o700))
	equal(t, []string{
		"command holdfast version",
		"flag holdfast handover --dry-run",
		"flag holdfast plan --as-uid",
		"flag holdfast version --help",
		"flag holdfast version -h",
	}, flagsOf(t, baseline.Binary).goneIn(flagsOf(t, broken)))
}

func TestABrokenChartIsFound(t *testing.T) {
	baseline, _ := versions(t)
	const records = "crds/holdfast.dev_teardownrecords.yaml"
	for name, tc := range map[string]struct{ file, old, new, want string }{
		"a default goes":     {"values.yaml", "replicas: 1", "", "default in values.replicas: number"},
		"a setting goes":     {"values.schema.json", `"aws-endpoint"`, `"aws-url"`, "values.settings.aws-endpoint"},
		"a chain goes":       {"values.schema.json", `"bastion",`, "", "values.chains[] = bastion"},
		"a CRD's field goes": {records, " reason:", " why:", "CRD teardownrecords.holdfast.dev v1alpha1.spec.reason"},
		"a CRD is unserved":  {records, "served: true", "served: false", "CRD teardownrecords.holdfast.dev v1alpha1"},
	} {
		t.Run(name, func(t *testing.T) {
			broken := t.TempDir()
			e2e.Must(t, os.CopyFS(broken, os.DirFS(baseline.Chart)))
			file := filepath.Join(broken, tc.file)
			content, err := os.ReadFile(file)
			e2e.Must(t, err)
			e2e.Must(t, os.WriteFile(file, bytes.ReplaceAll(content, []byte(tc.old), []byte(tc.new)), 0o600))
			if gone := chartOf(t, baseline.Chart).goneIn(chartOf(t, broken)); !slices.Contains(gone, tc.want) {
				t.Errorf("want %q among %q", tc.want, gone)
			}
		})
	}
}

func TestABrokenServerIsFound(t *testing.T) {
	baseline, _ := versions(t)
	routes, err := routesOf(baseline.tree)
	e2e.Must(t, err)
	observe := func(bodies map[string]string) surface {
		mux := http.NewServeMux()
		for route, body := range bodies {
			mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
		}
		server := httptest.NewServer(mux)
		defer server.Close()
		s, daemon := newSurface(), &harness.Daemon{Address: server.Listener.Addr().String()}
		e2e.Must(t, s.addRoutes(daemon, routes))
		e2e.Must(t, s.addMetrics(daemon))
		return s
	}
	before := observe(map[string]string{"/readyz": "ok", "/version": `{"name":"a","platform":"b"}`, "/metrics": "holdfast_a{chain=\"x\",step=\"y\"} 1\nholdfast_b 1\n"})
	after := observe(map[string]string{"/version": `{"name":"a"}`, "/metrics": "holdfast_a{chain=\"x\"} 1\n"})
	equal(t, []string{"metric holdfast_a{step}", "metric holdfast_b: UNTYPED", "route /readyz answers 200", "route /version.platform: string"}, before.goneIn(after))
}

// The test plays a version that stores a newer status format for the bastion, and lets the AWSCluster go too early.
func TestABrokenTeardownIsFound(t *testing.T) {
	baseline, current := versions(t)
	r := start(t, current, tccpScenario, bastionScenario)
	leaked, unreadable := r.scenarios[0], r.scenarios[1]
	r.begin()
	e2e.Must(t, r.daemon.Stop())
	r.Patch(leaked.object, `{"metadata":{"finalizers":null}}`)
	r.Patch(unreadable.object, `{"metadata":{"annotations":{%q:%q}}}`, chain.StatusAnnotation(unreadable.chain), `{"version":1000}`)
	e2e.Must(t, r.daemon.SwitchTo(t.Context(), baseline.Version))
	r.Gone(leaked.credentials...)
	r.Eventually(func() error { return r.hasSeries(`code="` + chain.CodeStatusTooNew + `"`) })

	// The baseline has given its answer, so there is no need to sit out the wait for the Bastion.
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	leftovers := leaked.leftovers
	leaked.leftovers = func(ctx context.Context) error {
		defer giveUp()
		return leftovers(ctx)
	}
	got := fmt.Sprint(r.finish(ctx))
	for _, want := range []string{"in AWS, got", "want cli gone"} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in the verdict: %s", want, got)
		}
	}
	r.Get(unreadable.object)
}

func equal(t *testing.T, want, got []string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
