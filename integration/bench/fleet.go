package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const (
	fleetRelease    = "20.1.0"
	fleetNamespaces = 20
	fleetTimeout    = 40 * time.Minute
)

var awsClusters = schema.GroupVersionResource{Group: "infrastructure.giantswarm.io", Version: "v1alpha3", Resource: "awsclusters"}

var fleetResources = []string{"awsclusters", "awsmachinedeployments", "awscontrolplanes", "secrets", "events", "inventories", "customresourcedefinitions"}

// fleetOptions give each cluster the named node pools.
type fleetOptions struct {
	pools    []string
	settings map[string]any
	version  harness.Version
}

// fleet is the real daemon, with AWSClusters whose stacks it has built.
type fleet struct {
	*harness.Cluster
	*census
	aws *awssim.Sim
	fleetOptions
	daemon *harness.Daemon
	// emptyMiB is the daemon's memory before there were any clusters.
	emptyMiB float64

	profilers []profiler
}

// fleetOf spreads clusters evenly over accounts and namespaces.
func fleetOf(prefix string, size int, accounts ...string) []tccp.Cluster {
	clusters := make([]tccp.Cluster, size)
	for i := range clusters {
		clusters[i] = tccp.Cluster{
			ID:        fmt.Sprintf("%s%05d", prefix, i),
			Namespace: fmt.Sprintf("org-%d", i%fleetNamespaces),
			Account:   accounts[i%len(accounts)],
			Release:   fleetRelease,
		}
	}
	return clusters
}

func accounts(count int) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprint(100000000001+i))
	}
	return ids
}

// withFleet calls measure once every stack is built.
func withFleet(ctx context.Context, clusters []tccp.Cluster, options fleetOptions, measure func(*fleet) error) (err error) {
	f := &fleet{aws: awssim.New(awssim.Config{Log: &sim.Log{}, Latency: cloudLatency, OperationTime: time.Second}), fleetOptions: options}
	defer f.aws.Close()
	if f.Cluster, err = harness.StartCluster(harness.ClusterOptions{CRDs: []string{tccp.CRDs()}}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Stop()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	if f.emptyMiB, err = f.measureEmpty(ctx); err != nil {
		return err
	}
	start := time.Now()
	if err := f.create(ctx, clusters); err != nil {
		return err
	}
	if f.census, err = newCensus(ctx, f.Cluster, awsClusters, ""); err != nil {
		return err
	}

	apiServer, err := apiServerProfiler(f.Cluster)
	if err != nil {
		return err
	}
	daemon, ofDaemon, err := f.deployProfiled(ctx, map[string]any{})
	if err != nil {
		return err
	}
	f.daemon, f.profilers = daemon, []profiler{apiServer, ofDaemon}
	defer func() { err = errors.Join(err, f.daemon.Stop()) }()

	if err := f.awaitStatuses(ctx, len(clusters), func(s chain.Status) bool { return s.Phase == chain.PhaseReady }); err != nil {
		return err
	}
	fmt.Printf("  %d clusters built in %s\n", len(clusters), time.Since(start).Round(time.Second))
	return measure(f)
}

func (f *fleet) deploy(ctx context.Context, more map[string]any) (*harness.Daemon, error) {
	settings := tccp.Settings(f.aws.URL("holdfast"))
	settings["log-level"], settings["poll-interval"] = "info", chain.DefaultPollInterval.String()
	maps.Copy(settings, f.settings)
	maps.Copy(settings, more)
	return f.StartDaemon(ctx, harness.DaemonOptions{Chains: []string{tccp.Chain}, Release: fleetRelease, Settings: settings, Version: f.version})
}

func (f *fleet) deployProfiled(ctx context.Context, more map[string]any) (*harness.Daemon, profiler, error) {
	address, err := harness.FreeAddress()
	if err != nil {
		return nil, profiler{}, err
	}
	more["pprof-address"] = address
	daemon, err := f.deploy(ctx, more)
	return daemon, profiler{name: "holdfast", url: "http://" + address, client: http.DefaultClient}, err
}

func (f *fleet) measureEmpty(ctx context.Context) (float64, error) {
	daemon, err := f.deploy(ctx, nil)
	if err != nil {
		return 0, err
	}
	time.Sleep(3 * time.Second) // for its election and its caches
	peak, err := peakMiB(daemon.PID())
	return peak, errors.Join(err, daemon.Stop())
}

func (f *fleet) create(ctx context.Context, clusters []tccp.Cluster) error {
	secrets := map[client.ObjectKey]bool{}
	for _, c := range clusters {
		if key := client.ObjectKeyFromObject(c.Secret()); !secrets[key] {
			secrets[key] = true
			if err := errors.Join(f.EnsureNamespace(ctx, c.Namespace), f.Client.Create(ctx, c.Secret())); err != nil {
				return err
			}
		}
	}
	return inParallel(clusters, func(c tccp.Cluster) error {
		return f.eachObject(c, func(obj client.Object) error { return f.Client.Create(ctx, obj) })
	})
}

func (f *fleet) eachObject(c tccp.Cluster, send func(client.Object) error) error {
	cluster := c.AWSCluster()
	cluster.SetLabels(labels.Merge(cluster.GetLabels(), labels.Set{shardLabel: shardOf(c)}))
	err := send(cluster)
	for _, pool := range f.pools {
		err = errors.Join(err, send(c.NodePool(pool, "a")))
	}
	return err
}

func (f *fleet) awaitStatuses(ctx context.Context, count int, passes func(chain.Status) bool) error {
	return f.awaitAll(ctx, count, fleetTimeout, func(obj metav1.Object) bool {
		status, err := chain.ReadStatus(obj, tccp.Chain)
		return err == nil && passes(status)
	})
}

// requestDeletion deletes each cluster and then, as their own controller would, its node pools.
func (f *fleet) requestDeletion(ctx context.Context, clusters []tccp.Cluster) error {
	return inParallel(clusters, func(c tccp.Cluster) error {
		return f.eachObject(c, func(obj client.Object) error { return f.Client.Delete(ctx, obj) })
	})
}

// awaitTeardown returns when the last cluster went, and fails if a stack outlived its cluster.
func (f *fleet) awaitTeardown(ctx context.Context, clusters []tccp.Cluster) (time.Time, error) {
	var names []string
	for _, c := range clusters {
		names = append(names, c.ID)
	}
	last, finished := f.awaitGone(ctx, names, fleetTimeout)
	if !finished {
		return last, fmt.Errorf("the teardown did not finish within %s", fleetTimeout)
	}
	for _, c := range clusters {
		if stack := c.In(f.aws).TCCP(); stack.ID != "" && stack.Status != "DELETE_COMPLETE" {
			return last, fmt.Errorf("cluster %s went while its stack is %s", c.ID, stack.Status)
		}
	}
	return last, nil
}

func (f *fleet) tearDown(ctx context.Context, clusters []tccp.Cluster) (time.Duration, error) {
	start := time.Now()
	if err := f.requestDeletion(ctx, clusters); err != nil {
		return 0, err
	}
	last, err := f.awaitTeardown(ctx, clusters)
	return last.Sub(start).Round(100 * time.Millisecond), err
}

// medianTeardown tears the batches down one after another.
func (f *fleet) medianTeardown(ctx context.Context, batches [][]tccp.Cluster) (time.Duration, error) {
	var times []time.Duration
	for _, batch := range batches {
		took, err := f.tearDown(ctx, batch)
		if err != nil {
			return 0, err
		}
		times = append(times, took)
	}
	fmt.Println("  rounds:", times)
	slices.Sort(times)
	return times[len(times)/2], nil
}
