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

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

// daemon is the real binary.
type daemon struct {
	cluster *harness.Cluster
	options harness.DaemonOptions
	process *harness.Daemon
	// shortLease is set if it may lose its Lease, and then ends by itself.
	shortLease bool
}

// daemons run the scenario's chain through a proxy, with the permissions that the chart gives
// it. connect returns the options that lead to the simulators under the caller's name.
func (r *run) daemons(connect func(caller string) harness.DaemonOptions) func(deployment) operator {
	return func(d deployment) operator {
		installed, err := r.install(d)
		e2e.Must(r.T, err)
		account, err := clientcmd.BuildConfigFromFlags("", installed.Kubeconfig)
		e2e.Must(r.T, err)

		// The matrix loads the machine more than any other test does, and an act keeps a write waiting.
		settings := map[string]any{"log-level": "info", "lease-duration": "120s", "gardenlet-request-timeout": "2m"}
		if r.scenario.alone {
			settings["webhook-name"] = installed.Name
		}
		options := connect(d.caller)
		maps.Copy(settings, options.Settings)
		maps.Copy(settings, r.scenario.settings)
		maps.Copy(settings, r.settings)
		options.Chains, options.Release, options.Settings, options.NoWait = []string{r.scenario.chain}, d.release, settings, true
		options.Env, options.Version = append(options.Env, "GOGC="+lazyCollection), r.version
		options.Kubeconfig = filepath.Join(r.T.TempDir(), "kubeconfig")
		e2e.Must(r.T, os.WriteFile(options.Kubeconfig, r.proxyTo(managementAPI, d.caller, account, d.home.shown), 0o600))

		made := &daemon{cluster: d.home.Cluster, options: options, shortLease: r.settings["lease-duration"] != nil}
		if made.shortLease {
			r.chores = append(r.chores, func(ctx context.Context) error { return r.revive(ctx, made) })
		}
		return made
	}
}

// install shares one Helm release between the runs of a scenario, unless a deployment has objects of its own in it.
func (r *run) install(d deployment) (harness.Installation, error) {
	key := fmt.Sprint(d.home.Dir, r.scenario.chain, r.scenario.settings, r.version)
	if r.scenario.alone {
		key += d.release
	}
	return once(key, func() (harness.Installation, error) {
		ctx := r.T.Context()
		if err := d.home.EnsureNamespace(ctx, harness.OperatorNamespace); err != nil {
			return harness.Installation{}, err
		}
		values := map[string]any{"chains": []string{r.scenario.chain}}
		if maps.Copy(values, r.scenario.values); r.scenario.settings != nil {
			values["settings"] = r.scenario.settings
		}
		return d.home.InstallVersion(ctx, "holdfast-"+rand.String(8), r.version, values)
	})
}

func unconnected(string) harness.DaemonOptions { return harness.DaemonOptions{} }

// revive plays the kubelet for a leader that a loaded machine has cost its Lease.
func (r *run) revive(ctx context.Context, d *daemon) error {
	r.life.Lock()
	defer r.life.Unlock()
	if r.operator != d || d.process.Running() {
		return nil
	}
	return d.start(ctx)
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
	if !d.process.Running() && !d.shortLease {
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

func (d *daemon) logs() string {
	if d.process == nil {
		return ""
	}
	return d.process.Logs()
}

func (d *daemon) claim() string { return d.process.Claim }
