package faults

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// versionIn is the binary and the chart of a source tree in which make build has run. Without a tree, they are this one's.
func versionIn(tree string) harness.Version {
	if tree == "" {
		return harness.Version{}
	}
	return harness.Version{Binary: filepath.Join(tree, "bin", "holdfast"), Chart: filepath.Join(tree, "helm", "holdfast")}
}

// harmsOfTheBaseline are runs that version 0.1.0 fails.
var harmsOfTheBaseline = []struct {
	scenario *scenario
	trial    string
	harm     breach
}{
	{takenOverScenario, "copy@rest", trespassed},
	{takenOverScenario, "restore-elsewhere@rest", trespassed},
	{takenOverScenario, "move@rest", trespassed},
	{networkScenario, "remove-crd@rest", unmeant},
	{networkScenario, "replace-with-another@rest", leaked},
	{networkScenario, "web-page@delete.ec2:DescribeVolumes.1", unknown},
}

func TestTheBaselineFails(t *testing.T) {
	tree := os.Getenv("COMPAT_BASELINE")
	if tree == "" {
		t.Skip("runs under `make compat`")
	}
	for _, c := range harmsOfTheBaseline {
		t.Run(c.trial, func(t *testing.T) {
			t.Parallel()
			c.scenario.mustBreach(t, c.trial, options{version: versionIn(tree)}, c.harm)
		})
	}
}

func TestThisTreePassesWhatTheBaselineFails(t *testing.T) {
	for _, c := range harmsOfTheBaseline {
		t.Run(c.trial, func(t *testing.T) {
			t.Parallel()
			disturbed, err := parseTrial(c.trial)
			e2e.Must(t, err)
			if !c.scenario.mustPass(t, disturbed).fired {
				t.Error("the point never came")
			}
		})
	}
}
