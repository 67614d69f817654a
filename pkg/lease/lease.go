package lease

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Config describes a deployment's Lease.
type Config struct {
	Client     coordinationclient.LeasesGetter
	Namespace  string
	Deployment Deployment
	// Duration is how long others wait for a leader that has stopped renewing, in whole seconds.
	Duration time.Duration
}

// Lease is one replica's view of its deployment's Lease.
type Lease struct {
	config   Config
	identity string

	mu         sync.Mutex
	term       Term
	validUntil time.Time
	observed   map[string]observation
	problems   map[string][]Problem
	refusal    error
}

// Term numbers the unbroken stretches for which a replica has held the Lease.
// After any gap another deployment may have taken its objects, even if the
// Lease itself came back to the same replica.
type Term uint64

// New returns a Lease that is not yet held.
func New(config Config) (*Lease, error) {
	// A Lease stores seconds, so others would wait for less than its holder counts on.
	if config.Duration < time.Second || config.Duration%time.Second != 0 {
		return nil, fmt.Errorf("a Lease's duration must be whole seconds and at least 1s, not %s", config.Duration)
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return &Lease{config: config, identity: host + "_" + string(uuid.NewUUID()), observed: map[string]observation{}, problems: map[string][]Problem{}}, nil
}

// Elect sets a manager's options so that it elects its leader by this Lease.
func (l *Lease) Elect(options *manager.Options) {
	options.LeaderElection = true
	options.LeaderElectionID = l.config.Deployment.LeaseName()
	options.LeaderElectionReleaseOnCancel = true
	options.LeaseDuration = new(l.config.Duration)
	options.RenewDeadline = new(l.writeWindow())
	options.RetryPeriod = new(l.RetryPeriod())
	options.LeaderElectionResourceLockInterface = &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: l.config.Namespace, Name: options.LeaderElectionID},
		Client:     &renewals{LeaseInterface: l.config.Client.Leases(l.config.Namespace), lease: l},
		LockConfig: resourcelock.ResourceLockConfig{Identity: l.identity},
		Labels:     map[string]string{Label: l.config.Deployment.Release},
	}
}

// Claim is what the deployment writes on its objects: "namespace/name" of the Lease.
func (l *Lease) Claim() string {
	return l.config.Namespace + "/" + l.config.Deployment.LeaseName()
}

// RetryPeriod is the time between two renewals.
func (l *Lease) RetryPeriod() time.Duration { return l.config.Duration * 2 / 15 }

// The last third of the Lease is left for requests in flight to land.
func (l *Lease) writeWindow() time.Duration { return l.config.Duration * 2 / 3 }

// Term returns the current term, and whether the replica may write now.
func (l *Lease) Term() (Term, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.term, l.isValid()
}

// The monotonic clock stops while a machine is suspended, and the wall clock
// can be set back, so both must agree.
func (l *Lease) isValid() bool {
	now := time.Now()
	return now.Before(l.validUntil) && now.Round(0).Before(l.validUntil.Round(0))
}

func (l *Lease) extend(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isValid() {
		l.term++
	}
	l.validUntil = until
}
