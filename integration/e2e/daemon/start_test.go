package daemon_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/cleanup"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/project"
)

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	e2e.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestTheBinaryReportsItsVersionOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	e, dir := shared.Env(t), t.TempDir()
	binary, err := harness.Binary()
	e2e.Must(t, err)
	// Copied by another process: a file that this one had open for writing could be busy in a parallel test's fork.
	_, err = e.Run(t.Context(), "cp", binary, filepath.Join(dir, "holdfast"))
	e2e.Must(t, err)

	cmd := e.Command(t.Context(), "./holdfast", "version")
	cmd.Dir = dir
	output, err := cmd.Output()
	e2e.Must(t, err)
	contains(t, string(output), "holdfast "+project.Version+" go", runtime.GOOS+"/"+runtime.GOARCH)
}

func TestABadSettingFailsAtStartAndNamesTheCause(t *testing.T) {
	t.Parallel()
	e := shared.Env(t)
	for arg, cause := range map[string]string{
		"--chains=tcpp":    `--chains "tcpp": choose from tccp, bastion`,
		"--log-level=loud": `--log-level "loud": choose from debug, info, error`,
		"--wokers=2":       "unknown flag: --wokers",
		"--config=" + writeFile(t, "config.yaml", "workers: 2\nrelaese: 1.0.0\n"): `line 2: key "relaese": no such setting`,
	} {
		ctx, cancel := context.WithTimeout(t.Context(), harness.WaitTimeout)
		output, err := e.Run(ctx, "holdfast", "daemon", "--chains=cleanup", "--listen-address=127.0.0.1:0", arg)
		cancel()
		equal(t, arg+": exit code", 1, harness.ExitCode(err))
		equal(t, arg+": log", "", output.Stdout)
		contains(t, output.Stderr, cause)
	}
}

func TestAnUnquotedReleaseInAConfigFileKeepsItsZero(t *testing.T) {
	w := newWorld(t)
	options := w.options(nil)
	options.Release = "20.1"
	d := w.Daemon(options).Replica()
	d.Args = []string{"daemon", "--config", writeFile(t, "config.yaml", fmt.Sprintf(
		"chains: [tccp]\nrelease: 20.10\nnamespace: %s\npoll-interval: 100ms\naws-endpoint: %s\n", harness.OperatorNamespace, w.aws.URL("configured")))}
	e2e.Must(t, d.Start(t.Context()))
	w.Supervise(d)

	w.cluster.Release = "20.10"
	equal(t, "claim", d.Claim, w.build().GetAnnotations()[chain.OwnerAnnotation(tccp.Chain)])
	contains(t, d.Claim, "/holdfast-20-10-")
}

func TestTheProfilerIsServedOnlyOnItsOwnAddress(t *testing.T) {
	w := newWorld(t)
	address, err := harness.FreeAddress()
	e2e.Must(t, err)
	d := w.Daemon(w.options(map[string]any{"pprof-address": address}))
	equal(t, "beside /metrics", http.StatusNotFound, get(t, d, "/debug/pprof/").Status)
	contains(t, get(t, &harness.Daemon{Address: address}, "/debug/pprof/").Body, "goroutine")
}

func TestAMissingCRDIsReportedUntilItArrives(t *testing.T) {
	t.Parallel()
	e := e2e.Private(t, harness.ClusterOptions{}) // a new CRD restarts the other tests' chains
	d := e.Daemon(harness.DaemonOptions{Chains: []string{cleanup.Chain}, NoWait: true})
	const cause = "does not serve Cluster.management.cattle.io"
	e.Eventually(func() error {
		if !strings.Contains(d.Logs(), cause) {
			return errors.New("the missing CRD is not logged")
		}
		return nil
	})
	waiting := get(t, d, "/readyz")
	equal(t, "/readyz", http.StatusServiceUnavailable, waiting.Status)
	contains(t, waiting.Body, "chain cleanup", cause)
	equal(t, "/healthz", http.StatusOK, get(t, d, "/healthz").Status)
	contains(t, get(t, d, "/metrics").Body, `holdfast_chain_ready{chain="cleanup"} 0`)

	e2e.Must(t, e.InstallCRDs(cleanup.CRDs()...))
	e2e.Must(t, d.AwaitReady(t.Context()))
	stranded := cleanup.New(e.Namespace, "retired", e.Release).Rancher
	e.Create(stranded)
	e.Delete(stranded)
	e.Gone(stranded)

	e2e.Must(t, d.Stop())
	logged := messages(t, d.Logs())
	equal(t, "times that the cause is logged as an error", 1, strings.Count(strings.Join(logged["error"], "\n"), cause))
	contains(t, strings.Join(logged["debug"], "\n"), "Starting workers")
}
