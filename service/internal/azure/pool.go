package azure

import (
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
)

// idleTTL is how long the pool remembers what nobody asks about.
const idleTTL = time.Hour

// Config is what all clients share.
type Config struct {
	// Endpoint and Authority replace those of every cloud, if set.
	Endpoint, Authority string
	// PollInterval scales the waits for which Azure names no time.
	PollInterval time.Duration
	// Transport replaces the SDK's, if set.
	Transport policy.Transporter
	// Clock replaces the real one, if set.
	Clock clock.Clock
}

// Pool is what outlives a pass. Losing it costs calls and time, never safety.
type Pool struct {
	config Config
	clock  clock.Clock

	mu         sync.Mutex
	clients    *cache.Expiring // login to *clients
	logins     *cache.Expiring // namespace to its latest login
	throttles  *cache.Expiring // subscription to the time at which calls may resume
	attempts   *cache.Expiring // attemptKey to attempt
	priorities *cache.Expiring // priorityKey to the id of the rule that is about to take it
}

// NewPool does no I/O.
func NewPool(config Config) *Pool {
	c := config.Clock
	if c == nil {
		c = clock.RealClock{}
	}
	return &Pool{
		clock:      c,
		config:     config,
		clients:    cache.NewExpiringWithClock(c),
		logins:     cache.NewExpiringWithClock(c),
		throttles:  cache.NewExpiringWithClock(c),
		attempts:   cache.NewExpiringWithClock(c),
		priorities: cache.NewExpiringWithClock(c),
	}
}

func cached[V, K any](c *cache.Expiring, key K) (V, bool) {
	value, _ := c.Get(key)
	typed, ok := value.(V)
	return typed, ok
}

type login struct {
	Identity
	cloud Cloud
}

type clients struct {
	login    login
	endpoint *url.URL

	raw            *arm.Client
	publicIPs      *armnetwork.PublicIPAddressesClient
	nics           *armnetwork.InterfacesClient
	securityGroups *armnetwork.SecurityGroupsClient
	rules          *armnetwork.SecurityRulesClient
	machines       *armcompute.VirtualMachinesClient
	disks          *armcompute.DisksClient
}

// Open returns a view of a place for one pass. Namespaces with equal identities
// share clients and tokens, and a namespace's old ones go when its identity changes.
func (p *Pool) Open(namespace string, id Identity, place Place) (*Session, error) {
	id.Subscription = place.Subscription
	current := login{id, place.Cloud}

	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier, ok := cached[login](p.logins, namespace); ok && earlier != current {
		p.clients.Delete(earlier)
	}
	c, ok := cached[*clients](p.clients, current)
	if !ok {
		var err error
		if c, err = p.newClients(current); err != nil {
			return nil, microerror.Mask(err)
		}
	}
	p.logins.Set(namespace, current, idleTTL)
	p.clients.Set(current, c, idleTTL)
	return &Session{Place: place, pool: p, clients: c, seen: map[string]Part{}}, nil
}

func (p *Pool) newClients(l login) (*clients, error) {
	// The SDK's retries and its provider registration would both sleep inside a pass.
	shared := azcore.ClientOptions{
		Cloud:     l.cloud.configuration(p.config),
		Transport: p.config.Transport,
		Retry:     policy.RetryOptions{MaxRetries: -1, TryTimeout: time.Minute},
	}
	forLogin, forARM := shared, &arm.ClientOptions{ClientOptions: shared, DisableRPRegistration: true}
	forLogin.PerRetryPolicies = []policy.Policy{policyFunc(countLogin)}
	forARM.PerRetryPolicies = []policy.Policy{policyFunc(fenceAndCount)}

	credential, err := l.credential(forLogin)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	c := &clients{login: l}
	if c.raw, err = arm.NewClient("holdfast", "v0.0.0", credential, forARM); err != nil {
		return nil, microerror.Mask(err)
	}
	var errs [7]error
	c.endpoint, errs[0] = url.Parse(c.raw.Endpoint())
	c.publicIPs, errs[1] = armnetwork.NewPublicIPAddressesClient(l.Subscription, credential, forARM)
	c.nics, errs[2] = armnetwork.NewInterfacesClient(l.Subscription, credential, forARM)
	c.securityGroups, errs[3] = armnetwork.NewSecurityGroupsClient(l.Subscription, credential, forARM)
	c.rules, errs[4] = armnetwork.NewSecurityRulesClient(l.Subscription, credential, forARM)
	c.machines, errs[5] = armcompute.NewVirtualMachinesClient(l.Subscription, credential, forARM)
	c.disks, errs[6] = armcompute.NewDisksClient(l.Subscription, credential, forARM)
	return c, microerror.Mask(errors.Join(errs[:]...))
}

type policyFunc func(*policy.Request) (*http.Response, error)

func (f policyFunc) Do(request *policy.Request) (*http.Response, error) { return f(request) }
