package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// idle has 500 clusters settled and 500 held on a node pool. The resync is cut
// to 10 seconds, so that passes do run while it counts.
func (b *bench) idle(ctx context.Context) error {
	clusters := fleetOf("c", 1000, accounts(10)...)
	return withFleet(ctx, clusters, fleetOptions{pools: []string{"a"}, settings: map[string]any{"resync": "10s"}}, func(f *fleet) error {
		if err := inParallel(clusters[:500], func(c tccp.Cluster) error { return f.Client.Delete(ctx, c.AWSCluster()) }); err != nil {
			return err
		}
		if err := f.awaitStatuses(ctx, 500, func(s chain.Status) bool { return s.Phase == chain.PhaseDeleting }); err != nil {
			return err
		}
		// Events are sent one at a time, so those of the set-up can still be queued.
		sent := -1
		if !waitFor(ctx, 2*time.Minute, 3*time.Second, func() bool {
			t, err := readTally(ctx, f.Cluster)
			before := sent
			sent = t.requests([]string{"events"}, "POST", "PATCH")
			return err == nil && sent == before
		}) {
			return errors.New("the daemon never stops sending events")
		}

		count := func() (writes, cloudWrites, passes int, err error) {
			t, err := readTally(ctx, f.Cluster)
			writes = t.requests(fleetResources, "POST", "PUT", "PATCH", "APPLY", "DELETE")
			return writes, len(f.aws.Log().Calls(sim.Writes)), t.requests([]string{"awsclusters"}, "GET"), err
		}
		writesBefore, cloudBefore, passesBefore, errBefore := count()
		time.Sleep(25 * time.Second)
		writes, cloudWrites, passes, err := count()
		b.note("1,000 held or settled", "%d passes in 25s", passes-passesBefore)
		b.atMost("  Kubernetes writes", float64(writes-writesBefore), 0)
		b.atMost("  cloud writes", float64(cloudWrites-cloudBefore), 0)
		return errors.Join(errBefore, err)
	})
}

// throttle times one account's teardown of 30 clusters, three times alone and
// three times while another account is throttled in the middle of 200 deletions.
func (b *bench) throttle(ctx context.Context) error {
	const batch, rounds, allowed = 30, 3, 50
	ids := accounts(2)
	slow, healthy := fleetOf("slow", 200, ids[0]), fleetOf("ok", 2*rounds*batch, ids[1])
	batches := slices.Collect(slices.Chunk(healthy, batch))
	// Far above what the slow account allows, so that the daemon has to find the limit out.
	return withFleet(ctx, slices.Concat(slow, healthy), fleetOptions{pools: []string{"a"}, settings: map[string]any{"aws-rate-limit": 500}}, func(f *fleet) error {
		alone, err := f.medianTeardown(ctx, batches[:rounds])
		if err != nil {
			return err
		}

		site := slow[0].In(f.aws)
		site.SetRate(allowed, allowed)
		start := time.Now()
		if err := f.requestDeletion(ctx, slow); err != nil {
			return err
		}
		beside, err := f.medianTeardown(ctx, batches[rounds:])
		if err != nil {
			return err
		}
		measured := time.Now()
		last, err := f.awaitTeardown(ctx, slow)
		if err == nil && last.Before(measured) {
			err = errors.New("the throttled account finished before the other was measured")
		}
		throttled := f.aws.Log().Calls(sim.In(site.Scope()), func(c sim.Call) bool { return c.Code == "Throttling" || c.Code == "RequestLimitExceeded" })
		b.note("One account throttled", "the other takes %s alone and %s beside it", alone, beside)
		b.note("  the throttled one", "finished in %s, with %d calls refused", last.Sub(start).Round(time.Second), len(throttled))
		b.atMost("  slowdown of the other", beside.Seconds()/alone.Seconds(), 1.2)
		return err
	})
}
