package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

func TestMain(m *testing.M) { e2e.Main(m) }

// version is a source tree and the binary that was built from it.
type version struct {
	harness.Version
	tree string
}

func newVersion(tree, binary string) version {
	return version{Version: harness.Version{Binary: binary, Chart: filepath.Join(tree, "helm", "holdfast")}, tree: tree}
}

func (v version) crds() string { return filepath.Join(v.Chart, "crds") }

// versions skips the test unless the Makefile has built the baseline.
func versions(t *testing.T) (baseline, current version) {
	t.Helper()
	tree := os.Getenv("COMPAT_BASELINE")
	if tree == "" {
		t.Skip("runs under `make compat`")
	}
	binary, err := harness.Binary()
	e2e.Must(t, err)
	return newVersion(tree, filepath.Join(tree, "bin", "holdfast")), newVersion(harness.Path(), binary)
}
