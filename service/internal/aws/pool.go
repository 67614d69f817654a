// Package aws is the only package of the product that imports the AWS SDK. It
// keeps sessions for each role and region, and shares a rate limit, a bound on
// running passes and the region-wide listings within each account and region.
package aws

import (
	"context"
	"net/http"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/credentials/stscreds"
	"github.com/aws/aws-sdk-go/aws/defaults"
	"github.com/aws/aws-sdk-go/aws/endpoints"
	"github.com/aws/aws-sdk-go/aws/session"
	"github.com/aws/aws-sdk-go/service/sts"
	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/project"
)

const callTimeout = 30 * time.Second

// Config tunes a Pool.
type Config struct {
	// Endpoint, if set, serves every service.
	Endpoint string
	// RateLimit and MaxPasses apply to each account and region.
	RateLimit    float64
	MaxPasses    int
	PollInterval time.Duration
}

// Role is an IAM role and the account that it is in.
type Role struct{ ARN, Account, ExternalID string }

// Pool hands out clients. It does no I/O before the first Open.
type Pool struct {
	config Config

	mu       sync.Mutex
	bases    map[string]*session.Session
	roles    map[inRegion]*services
	scopes   map[inRegion]*scope
	progress map[context.Context]*progress // by the object's lifetime
}

// inRegion is a role or an account in a region.
type inRegion struct{ name, region string }

// scope is what the clusters of one account and region share.
type scope struct {
	limiter *limiter
	gate    gate

	stacks                           listing
	classic, balancers, targetGroups listing
}

// Client serves one pass over one cluster.
type Client struct {
	*services
	*progress
	config Config
}

// NewPool returns an empty pool.
func NewPool(config Config) *Pool {
	return &Pool{
		config:   config,
		bases:    map[string]*session.Session{},
		roles:    map[inRegion]*services{},
		scopes:   map[inRegion]*scope{},
		progress: map[context.Context]*progress{},
	}
}

// Open assumes the role, unless its credentials from an earlier pass still last.
func (p *Pool) Open(ctx context.Context, role Role, region string) (*Client, error) {
	s, err := p.servicesFor(role, region)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	if _, err := s.creds.GetWithContext(ctx); err != nil {
		return nil, microerror.Mask(err)
	}
	return &Client{services: s, progress: p.progressOf(ctx), config: p.config}, nil
}

func (p *Pool) servicesFor(role Role, region string) (*services, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// With the external id, or a Secret without it could use the session of one that has it.
	name := role.ARN + " " + role.ExternalID
	if s := p.roles[inRegion{name, region}]; s != nil {
		return s, nil
	}
	base, err := p.baseFor(region)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	account := inRegion{role.Account, region}
	if p.scopes[account] == nil {
		p.scopes[account] = &scope{limiter: newLimiter(p.config.RateLimit)}
	}

	tokens := sts.New(base)
	instrument(tokens.Client)
	creds := stscreds.NewCredentialsWithClient(tokens, role.ARN, func(provider *stscreds.AssumeRoleProvider) {
		// An hour is the most that AWS grants to a role that assumes another.
		provider.RoleSessionName, provider.Duration, provider.ExpiryWindow = project.Name, time.Hour, 5*time.Minute
		if role.ExternalID != "" {
			provider.ExternalID = &role.ExternalID
		}
	})
	s := &services{scope: p.scopes[account], role: role.ARN, account: role.Account, region: region, creds: creds}
	s.connect(base, p.config.Endpoint != "")
	p.roles[inRegion{name, region}] = s
	return s, nil
}

// baseFor gives the operator's own identity, from the SDK's default chain.
func (p *Pool) baseFor(region string) (*session.Session, error) {
	if base := p.bases[region]; base != nil {
		return base, nil
	}
	// The SDK writes AWS_CA_BUNDLE into a new session's transport, so that one must not be in use.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 4*p.config.MaxPasses
	// On the session, the check also covers the calls that fetch the operator's own credentials.
	handlers := defaults.Handlers()
	handlers.Send.PushBack(checkReply)
	base, err := session.NewSessionWithOptions(session.Options{Handlers: handlers, Config: sdk.Config{
		Region:              &region,
		Endpoint:            &p.config.Endpoint,
		STSRegionalEndpoint: endpoints.RegionalSTSEndpoint,
		HTTPClient:          &http.Client{Transport: transport, Timeout: callTimeout},
		MaxRetries:          new(0),
	}})
	if err == nil {
		p.bases[region] = base
	}
	return base, microerror.Mask(err)
}

func (p *Pool) progressOf(ctx context.Context) *progress {
	_, lifetime := chain.Waker(ctx)
	if lifetime.Err() != nil {
		return newProgress()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.progress[lifetime] == nil {
		p.progress[lifetime] = newProgress()
		context.AfterFunc(lifetime, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.progress, lifetime)
		})
	}
	return p.progress[lifetime]
}
