// Package service builds the manager and the enabled chains.
package service

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
	"github.com/holdfast-operator/holdfast/pkg/project"
	"github.com/holdfast-operator/holdfast/server"
	"github.com/holdfast-operator/holdfast/service/controller"
	"github.com/holdfast-operator/holdfast/service/internal/kubereply"
)

// shutdownTimeout lets calls in flight finish within a pod's default 30 seconds.
const shutdownTimeout = 25 * time.Second

// gcPercent is half of Go's default. The heap is mostly caches, which make
// little garbage, so room for as much again would be wasted.
const gcPercent = 50

// Run runs the daemon until ctx ends or the Lease is lost.
func Run(ctx context.Context, settings flag.Daemon, logs io.Writer) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	logger, err := newLogger(logs, settings.LogLevel)
	if err != nil {
		return microerror.Mask(err)
	}
	config, err := locate(&settings)
	if err != nil {
		return microerror.Mask(err)
	}
	mgr, held, err := newManager(config, settings)
	if err != nil {
		return microerror.Mask(err)
	}
	guards := &webhook{}
	if slices.Contains(settings.Chains, v1alpha1.GuardChain) {
		serving, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		if guards, err = startWebhook(serving, mgr, held, settings, logger); err != nil {
			return microerror.Mask(err)
		}
	}
	runner, err := newRunner(mgr, held, settings, logger, guards.Guards)
	if err != nil {
		return microerror.Mask(err)
	}

	listener, err := net.Listen("tcp", settings.ListenAddress)
	if err != nil {
		return fmt.Errorf("--listen-address: %w", err)
	}
	if err := mgr.Add(&manager.Server{Name: project.Name, Server: server.New(runner.Ready, guards.Ready, gather(runner)), Listener: listener}); err != nil {
		return microerror.Mask(err)
	}

	logger.Log("level", "info", "message", "started", "version", project.Version, "address", listener.Addr().String(), "webhook", guards.address,
		"chains", strings.Join(settings.Chains, ","), "release", settings.Release, "lease", held.Claim())
	if err := mgr.Start(ctx); err != nil {
		logger.Error(ctx, err, "stopped")
		return microerror.Mask(err)
	}
	logger.Log("level", "info", "message", "stopped")
	return nil
}

// locate finds the API server, and fills in the namespace if none was given.
func locate(settings *flag.Daemon) (*rest.Config, error) {
	if settings.Namespace == "" {
		settings.Namespace = podNamespace()
	}
	return loadKubeconfig(settings.Kubeconfig)
}

func podNamespace() string {
	if name, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace"); err == nil {
		return strings.TrimSpace(string(name))
	}
	return "default"
}

func loadKubeconfig(path string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	// The workers bound our concurrency, and the API server's priority and fairness does the rest.
	config.QPS = -1
	// What a proxy in front of the API server answers in its place must never count as absence.
	config.Wrap(kubereply.Strict)
	config.UserAgent = project.Name + "/" + project.Version
	return config, nil
}

func newManager(config *rest.Config, settings flag.Daemon) (manager.Manager, *lease.Lease, error) {
	// One hung request must not use up the time to renew.
	leaseConfig := rest.CopyConfig(config)
	leaseConfig.Timeout = max(settings.LeaseDuration/3, time.Second)
	leases, err := coordinationclient.NewForConfig(leaseConfig)
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}
	held, err := lease.New(lease.Config{Client: leases, Namespace: settings.Namespace, Deployment: settings.Deployment(), Duration: settings.LeaseDuration})
	if err != nil {
		return nil, nil, microerror.Mask(err)
	}

	options := manager.Options{
		Scheme:                  controller.NewScheme(),
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		PprofBindAddress:        settings.PprofAddress,
		GracefulShutdownTimeout: new(shutdownTimeout),
	}
	held.Elect(&options)
	mgr, err := manager.New(config, options)
	return mgr, held, microerror.Mask(err)
}

func newRunner(mgr manager.Manager, held *lease.Lease, settings flag.Daemon, logger micrologger.Logger, guards controller.Guards) (*chain.Runner, error) {
	selector, err := settings.Deployment().Selector()
	if err != nil {
		return nil, microerror.Mask(err)
	}
	runner, err := chain.NewRunner(mgr, chain.Config{
		Logger:       logger,
		Selector:     selector,
		Lease:        held,
		Workers:      settings.Workers,
		PassTimeout:  settings.PassTimeout,
		PollInterval: settings.PollInterval,
		Resync:       settings.Resync,

		ReceiptRetention: settings.ReceiptRetention,
	})
	if err != nil {
		return nil, microerror.Mask(err)
	}

	if err := runner.WatchNamespaces(settings.WatchNamespaces...); err != nil {
		return nil, microerror.Mask(err)
	}

	fenced := rest.CopyConfig(mgr.GetConfig())
	fenced.Wrap(chain.Fence)
	live, err := client.New(fenced, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, microerror.Mask(err)
	}
	config := controller.Config{Settings: settings, Logger: logger, Client: live, REST: fenced, Guards: guards}.WithClouds()
	chains, err := controller.New(config)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if err := config.Scanner.Serve(mgr, held, logger); err != nil {
		return nil, microerror.Mask(err)
	}
	for _, c := range chains {
		if err := runner.Add(c); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	return runner, microerror.Mask(runner.ServePlans(settings.Namespace))
}

// gather joins three registries: ours, controller-runtime's, and the default
// one, which operatorkit uses. The last two both come with runtime metrics.
func gather(runner *chain.Runner) prometheus.Gatherer {
	prometheus.Unregister(collectors.NewGoCollector())
	prometheus.Unregister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	ours := prometheus.NewRegistry()
	ours.MustRegister(runner)
	return prometheus.Gatherers{ours, metrics.Registry, prometheus.DefaultGatherer}
}
