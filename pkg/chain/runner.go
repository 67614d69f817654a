package chain

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/giantswarm/operatorkit/v7/pkg/resource/crud"
	"github.com/giantswarm/operatorkit/v7/pkg/resource/wrapper/metricsresource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// What a Config's zero values stand for.
const (
	DefaultWorkers      = 64
	DefaultPassTimeout  = 2 * time.Minute
	DefaultPollInterval = time.Second
	DefaultResync       = 10 * time.Minute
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
}

// Runner runs chains on a manager. It is also a prometheus.Collector.
type Runner struct {
	config    Config
	manager   manager.Manager
	client    client.Client
	discovery discovery.DiscoveryInterface
	events    record.EventRecorder
	metrics   *metrics
	chains    []*supervisor
}

var invalidConfigError = &microerror.Error{Kind: "invalidConfigError"}

// NewRunner returns a Runner whose chains start and stop with the manager.
func NewRunner(mgr manager.Manager, config Config) (*Runner, error) {
	if config.Logger == nil {
		return nil, microerror.Maskf(invalidConfigError, "%T.Logger must not be empty", config)
	}
	config.Workers = cmp.Or(config.Workers, DefaultWorkers)
	config.PassTimeout = cmp.Or(config.PassTimeout, DefaultPassTimeout)
	config.PollInterval = cmp.Or(config.PollInterval, DefaultPollInterval)
	config.Resync = cmp.Or(config.Resync, DefaultResync)

	if err := v1alpha1.AddToScheme(mgr.GetScheme()); err != nil {
		return nil, microerror.Mask(err)
	}
	live, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, microerror.Mask(err)
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(mgr.GetConfig())
	if err != nil {
		return nil, microerror.Mask(err)
	}
	events, err := newEvents(mgr)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return &Runner{config: config, manager: mgr, client: live, discovery: kinds, events: events, metrics: newMetrics()}, nil
}

// Add adds a chain. Call it before the manager starts.
func (r *Runner) Add(c Chain) error {
	if err := c.validate(); err != nil {
		return microerror.Mask(err)
	}
	if slices.ContainsFunc(r.chains, func(s *supervisor) bool { return s.chain.Name == c.Name }) {
		return microerror.Maskf(invalidChainError, "chain %q was added twice", c.Name)
	}
	gvk, err := apiutil.GVKForObject(c.For, r.manager.GetScheme())
	if err != nil {
		return microerror.Mask(err)
	}
	setup, err := newSteps(c.Setup, true)
	if err != nil {
		return microerror.Mask(err)
	}
	resources, err := newSteps(c.Resources, false)
	if err != nil {
		return microerror.Mask(err)
	}

	s := &supervisor{
		Runner:      r,
		chain:       c,
		gvk:         gvk,
		selector:    r.selectorOf(c),
		createSteps: inOrder(c, setup, resources, false),
		deleteSteps: inOrder(c, setup, resources, true),
		problem:     errors.New("starting"),
	}
	r.chains = append(r.chains, s)
	return microerror.Mask(r.manager.Add(everyReplica(s.supervise)))
}

// Ready returns an error that names each chain that cannot work, and why. A
// replica that waits to be elected is ready once its chains' kinds are served.
func (r *Runner) Ready() error {
	var problems []error
	for _, s := range r.chains {
		problems = append(problems, s.ready())
	}
	return errors.Join(problems...)
}

func (r *Runner) selectorOf(c Chain) labels.Selector {
	selector := labels.Everything()
	if r.config.Selector != nil && !c.AnyRelease {
		selector = r.config.Selector
	}
	if c.Selector != nil {
		narrower, _ := c.Selector.Requirements()
		selector = selector.Add(narrower...)
	}
	return selector
}

// step is a resource, with operatorkit's metrics around it.
type step struct {
	resource.Interface
	planner Planner
	setup   bool
}

func newSteps(resources []resource.Interface, setup bool) ([]step, error) {
	var steps []step
	for _, r := range resources {
		// The wrapper rebuilds whatever has a CRUD method, so a type that embeds one would lose its own methods.
		wrapped := r
		if _, plain := r.(*crud.Resource); !plain {
			wrapped = struct{ resource.Interface }{r}
		}
		measured, err := metricsresource.New(metricsresource.Config{Resource: wrapped})
		if err != nil {
			return nil, microerror.Mask(err)
		}
		planner, _ := r.(Planner)
		steps = append(steps, step{Interface: measured, planner: planner, setup: setup})
	}
	return steps, nil
}

// everyReplica runs whether or not this replica leads.
type everyReplica func(context.Context) error

func (f everyReplica) Start(ctx context.Context) error { return f(ctx) }
func (everyReplica) NeedLeaderElection() bool          { return false }
