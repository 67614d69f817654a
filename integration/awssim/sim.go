package awssim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

// HomeAccount is the account of any access key that neither AssumeRole nor AddUser issued.
const HomeAccount = "000000000000"

// Operator is the user that such a key stands for.
const Operator = "arn:aws:iam::" + HomeAccount + ":user/operator"

// Config tunes a simulator. The zero value is usable.
type Config struct {
	// Log records the calls and holds the faults.
	Log *sim.Log
	// Latency is how long every call takes.
	Latency time.Duration
	// OperationTime is how long a stack stays in each running status.
	OperationTime time.Duration
	// Deletions is how long things take to go. If it is set, a stack's deletion lasts as long as its longest chain
	// of resources, with OperationTime for each kind that is not listed. Outside a stack, only a volume takes its time.
	Deletions map[Kind]time.Duration
	// InterfaceLinger is how long a load balancer's interfaces outlive a DeleteLoadBalancer call.
	InterfaceLinger time.Duration
	// PageSize, if set, caps every page, whatever the caller asks for.
	PageSize int
	// Regions are enabled in every account, besides those that the account has been used in.
	Regions []string
}

// Sim is a simulated AWS. It is safe for concurrent use.
type Sim struct {
	config    Config
	endpoints sim.Endpoints
	serial    atomic.Uint64

	// state guards all that is in the accounts, because peerings, roles and bucket names cross them.
	state       sync.Mutex
	buckets     map[string]*Region
	bindings    []binding
	externalIDs map[string]string

	mu         sync.Mutex // taken after state
	accounts   map[string]*account
	sessions   map[string]session
	denied     map[string]bool
	violations []string
}

type account struct {
	id      string
	dns     *store             // all that is global: zones, records and roles
	regions map[string]*Region // guarded by Sim.mu

	hasBalancerRole bool
}

// Region is one account's part of one region, for seeding, steering and inspecting.
type Region struct {
	sim     *Sim
	account *account
	name    string
	store   *store

	stacks      []*stack // oldest first, deleted ones too
	stackByName map[string]*stack
	stackByID   map[string]*stack
	changeSets  map[string]*changeSet      // by id
	health      map[uint64]map[string]bool // by a load balancer's serial, and then by instance
	caller      session                    // of the call being performed

	limiter        atomic.Pointer[rate.Limiter]
	freezes        int
	frozen         []func()
	createFailures []string
	updateFailures []string
	hideNext       int
}

// New returns an empty simulator.
func New(config Config) *Sim {
	if config.Log == nil {
		config.Log = &sim.Log{}
	}
	s := &Sim{config: config, accounts: map[string]*account{}, sessions: map[string]session{}, denied: map[string]bool{}}
	s.buckets, s.externalIDs = map[string]*Region{}, map[string]string{}
	s.AddUser(HomeAccount, "administrator", administratorKey)
	s.endpoints.Handler = func(caller string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { s.serve(caller, w, req) })
	}
	return s
}

// URL is the endpoint whose calls are logged under the caller's name.
func (s *Sim) URL(caller string) string { return s.endpoints.For(caller).URL }

// Log returns the call log.
func (s *Sim) Log() *sim.Log { return s.config.Log }

// Close stops the endpoints.
func (s *Sim) Close() { s.endpoints.Close() }

// Region returns an account's region, which exists from first use.
func (s *Sim) Region(accountID, name string) *Region {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.accounts[accountID]
	if a == nil {
		a = &account{id: accountID, dns: newStore(&s.serial), regions: map[string]*Region{}}
		s.accounts[accountID] = a
	}
	if a.regions[name] == nil {
		a.regions[name] = &Region{
			sim: s, account: a, name: name, store: newStore(&s.serial),
			stackByName: map[string]*stack{}, stackByID: map[string]*stack{},
			changeSets: map[string]*changeSet{}, health: map[uint64]map[string]bool{},
		}
	}
	return a.regions[name]
}

// Violations lists the requests that no careful caller sends: those that its enforced
// policies neither allow nor deny, and filters with no values, or with an empty one.
func (s *Sim) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

// Scope is the region's name in the call log.
func (r *Region) Scope() string { return r.account.id + "/" + r.name }

func (r *Region) violate(format string, args ...any) {
	r.sim.mu.Lock()
	defer r.sim.mu.Unlock()
	r.sim.violations = append(r.sim.violations, r.Scope()+": "+fmt.Sprintf(format, args...))
}

func (r *Region) lock() (unlock func()) {
	r.sim.state.Lock()
	return r.sim.state.Unlock
}

func (r *Region) newID(prefix string) string {
	return fmt.Sprintf("%s-%017x", prefix, r.sim.serial.Add(1))
}

func (r *Region) arn(service, resource string) string {
	return "arn:aws:" + service + ":" + r.name + ":" + r.account.id + ":" + resource
}

// pageSize is the smallest of what was asked for, the service's limit and the configured cap.
func (r *Region) pageSize(asked *int64, limit int) int {
	if asked != nil && *asked > 0 {
		limit = min(limit, int(*asked))
	}
	return min(limit, cmp.Or(r.sim.config.PageSize, limit))
}
