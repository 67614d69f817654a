// Package armsim is a stateful Azure Resource Manager and Entra ID token
// service, on loopback over TLS, for the real Azure SDK to talk to.
//
// It models what a bastion is made of: public IPs, network interfaces, security
// groups and their rules, virtual machines and disks, inside seeded resource
// groups and subnets. With them come asynchronous operations, etags, in-use
// errors, the reservation of a failed machine's interface, management locks,
// roles and throttling. A listing of a whole subscription comes in pages.
//
// It does not model other paging, quotas, zones, eventual consistency, data disks,
// interfaces with IPv6 or several addresses, the per-provider rate limits, or
// differences between API versions. Every well-formed image and size is on offer
// until withdrawn. If-Match is ignored on a single rule and on DELETE, where
// Azure is not known to honour it. A request outside the model gets 501. The
// simulator has never been compared with a live subscription, and the codes of
// the rarer validation errors may differ from Azure's.
package armsim

import (
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

// Config scales the simulator's times. The zero value is a cloud without waits.
type Config struct {
	// Log records calls and injects faults; nil gives the simulator its own.
	// Actions are "token", "GET openid-configuration", "GET operations", and a
	// method with a Kind, such as "PUT virtualMachines" or "LIST securityRules".
	Log *sim.Log
	// Latency is how long every call takes.
	Latency time.Duration
	// OperationTime is how long an asynchronous operation runs. Even at zero,
	// the reply that starts it shows it unfinished.
	OperationTime time.Duration
	// Deletions replace OperationTime and RetryAfter for the deletion of some kinds.
	Deletions map[Kind]Pace
	// NICReservation stands for the 180 seconds during which the interface of a
	// deleted machine stays reserved, if the machine had failed or was unfinished.
	NICReservation time.Duration
	// RetryAfter goes with running operations and busy targets, rounded up to
	// whole seconds. Zero leaves the header out.
	RetryAfter time.Duration
	// RateLimits enforces ARM's token buckets for each subscription and principal.
	RateLimits bool
	// Role lists the actions that every principal has in its subscriptions, or "*".
	// Nil stands for DocumentedRole.
	Role []string
	// PageSize is that of a subscription's listings. Zero stands for 50.
	PageSize int
}

// Simulator is one Azure cloud. Its methods are safe for concurrent use.
type Simulator struct {
	config    Config
	endpoints sim.Endpoints
	addresses sync.Map // of the endpoints that have started
	client    *http.Client

	mu           sync.Mutex
	serial       int
	resources    map[string]*resource // by lower-cased id
	lastPublicIP netip.Addr
	nicDeletes   int

	operations map[string]*operation
	pending    []*operation // in order of their due time
	freezes    int
	failures   []Failure
	overlap    Overlap

	role          role
	principals    map[string]*principal // by lower-cased client id
	tokens        map[string]token
	tokenRequests []TokenRequest

	locks          map[string]LockLevel // by lower-cased id
	withdrawn      map[string]bool      // lower-cased images and sizes
	throttledUntil map[string]time.Time // by lower-cased subscription
	buckets        map[bucketKey]*rate.Limiter
}

// New returns an empty cloud. Close it after use.
func New(config Config) *Simulator {
	if config.Log == nil {
		config.Log = &sim.Log{}
	}
	if config.Role == nil {
		config.Role = DocumentedRole()
	}
	s := &Simulator{
		role:           role{config.Role, map[string]bool{}, map[string]bool{}},
		config:         config,
		resources:      map[string]*resource{},
		lastPublicIP:   netip.MustParseAddr("203.0.113.0"),
		operations:     map[string]*operation{},
		principals:     map[string]*principal{},
		tokens:         map[string]token{},
		locks:          map[string]LockLevel{},
		withdrawn:      map[string]bool{},
		throttledUntil: map[string]time.Time{},
		buckets:        map[bucketKey]*rate.Limiter{},
	}
	s.endpoints = sim.Endpoints{Handler: s.handler, TLS: true}
	s.client = &http.Client{Transport: &http.Transport{
		// Every httptest server presents the same certificate.
		TLSClientConfig:     s.endpoints.For("").Client().Transport.(*http.Transport).TLSClientConfig.Clone(),
		DialContext:         s.dial,
		MaxIdleConnsPerHost: 64,
	}}
	return s
}

// URL is the caller's own address, for both the ARM endpoint and the authority.
func (s *Simulator) URL(caller string) string {
	server := s.endpoints.For(caller)
	s.addresses.Store(server.Listener.Addr().String(), true)
	return server.URL
}

// CertificatePEM is the certificate of every URL, for a file named by SSL_CERT_FILE.
func (s *Simulator) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.endpoints.For("").Certificate().Raw})
}

// Client trusts the simulator and can dial nothing else.
func (s *Simulator) Client() *http.Client { return s.client }

// Log is the call log.
func (s *Simulator) Log() *sim.Log { return s.config.Log }

// Close stops serving. It panics with what CheckRole has still to report, so that no test can overlook it.
func (s *Simulator) Close() {
	s.client.CloseIdleConnections()
	s.endpoints.Close()
	if err := s.CheckRole(); err != nil {
		panic("armsim: " + err.Error())
	}
}

func (s *Simulator) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if _, ok := s.addresses.Load(address); !ok {
		return nil, fmt.Errorf("armsim: %s is not an address of this simulator", address)
	}
	return (&net.Dialer{}).DialContext(ctx, network, address)
}

// enter takes the lock and finishes the operations that are due, so that time
// passes without timers. It returns the unlock.
func (s *Simulator) enter() (leave func()) {
	s.mu.Lock()
	s.finishDueOperations()
	return s.mu.Unlock
}

func (s *Simulator) newUUID() string {
	s.serial++
	return fmt.Sprintf("00000000-0000-4000-8000-%012x", s.serial)
}
