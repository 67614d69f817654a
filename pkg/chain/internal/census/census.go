// Package census follows the Inventories and TeardownRecords, to count what has no owner and to announce
// what has vanished. It goes by what is stored, whoever stored it, so a restart loses nothing.
package census

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/micrologger"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/inventory"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
)

// Config is what a Census needs.
type Config struct {
	Cluster cluster.Cluster
	Home    *inventory.Home
	Events  coreclient.EventsGetter
	Logger  micrologger.Logger
	Timing  schedule.Timing
}

// Identity is a chain's, and nil if the chain builds nothing.
type Identity func(identifiers map[string]string) string

// Census is a manager.Runnable that only the leader runs. Nothing waits for it, and a chain works without it.
type Census struct {
	Config
	chains map[string]Identity
	// caches is nil until they have started.
	caches atomic.Pointer[caches]
}

type caches struct {
	home string
	// inventories is nil unless a chain builds something.
	inventories, records toolscache.SharedIndexInformer
}

// New does no I/O.
func New(config Config) *Census { return &Census{Config: config, chains: map[string]Identity{}} }

// Add must come before Start.
func (c *Census) Add(chain string, identity Identity) { c.chains[chain] = identity }

func (c *Census) anyChainBuilds() bool {
	for _, identity := range c.chains {
		if identity != nil {
			return true
		}
	}
	return false
}

// Start runs until ctx ends.
func (c *Census) Start(ctx context.Context) (err error) {
	var running sync.WaitGroup
	defer running.Wait()
	all := &caches{}
	if all.records, err = c.newInformer(&v1alpha1.TeardownRecord{}, "teardownrecords", dropBulk); err != nil {
		return microerror.Mask(err)
	}
	if c.anyChainBuilds() {
		if all.inventories, err = c.newInformer(&v1alpha1.Inventory{}, "inventories", all.briefly); err != nil {
			return microerror.Mask(err)
		}
		// Readiness says why, if this fails.
		_ = wait.PollUntilContextCancel(ctx, 5*c.Timing.PollInterval, true, func(ctx context.Context) (bool, error) {
			all.home, _ = c.Home.ID(ctx)
			return all.home != "", nil
		})
		running.Go(func() { all.inventories.RunWithContext(ctx) })
		running.Go(func() { c.announce(ctx, all) })
	}
	c.caches.Store(all)
	all.records.RunWithContext(ctx)
	return nil
}

// list leaves out other chains' entries. It looks at no object, since the chains keep the Inventories up to date.
func (c *Census) list(all *caches) (entries []orphans.Entry) {
	evidence := orphans.Evidence{
		Home: all.home, Inventories: cached[*v1alpha1.Inventory](all.inventories), Records: cached[*v1alpha1.TeardownRecord](all.records),
		Identity: func(chain string, identifiers map[string]string) string {
			if identity := c.chains[chain]; identity != nil {
				return identity(identifiers)
			}
			return ""
		},
	}
	for _, entry := range orphans.ListWithBriefs(evidence, cached[*orphans.Brief](all.inventories)) {
		if _, isOurs := c.chains[entry.Chain]; isOurs {
			entries = append(entries, entry)
		}
	}
	return entries
}
