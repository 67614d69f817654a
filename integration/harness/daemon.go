package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// DaemonOptions describe one deployment of holdfast.
type DaemonOptions struct {
	Chains  []string
	Release string
	// Settings are further flags, without the dashes, as the chart takes them.
	// Unless set here, the log level is debug, the poll interval 100ms and the Lease a minute.
	Settings map[string]any
	// Values are further values of the chart.
	Values map[string]any
	Env    []string
	// Kubeconfig runs the daemon with that file instead of installing the chart.
	Kubeconfig string
	// NoWait returns as soon as the daemon listens, ready or not.
	NoWait bool
	// Version is the binary and the chart. By default they are this tree's.
	Version Version
}

// Daemon is the real binary, run with the arguments that the chart renders and
// as the chart's service account, so that a missing permission fails a test.
type Daemon struct {
	Installation
	// LogFile gathers the output of every run.
	LogFile string
	// Address and Claim are those of the current run.
	Address, Claim string
	// Webhook stands in for the Service in front of the replicas, if they run the guard chain.
	Webhook *Service

	cluster        *Cluster
	options        DaemonOptions
	webhookAddress string
	process        *os.Process
	ended          chan struct{}
	exit           error
}

// StartDaemon installs and starts a deployment. The caller must Stop or Kill it.
func (c *Cluster) StartDaemon(ctx context.Context, options DaemonOptions) (*Daemon, error) {
	// A daemon that loses its Lease on a loaded machine exits, and no kubelet starts it again.
	settings := map[string]any{"log-level": "debug", "poll-interval": "100ms", "lease-duration": "60s"}
	maps.Copy(settings, options.Settings)
	if err := errors.Join(requireLoopback(options.Chains, settings), c.EnsureNamespace(ctx, OperatorNamespace)); err != nil {
		return nil, err
	}

	name := "holdfast-" + rand.String(8)
	var webhook *Service
	if slices.Contains(options.Chains, v1alpha1.GuardChain) {
		var err error
		if webhook, err = c.startService(); err != nil {
			return nil, err
		}
		settings["webhook-url"] = webhook.URL()
	}
	d := &Daemon{LogFile: filepath.Join(c.Dir, name+".log"), Webhook: webhook, cluster: c, options: options}
	if options.Kubeconfig == "" {
		values := map[string]any{"chains": options.Chains, "release": options.Release, "settings": settings}
		maps.Copy(values, options.Values)
		var err error
		if d.Installation, err = c.install(ctx, name, options.Version.chart(), values); err != nil {
			return nil, err
		}
	} else {
		d.Kubeconfig = options.Kubeconfig
		d.Args = []string{"daemon", "--chains=" + strings.Join(options.Chains, ","), "--release=" + options.Release, "--namespace=" + OperatorNamespace}
		for name, value := range settings {
			if list, ok := value.([]string); ok {
				value = strings.Join(list, ",")
			}
			d.Args = append(d.Args, fmt.Sprintf("--%s=%v", name, value))
		}
	}
	return d, d.Start(ctx)
}

// requireLoopback keeps a forgotten setting from sending a test to a real cloud.
func requireLoopback(chains []string, settings map[string]any) error {
	for name, chain := range map[string]string{"aws-endpoint": "tccp", "azure-endpoint": "bastion", "azure-authority": "bastion"} {
		endpoint, err := url.Parse(fmt.Sprint(settings[name]))
		if slices.Contains(chains, chain) && (err != nil || endpoint.Hostname() != "127.0.0.1") {
			return fmt.Errorf("chain %s needs the setting %s on 127.0.0.1", chain, name)
		}
	}
	return nil
}

// Replica returns a second process of the same deployment, not yet started.
func (d *Daemon) Replica() *Daemon {
	return &Daemon{Installation: d.Installation, LogFile: d.LogFile + "." + rand.String(4), Webhook: d.Webhook, cluster: d.cluster, options: d.options}
}

// Start starts the process, or starts it again after it has ended.
func (d *Daemon) Start(ctx context.Context) error {
	binary, err := d.options.Version.binary()
	if err != nil {
		return err
	}
	earlier := len(d.Logs())
	logs, err := os.OpenFile(d.LogFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer logs.Close()

	args := append(slices.Clone(d.Args), "--kubeconfig="+d.Kubeconfig, "--listen-address=127.0.0.1:0")
	if d.Webhook != nil {
		args = append(args, "--webhook-address=127.0.0.1:0")
	}
	cmd := d.cluster.Command(context.WithoutCancel(ctx), binary, args...)
	cmd.Env = append(cmd.Env, d.options.Env...)
	cmd.Stdout, cmd.Stderr = logs, logs
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	d.process, d.ended, d.Address = cmd.Process, ended, ""
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() {
		d.exit = cmd.Wait()
		close(ended)
		giveUp()
	}()

	err = Eventually(ctx, func() error { return d.readAddress(earlier) })
	if err == nil && d.Webhook != nil {
		go d.Webhook.admit(d.webhookAddress, "http://"+d.Address+"/readyz/webhook", ended)
	}
	if err == nil && !d.options.NoWait {
		err = d.AwaitReady(ctx)
	}
	if err == nil && !d.options.NoWait && d.Webhook != nil {
		err = Eventually(ctx, func() error { return d.Webhook.has(d.webhookAddress) })
	}
	if err == nil && !d.options.NoWait {
		err = d.awaitLeader(ctx)
	}
	if err != nil {
		d.Kill()
		return fmt.Errorf("starting holdfast: %w\n%s", err, d.Logs()[earlier:])
	}
	return nil
}

func (d *Daemon) readAddress(from int) error {
	for line := range strings.Lines(d.Logs()[from:]) {
		var entry struct{ Message, Address, Webhook, Lease string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Message == "started" {
			d.Address, d.webhookAddress, d.Claim = entry.Address, entry.Webhook, entry.Lease
			return nil
		}
	}
	return errors.New("it has not logged its address")
}

// AwaitReady waits for /readyz.
func (d *Daemon) AwaitReady(ctx context.Context) error {
	return Eventually(ctx, func() error {
		status, body, err := d.Get("/readyz")
		if err == nil && status != http.StatusOK {
			err = fmt.Errorf("not ready: %s", body)
		}
		return err
	})
}

// awaitLeader is for the commands, which go by the Lease. A daemon is ready before it has one.
func (d *Daemon) awaitLeader(ctx context.Context) error {
	return Eventually(ctx, func() error {
		lease := d.lease()
		if err := d.cluster.Refresh(ctx, lease); err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") != "" {
			return err
		}
		return fmt.Errorf("nobody holds Lease %s", d.Claim)
	})
}

func (d *Daemon) lease() *coordinationv1.Lease {
	lease := &coordinationv1.Lease{}
	lease.Namespace, lease.Name, _ = strings.Cut(d.Claim, "/")
	return lease
}

// Get requests one of the daemon's routes.
func (d *Daemon) Get(path string) (status int, body string, err error) {
	response, err := (&http.Client{Timeout: WaitTimeout}).Get("http://" + d.Address + path)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

// Logs returns everything that the daemon has printed.
func (d *Daemon) Logs() string {
	content, _ := os.ReadFile(d.LogFile) // missing before the first start
	return string(content)
}

// PID is the process id of the current run.
func (d *Daemon) PID() int { return d.process.Pid }

// Signal sends a signal, such as SIGSTOP or SIGCONT.
func (d *Daemon) Signal(signal os.Signal) error { return d.process.Signal(signal) }

// Running reports whether the process has not ended.
func (d *Daemon) Running() bool {
	select {
	case <-d.ended:
		return false
	default:
		return d.process != nil
	}
}

// Stop sends SIGTERM, and returns an error unless the process then exits cleanly.
func (d *Daemon) Stop() error {
	if !d.Running() {
		return nil
	}
	if d.Webhook != nil {
		d.Webhook.remove(d.webhookAddress) // as the chart's preStop sleep gives time for
	}
	_ = d.Signal(syscall.SIGTERM) // fails only if it has just ended
	_ = d.Signal(syscall.SIGCONT)
	select {
	case <-d.ended:
		return d.exit
	case <-time.After(WaitTimeout):
		d.Kill()
		return errors.New("holdfast ignored SIGTERM")
	}
}

// Kill sends SIGKILL and waits for the end. The Lease stays held until it expires.
func (d *Daemon) Kill() {
	if d.process != nil {
		_ = d.process.Kill() // fails only if it has already ended
		<-d.ended
	}
}

// SkipLeaseWait frees a killed daemon's Lease, for tests that are not about its expiry.
func (d *Daemon) SkipLeaseWait(ctx context.Context) error {
	return client.IgnoreNotFound(d.cluster.Merge(ctx, d.lease(), `{"spec":{"holderIdentity":""}}`))
}

// ExitCode returns the status with which a program ended, given the error from running it.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}
