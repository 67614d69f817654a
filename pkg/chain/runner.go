package chain

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/discovery"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/census"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/loop"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/report"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/supervisor"
	"github.com/holdfast-operator/holdfast/pkg/lease"
	"github.com/holdfast-operator/holdfast/pkg/project"
)

// What a Config's zero values stand for.
const (
	DefaultWorkers      = 64
	DefaultPassTimeout  = 2 * time.Minute
	DefaultPollInterval = time.Second
	DefaultResync       = 10 * time.Minute

	DefaultReceiptRetention = 30 * 24 * time.Hour
)

// Config is what all chains of a Runner share. Only Logger is required.
type Config struct {
	Logger micrologger.Logger
	// Selector selects the objects to serve; nil selects all.
	Selector labels.Selector
	// Lease must be the one that elects the manager's leader. With it, objects
	// are claimed and writes are fenced. Without it, only one deployment may run.
	Lease *lease.Lease

	// Workers is how many objects of one chain are handled at once.
	Workers int
	// PassTimeout ends the context of a pass.
	PassTimeout time.Duration
	// PollInterval is the first delay before another look at a hold or a
	// failure. It grows to 30 times this for a hold, and 60 times for a failure.
	PollInterval time.Duration
	// Resync is the time between passes over an object on which nothing happens.
	Resync time.Duration
	// ReceiptRetention is how long an Inventory stays after its teardown has finished.
	ReceiptRetention time.Duration
}

// Runner runs chains on a manager. It is also a prometheus.Collector.
type Runner struct {
	shared   loop.Shared
	selector labels.Selector
	chains   []*supervisor.Supervisor
	census   *census.Census
}

var invalidConfigError = &microerror.Error{Kind: "invalidConfigError"}

// NewRunner returns a Runner whose chains start and stop with the manager. It adds holdfast's kinds
// to the manager's scheme, so nothing else may be using that scheme yet.
func NewRunner(mgr manager.Manager, config Config) (*Runner, error) {
	if config.Logger == nil {
		return nil, microerror.Maskf(invalidConfigError, "%T.Logger must not be empty", config)
	}
	if err := v1alpha1.AddToScheme(mgr.GetScheme()); err != nil {
		return nil, microerror.Mask(err)
	}
	fenced, err := client.NewWithWatch(mgr.GetConfig(), client.Options{HTTPClient: fence.Client(mgr.GetHTTPClient(), fence.Required), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, microerror.Mask(err)
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(mgr.GetConfig())
	if err != nil {
		return nil, microerror.Mask(err)
	}
	authorization, err := authorizationclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, microerror.Mask(err)
	}
	eventClient, err := report.NewEventClient(mgr, config.Lease)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	events := report.NewBroadcaster(eventClient)
	if err := mgr.Add(onStop(events.Shutdown)); err != nil {
		return nil, microerror.Mask(err)
	}

	r := &Runner{selector: config.Selector, shared: loop.Shared{
		Manager:          mgr,
		Client:           fenced,
		Discovery:        kinds,
		Authorization:    authorization,
		Logger:           config.Logger,
		Events:           events.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: project.Name}),
		Metrics:          report.NewMetrics(),
		Lease:            config.Lease,
		Workers:          cmp.Or(config.Workers, DefaultWorkers),
		Home:             inventory.NewHome(fenced),
		ReceiptRetention: cmp.Or(config.ReceiptRetention, DefaultReceiptRetention),
		Timing:           schedule.NewTiming(cmp.Or(config.PassTimeout, DefaultPassTimeout), cmp.Or(config.PollInterval, DefaultPollInterval), cmp.Or(config.Resync, DefaultResync)),
	}}
	r.census = census.New(census.Config{Cluster: mgr, Home: r.shared.Home, Events: eventClient, Logger: config.Logger, Timing: r.shared.Timing})
	return r, microerror.Mask(mgr.Add(r.census))
}

// WatchNamespaces keeps every cache and list of a namespaced kind to the given namespaces, or with none, to
// all. Call it before Add, and give the same to the Lease's Deployment. Cluster-scoped objects are served as before.
func (r *Runner) WatchNamespaces(namespaces ...string) error {
	if len(r.chains) > 0 || slices.Contains(namespaces, "") {
		return microerror.Maskf(invalidConfigError, "WatchNamespaces must come before the first chain, and takes no empty name")
	}
	r.shared.Scope = slices.Compact(slices.Sorted(slices.Values(namespaces)))
	return nil
}

// Add adds a chain. Call it before the manager starts.
func (r *Runner) Add(c Chain) error {
	if err := r.add(c, r.shared); err != nil {
		return microerror.Mask(err)
	}
	r.census.Add(c.Name, c.Identity)
	r.shared.Metrics.Expect(c.Name)
	return nil
}

func (r *Runner) add(c Chain, shared loop.Shared) error {
	if err := c.validate(); err != nil {
		return microerror.Mask(err)
	}
	if slices.ContainsFunc(r.chains, func(s *supervisor.Supervisor) bool { return s.Name() == c.Name }) {
		return microerror.Maskf(invalidChainError, "chain %q was added twice", c.Name)
	}
	compiled, err := c.compile(r.shared.Manager.GetScheme(), r.selector)
	if err != nil {
		return microerror.Mask(err)
	}
	if c.Identity != nil || c.Receipts {
		compiled.Receipts = inventory.NewStore(r.shared.Client, r.shared.Home, clock.RealClock{}, c.Name, compiled.Kind)
	}
	if c.Identity != nil {
		compiled.Inventories = compiled.Receipts
		compiled.Dependents = append(compiled.Dependents, compiled.Inventories.Dependent)
	}
	s := supervisor.New(shared, compiled)
	r.chains = append(r.chains, s)
	return microerror.Mask(r.shared.Manager.Add(s))
}

// Ready returns an error that names each chain that cannot work, and why. A
// replica that waits to be elected is ready once its chains' kinds are
// served, and it has the permissions to work on them.
func (r *Runner) Ready() error {
	var problems []error
	for _, s := range r.chains {
		problems = append(problems, s.Ready())
	}
	return errors.Join(problems...)
}

// Describe implements prometheus.Collector.
func (r *Runner) Describe(out chan<- *prometheus.Desc) {
	r.shared.Metrics.Describe(out)
	r.census.Describe(out)
}

// Collect implements prometheus.Collector.
func (r *Runner) Collect(out chan<- prometheus.Metric) {
	r.shared.Metrics.Collect(out)
	r.census.Collect(out)
	for _, s := range r.chains {
		report.CollectReady(out, s.Name(), s.Ready() == nil)
	}
	for _, l := range r.running() {
		l.CollectHolds(out)
	}
}

func (r *Runner) running() (loops []*loop.Loop) {
	for _, s := range r.chains {
		if l := s.Running(); l != nil {
			loops = append(loops, l)
		}
	}
	return loops
}

// onStop runs when the manager stops, whether or not this replica leads.
type onStop func()

func (f onStop) Start(ctx context.Context) error {
	<-ctx.Done()
	f()
	return nil
}

func (onStop) NeedLeaderElection() bool { return false }
