// Package e2e adapts the harness to tests. The packages below it each share one
// API server, on which every test has its own namespace, release and daemon.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

// Shared is a cluster that starts when the first test of a package asks for it.
type Shared struct {
	Options harness.ClusterOptions
	// BeforeStop ends what the tests have shared. Its error fails the package.
	BeforeStop func() error

	once    sync.Once
	cluster *harness.Cluster
	err     error
}

// Main is the body of a TestMain.
func Main(m *testing.M, clusters ...*Shared) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		panic(err)
	}
	m.Run()
	var failure error
	for _, s := range clusters {
		if s.BeforeStop != nil {
			failure = errors.Join(failure, s.BeforeStop())
		}
		if s.cluster != nil {
			if err := s.cluster.Stop(); err != nil {
				fmt.Fprintln(os.Stderr, "stopping the cluster:", err)
			}
		}
	}
	if failure != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", failure)
		os.Exit(1)
	}
}

// Env is one test's corner of a cluster. Its methods fail the test instead of returning errors.
type Env struct {
	*harness.Cluster
	T *testing.T
	// Namespace exists and is empty. Release is a label value that no other test uses.
	Namespace, Release string
}

// Env returns a fresh corner of the shared cluster.
func (s *Shared) Env(t *testing.T) *Env {
	t.Helper()
	skipIfShort(t)
	s.once.Do(func() { s.cluster, s.err = harness.StartCluster(s.Options) })
	Must(t, s.err)
	return newEnv(t, s.cluster)
}

// Private starts a cluster for one test, such as one that removes CRDs.
func Private(t *testing.T, options harness.ClusterOptions) *Env {
	t.Helper()
	skipIfShort(t)
	cluster, err := harness.StartCluster(options)
	Must(t, err)
	t.Cleanup(func() { Must(t, cluster.Stop()) })
	return newEnv(t, cluster)
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs an API server")
	}
}

func newEnv(t *testing.T, cluster *harness.Cluster) *Env {
	t.Helper()
	id := rand.String(6)
	e := &Env{Cluster: cluster, T: t, Namespace: "test-" + id, Release: "1.0.0-" + id}
	Must(t, cluster.EnsureNamespace(t.Context(), e.Namespace))
	return e
}

// Must fails the test on an error. A missing program only skips it, except in CI.
func Must(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, harness.ErrProgramMissing) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Program returns the path of a program that the test cannot do without.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := harness.Program(name)
	Must(t, err)
	return path
}

// Sample returns a file of the upstream samples, and skips the test outside conformance runs.
func Sample(t testing.TB, path string) string {
	t.Helper()
	if harness.Upstream() == "" {
		t.Skip("runs under `make conformance`")
	}
	content, err := os.ReadFile(filepath.Join(harness.Upstream(), "samples", path))
	Must(t, err)
	return string(content)
}

// Daemon starts holdfast for the test's release, unless the options name another.
// When the test ends, it must stop cleanly and must have met no data race, panic
// or missing permission.
func (e *Env) Daemon(options harness.DaemonOptions) *harness.Daemon {
	e.T.Helper()
	if options.Release == "" {
		options.Release = e.Release
	}
	d, err := e.StartDaemon(e.T.Context(), options)
	Must(e.T, err)
	e.Supervise(d)
	return d
}

// Supervise gives a daemon that the test started itself the same end as Daemon does.
func (e *Env) Supervise(d *harness.Daemon) {
	e.T.Cleanup(func() {
		if err := d.Stop(); err != nil {
			e.T.Errorf("holdfast did not stop cleanly: %v", err)
		}
		if err := CheckLogs(d); err != nil {
			e.T.Error(err)
		}
		if lines := strings.Split(d.Logs(), "\n"); e.T.Failed() {
			e.T.Logf("end of holdfast's log:\n%s", strings.Join(lines[max(0, len(lines)-25):], "\n"))
		}
	})
}

// CheckLogs returns the first line of each kind that shows a data race, a panic or a missing permission.
func CheckLogs(d *harness.Daemon) (problems error) {
	lines := strings.Split(d.Logs(), "\n")
	for _, sign := range []string{"DATA RACE", "panic", `is forbidden: User \"system:serviceaccount:` + harness.OperatorNamespace + ":"} {
		if i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, sign) }); i >= 0 {
			problems = errors.Join(problems, fmt.Errorf("holdfast logged: %s", lines[i]))
		}
	}
	return problems
}
