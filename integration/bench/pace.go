package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// These are in seconds of real life. They are estimates, since nothing here has run against a real cloud.
const otherResource, interfaceLinger = 2, 45

var (
	awsDeletions = map[awssim.Kind]int{
		awssim.KindNATGateway: 120, awssim.KindClassicLoadBalancer: 45, "AWS::EC2::VPCEndpoint": 60, awssim.KindRecord: 35, awssim.KindHostedZone: 35,
		awssim.KindRoute: 15, awssim.KindAddress: 15, awssim.KindPeering: 15, "AWS::EC2::VPCGatewayAttachment": 15, "AWS::EC2::InternetGateway": 15,
		awssim.KindRole: 15, awssim.KindVolume: 10,
	}
	azureDeletions = map[armsim.Kind]int{armsim.KindVM: 60, armsim.KindNIC: 5, armsim.KindPublicIP: 10, armsim.KindDisk: 10, armsim.KindRule: 3}
)

// ruleRetryAfter is from Azure's API examples, which give none for the other deletions.
const ruleRetryAfter = 10

// paced is one teardown, and the least that the cloud allowed.
type paced struct{ took, least time.Duration }

func (p paced) ratio() float64 { return p.took.Seconds() / p.least.Seconds() }

// pace tears down one object at a time in a slow cloud. The API server's time is not scaled, so it weighs more than in life.
func (b *bench) pace(ctx context.Context) (err error) {
	cluster, err := harness.StartCluster(harness.ClusterOptions{CRDs: []string{tccp.CRDs(), bastion.CRDs()}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	runs := map[string]func(context.Context, *harness.Cluster, string) (paced, error){tccp.Chain: b.paceTCCP, bastion.Chain: b.paceBastion}
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		var rounds []paced
		for round := range b.rounds {
			p, err := runs[name](ctx, cluster, fmt.Sprint(name, round))
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			fmt.Printf("  %-8s %s for a critical path of %s\n", name, b.inLife(p.took), b.inLife(p.least))
			rounds = append(rounds, p)
		}
		slices.SortFunc(rounds, func(a, b paced) int { return int(a.took - b.took) })
		median := rounds[len(rounds)/2]
		b.note("One "+name+" teardown", "%s for a critical path of %s", b.inLife(median.took), b.inLife(median.least))
		b.atMost("  time, to the critical path", median.ratio(), 1.15)
	}
	return nil
}

func (b *bench) seconds(count int) time.Duration { return b.scaled(time.Duration(count) * time.Second) }

func (b *bench) scaled(inLife time.Duration) time.Duration { return inLife / time.Duration(b.speedUp) }

func (b *bench) inLife(scaled time.Duration) time.Duration {
	return (scaled * time.Duration(b.speedUp)).Round(100 * time.Millisecond)
}

// paceTCCP has a whole cluster with every kind of leftover, whose nodes are gone.
func (b *bench) paceTCCP(ctx context.Context, cluster *harness.Cluster, id string) (p paced, _ error) {
	config := awssim.Config{Latency: b.scaled(cloudLatency), OperationTime: b.seconds(otherResource), InterfaceLinger: b.seconds(interfaceLinger), Deletions: map[awssim.Kind]time.Duration{}}
	for kind, seconds := range awsDeletions {
		config.Deletions[kind] = b.seconds(seconds)
	}
	aws, c := tccp.NewAWS(config), tccp.NewCluster(id, id)
	defer aws.Close()
	c.ID = id
	management, site, obj, head := tccp.AddManagement(aws).Region, c.In(aws), c.AWSCluster(), c.ControlPlane("abc")
	options := harness.DaemonOptions{Chains: []string{tccp.Chain}, Release: id, Settings: tccp.Settings(aws.URL("holdfast"))}
	maps.Copy(options.Settings, tccp.WholeSettings(id))
	options.Settings["aws-rate-limit"] = float64(b.speedUp) * flag.Defaults().TCCP.RateLimit
	if err := errors.Join(cluster.EnsureNamespace(ctx, id), cluster.Client.Create(ctx, c.Secret()), cluster.Client.Create(ctx, head)); err != nil {
		return p, err
	}

	took, err := b.timeTeardown(ctx, cluster, options, awsClusters, obj, aws.Log(), func() error {
		_, err := site.AddLeftovers()
		site.AddControllerBalancer(id, site.TCCP().Resources["VPC"], site.Subnet())
		site.AddCNIInterfaces(id, site.Subnet())
		p.least = max(site.CriticalPath(append(site.Remaining(), site.StackNames()...)...), management.CriticalPath(c.StackName()+"f", c.StackName()+"i"))
		return err
	}, head)
	if left := tccp.Standing(aws, c.Account); err == nil && len(left) > 0 {
		err = fmt.Errorf("the teardown left %q", left)
	}
	return paced{took, p.least}, err
}

func (b *bench) paceBastion(ctx context.Context, cluster *harness.Cluster, id string) (p paced, _ error) {
	config := armsim.Config{Latency: b.scaled(cloudLatency), Deletions: map[armsim.Kind]armsim.Pace{}}
	for kind, seconds := range azureDeletions {
		config.Deletions[kind] = armsim.Pace{Takes: b.seconds(seconds)}
	}
	config.Deletions[armsim.KindRule] = armsim.Pace{Takes: config.Deletions[armsim.KindRule].Takes, RetryAfter: b.seconds(ruleRetryAfter)}
	cloud, shoot, options := armsim.New(config), bastion.NewShoot(id, id), harness.DaemonOptions{Release: id}
	defer cloud.Close()
	if err := errors.Join(shoot.Install(ctx, cluster, cloud), bastion.Connect(&options, cloud, "holdfast", cluster.Dir)); err != nil {
		return p, err
	}

	took, err := b.timeTeardown(ctx, cluster, options, extensions.GroupVersion.WithResource("bastions"), shoot.Bastion("cli", "203.0.113.0/24"), cloud.Log(), func() error {
		p.least = cloud.CriticalPath()
		return nil
	})
	if err == nil && cloud.CriticalPath() > 0 {
		err = errors.New("the teardown left parts behind")
	}
	return paced{took, p.least}, err
}

// timeTeardown has a daemon build an object, calls built, and deletes the object and then its dependents.
func (b *bench) timeTeardown(ctx context.Context, cluster *harness.Cluster, options harness.DaemonOptions, resource schema.GroupVersionResource,
	obj *unstructured.Unstructured, log *sim.Log, built func() error, dependents ...*unstructured.Unstructured,
) (_ time.Duration, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	options.Settings["log-level"], options.Settings["poll-interval"] = "info", b.scaled(chain.DefaultPollInterval).String()
	daemon, err := cluster.StartDaemon(ctx, options)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, daemon.Stop()) }()
	objects, err := newCensus(ctx, cluster, resource, obj.GetNamespace())
	if err := errors.Join(err, cluster.Client.Create(ctx, obj)); err != nil {
		return 0, err
	}
	err = objects.awaitAll(ctx, 1, 5*time.Minute, func(obj metav1.Object) bool {
		status, _ := chain.ReadStatus(obj, options.Chains[0]) // zero at first
		return status.Phase == chain.PhaseReady
	})
	if err := errors.Join(err, built()); err != nil {
		return 0, err
	}

	start, earlier := time.Now(), len(log.Calls())
	for _, doomed := range append([]*unstructured.Unstructured{obj}, dependents...) {
		if err := cluster.Client.Delete(ctx, doomed); err != nil {
			return 0, err
		}
	}
	last, finished := objects.awaitGone(ctx, []string{obj.GetName()}, b.scaled(time.Hour))
	if !finished {
		return 0, errors.New("the teardown did not finish")
	}
	b.tell(log.Calls()[earlier:], start)
	return last.Sub(start), nil
}

// tell prints when each kind of delete was first accepted, which shows where the time went.
func (b *bench) tell(calls []sim.Call, start time.Time) {
	fmt.Printf("  %d calls:", len(calls))
	previous := ""
	for _, call := range calls {
		if call.Destructive && call.Applied && call.Action != previous {
			previous = call.Action
			fmt.Printf(" %s at %s,", call.Action, b.inLife(call.Start.Sub(start)))
		}
	}
	fmt.Println()
}
