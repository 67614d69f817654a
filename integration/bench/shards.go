package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const (
	shardLabel = "shard"
	shardCount = 4
)

// shardOf gives every shard clusters in every account and namespace.
func shardOf(c tccp.Cluster) string { return fmt.Sprint(crc32.ChecksumIEEE([]byte(c.ID)) % shardCount) }

// compareShards has four shards take the fleet over, and then a single daemon again.
func (b *bench) compareShards(ctx context.Context, f *fleet) error {
	if err := f.daemon.Stop(); err != nil {
		return err
	}
	shards, err := b.peaksOfShards(ctx, f)
	if err != nil {
		return err
	}
	if err := f.daemon.Start(ctx); err != nil {
		return err
	}
	single, err := f.peaksAfterTakeOver(ctx, f.daemon)
	if err != nil {
		return err
	}
	figures := fmt.Sprintf("%.0f MiB; a single daemon %.0f, an empty one %.0f", shards, single[0], f.emptyMiB)
	fmt.Println("  shards:", figures)
	b.note("Four shards", "%s", figures)
	b.atMost("  the largest, to the single daemon, above empty", (slices.Max(shards)-f.emptyMiB)/(single[0]-f.emptyMiB), 0.4)
	return nil
}

func (b *bench) peaksOfShards(ctx context.Context, f *fleet) (_ []float64, err error) {
	var shards []*harness.Daemon
	var last profiler
	defer func() {
		for _, shard := range shards {
			err = errors.Join(err, shard.Stop())
		}
	}()
	for i := range shardCount {
		shard, profiler, err := f.deployProfiled(ctx, map[string]any{"selector": fmt.Sprint(shardLabel, "=", i)})
		if err != nil {
			return nil, err
		}
		shards, last = append(shards, shard), profiler
	}
	peaks, err := f.peaksAfterTakeOver(ctx, shards...)
	return peaks, errors.Join(err, b.profile(ctx, "shard", time.Second, last)())
}

// peaksAfterTakeOver waits until the daemons have claimed every cluster, and have stopped calling AWS.
func (f *fleet) peaksAfterTakeOver(ctx context.Context, daemons ...*harness.Daemon) (peaks []float64, _ error) {
	err := f.awaitAll(ctx, len(f.store.ListKeys()), fleetTimeout, func(obj metav1.Object) bool {
		return slices.ContainsFunc(daemons, func(d *harness.Daemon) bool {
			return obj.GetAnnotations()[chain.OwnerAnnotation(tccp.Chain)] == d.Claim
		})
	})
	calls := -1
	if err == nil && !waitFor(ctx, 5*time.Minute, 2*time.Second, func() bool {
		before := calls
		calls = len(f.aws.Log().Calls())
		return calls == before
	}) {
		err = errors.New("the daemons never stop calling AWS")
	}
	for _, d := range daemons {
		peak, unread := peakMiB(d.PID())
		peaks, err = append(peaks, peak), errors.Join(err, unread)
	}
	return peaks, err
}
