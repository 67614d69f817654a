package faults

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

// versionIn is the binary and the chart of a source tree in which make build has run. Without a tree, they are this one's.
func versionIn(tree string) harness.Version {
	if tree == "" {
		return harness.Version{}
	}
	return harness.Version{Binary: filepath.Join(tree, "bin", "holdfast"), Chart: filepath.Join(tree, "helm", "holdfast")}
}

// harmsOfTheBaseline are runs of tccp that version 0.1.0 fails. Every sample has them, so this tree is known to pass them.
var harmsOfTheBaseline = map[string]breach{
	"copy@rest":                             trespassed,
	"restore-elsewhere@rest":                trespassed,
	"move@rest":                             trespassed,
	"remove-crd@rest":                       unmeant,
	"replace-with-another@rest":             leaked,
	"web-page@delete.ec2:DescribeVolumes.1": unknown,
}

func TestTheBaselineFails(t *testing.T) {
	tree := os.Getenv("COMPAT_BASELINE")
	if tree == "" {
		t.Skip("runs under `make compat`")
	}
	for name, harm := range harmsOfTheBaseline {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tccpScenario.mustBreach(t, name, options{version: versionIn(tree)}, harm)
		})
	}
}
