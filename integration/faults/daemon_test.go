package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// daemon is the real binary.
type daemon struct {
	cluster *harness.Cluster
	options harness.DaemonOptions
	process *harness.Daemon
}

// daemon runs the scenario's chain through a proxy, with the permissions that the chart gives it.
func (r *run) daemon(options harness.DaemonOptions) *daemon {
	account, err := once(r.scenario.chain, func() (*rest.Config, error) {
		ctx := r.T.Context()
		if err := r.EnsureNamespace(ctx, harness.OperatorNamespace); err != nil {
			return nil, err
		}
		installed, err := r.Install(ctx, "holdfast-"+r.scenario.chain, map[string]any{"chains": []string{r.scenario.chain}})
		if err != nil {
			return nil, err
		}
		return clientcmd.BuildConfigFromFlags("", installed.Kubeconfig)
	})
	e2e.Must(r.T, err)

	// The matrix loads the machine more than any other test does.
	settings := map[string]any{"log-level": "info", "lease-duration": "120s"}
	maps.Copy(settings, options.Settings)
	options.Chains, options.Release, options.Settings, options.NoWait = []string{r.scenario.chain}, r.Release, settings, true
	options.Env = append(options.Env, "GOGC="+lazyCollection)
	options.Kubeconfig = filepath.Join(r.T.TempDir(), "kubeconfig")
	e2e.Must(r.T, os.WriteFile(options.Kubeconfig, r.proxyTo("kube", account, r.Namespace), 0o600))
	return &daemon{cluster: r.Cluster, options: options}
}

var shared sync.Map

// once builds what all runs share, when the first of them asks.
func once[T any](key string, build func() (T, error)) (T, error) {
	first, _ := shared.LoadOrStore(key, sync.OnceValues(build))
	return first.(func() (T, error))()
}

func (d *daemon) start(ctx context.Context) (err error) {
	if d.process != nil {
		return d.process.Start(ctx)
	}
	d.process, err = d.cluster.StartDaemon(ctx, d.options)
	return err
}

// kill also reports what no fault excuses.
func (d *daemon) kill(ctx context.Context) error {
	if d.process == nil {
		return nil
	}
	var problems []error
	if !d.process.Running() {
		problems = append(problems, errors.New("holdfast ended by itself"))
	}
	d.process.Kill()
	for line := range strings.Lines(d.logs()) {
		if strings.Contains(line, "DATA RACE") || strings.Contains(line, "panic") || strings.Contains(line, "is forbidden: User") {
			problems = append(problems, fmt.Errorf("holdfast logged: %s", line))
			break
		}
	}
	return errors.Join(append(problems, d.process.SkipLeaseWait(ctx))...)
}

func (d *daemon) logs() string { return d.process.Logs() }
