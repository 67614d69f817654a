package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
)

// newWork is the share of an action's calls that is for work which version 0.1.0 does not do: reading the owner
// mark, and a second search each for the interfaces of a CNI and for the groups of the AWS Load Balancer Controller.
var newWork = map[string]float64{"ec2:DescribeVpcs": 1, "ec2:DescribeNetworkInterfaces": 0.5, "ec2:DescribeSecurityGroups": 0.5}

// fleetCost is that of one fleet's teardown.
type fleetCost struct {
	took    time.Duration
	peakMiB float64
	// cpu is the daemon's, and calls are by action. Both are for each cluster.
	cpu   time.Duration
	calls map[string]float64
}

func (c fleetCost) sum(share func(action string) float64) (total float64) {
	for action, count := range c.calls {
		total += count * share(action)
	}
	return total
}

func (c fleetCost) allCalls() float64 { return c.sum(func(string) float64 { return 1 }) }

func (c fleetCost) String() string {
	return fmt.Sprintf("teardown %s, peak %.0f MiB, %s of CPU and %.1f cloud calls each", c.took, c.peakMiB, c.cpu.Round(100*time.Microsecond), c.allCalls())
}

// scale tears down two fleets over the same ten accounts, so that work which grows with the size
// of an account or a namespace shows in the ratio. Version 0.1.0 then gets the larger one.
func (b *bench) scale(ctx context.Context) error {
	small, err := b.costOf(ctx, "a tenth", b.fleetSize/10, harness.Version{}, nil)
	if err != nil {
		return err
	}
	large, err := b.costOf(ctx, "holdfast", b.fleetSize, harness.Version{}, b.compareShards)
	if err != nil {
		return err
	}
	b.atMost("  MiB resident", large.peakMiB, 400)
	b.atMost("  time, to a tenth's", large.took.Seconds()/small.took.Seconds(), 12)
	b.atMost("  memory, to a tenth's", large.peakMiB/small.peakMiB, 12)
	if b.baseline == "" {
		return nil
	}

	old, err := b.costOf(ctx, "0.1.0", b.fleetSize, harness.Version{Binary: filepath.Join(b.baseline, "bin", "holdfast"), Chart: filepath.Join(b.baseline, "helm", "holdfast")}, nil)
	if err != nil {
		return err
	}
	added := large.sum(func(action string) float64 { return newWork[action] })
	b.atMost("  time, to 0.1.0's, new work included", large.took.Seconds()/old.took.Seconds(), 1)
	b.atMost("  memory, to 0.1.0's, new work included", large.peakMiB/old.peakMiB, 1)
	b.atMost("  cloud calls, to 0.1.0's", (large.allCalls()-added)/old.allCalls(), 1)
	b.note("  cloud calls for new work", "%.1f more for each cluster", added)
	return nil
}

// costOf builds a fleet and tears it down. In between it calls meanwhile, unless that is nil.
func (b *bench) costOf(ctx context.Context, name string, size int, version harness.Version, meanwhile func(context.Context, *fleet) error) (c fleetCost, _ error) {
	clusters := fleetOf("c", size, accounts(10)...)
	err := withFleet(ctx, clusters, fleetOptions{pools: []string{"a", "b", "c"}, version: version}, func(f *fleet) error {
		building, err := peakMiB(f.daemon.PID())
		if err == nil && meanwhile != nil {
			err = meanwhile(ctx, f)
		}
		if err != nil {
			return err
		}
		built := len(f.aws.Log().Calls())
		before, err := readTally(ctx, f.Cluster)
		cpuBefore, unread := cpuTime(f.daemon.PID())
		if err := errors.Join(err, unread); err != nil {
			return err
		}
		profiled := b.profile(ctx, fmt.Sprint("fleet", size, "-", name), 30*time.Second, f.profilers...)
		if c.took, err = f.tearDown(ctx, clusters); err != nil {
			return err
		}
		after, err := readTally(ctx, f.Cluster)
		cpu, unread := cpuTime(f.daemon.PID())
		if err := errors.Join(err, unread, profiled()); err != nil {
			return err
		}
		c.cpu = (cpu - cpuBefore) / time.Duration(size)
		c.peakMiB, err = peakMiB(f.daemon.PID())
		c.peakMiB, c.calls = max(c.peakMiB, building), callsEach(f.aws.Log().Calls()[built:], size)
		fmt.Printf("  API server, for each: %s\n  %s: %s\n", after.costSince(before, size, fleetResources...), c, byAction(c.calls))
		b.note(fmt.Sprintf("%s, %d clusters, %d pools", name, size, 3*size), "%s", c)
		return err
	})
	return c, err
}

func callsEach(calls []sim.Call, clusters int) map[string]float64 {
	counts := map[string]float64{}
	for _, call := range calls {
		counts[call.Action] += 1 / float64(clusters)
	}
	return counts
}

func byAction(counts map[string]float64) string {
	var parts []string
	for _, action := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %.2f", action, counts[action]))
	}
	return strings.Join(parts, ", ")
}
