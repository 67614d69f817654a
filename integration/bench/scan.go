package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// scanRate is the operator's default, so that a scan and a teardown really compete for it.
const scanRate = 20

// scanned is a fleet of whole clusters in ten accounts, some of which have no object.
type scanned struct {
	*fleet
	management awssim.Management
	seeded     int
	// planted has what a scan must list, by cluster.
	planted map[string][]hold.Ref
}

// scan finds the vanished clusters among a tenth of the live ones and then among all, and then times teardowns beside it.
func (b *bench) scan(ctx context.Context) error {
	ids := accounts(10)
	live, vanished := fleetOf("live", b.scanned, ids...), fleetOf("gone", b.scanned/10, ids...)
	batch := max(len(ids), b.scanned/50)
	doomed := fleetOf("doomed", 2*b.rounds*batch, ids...)
	settings := map[string]any{"aws-rate-limit": scanRate, "scan-secrets": []string{"holdfast/management"}}
	return withFleet(ctx, doomed, fleetOptions{pools: []string{"a"}, settings: settings}, func(f *fleet) error {
		s := &scanned{fleet: f, management: f.aws.Region(tccp.ManagementAccount, tccp.Region).SeedManagement(tccp.Installation, tccp.Domain), planted: map[string][]hold.Ref{}}
		secret := tccp.Cluster{Namespace: "holdfast", Account: tccp.ManagementAccount}.Secret()
		secret.Name = "management"
		if err := errors.Join(f.EnsureNamespace(ctx, secret.Namespace), f.Client.Create(ctx, secret), s.plant(vanished)); err != nil {
			return err
		}

		var calls [2]int
		for i, added := range [][]tccp.Cluster{live[:len(live)/10], live[len(live)/10:]} {
			if err := s.addLive(ctx, added); err != nil {
				return err
			}
			before, began := len(f.aws.Log().Calls()), time.Now()
			if err := s.check(ctx, len(doomed)+s.seeded-len(vanished)); err != nil {
				return err
			}
			took, made := time.Since(began), slices.DeleteFunc(f.aws.Log().Calls()[before:], func(c sim.Call) bool { return c.Action == "sts:AssumeRole" })
			calls[i] = len(made)
			fmt.Printf("  calls: %s\n", byAction(callsEach(made, 1)))
			b.note(fmt.Sprintf("Scan, %d live and %d vanished", s.seeded-len(vanished), len(vanished)), "exactly the planted leftovers, in %s, with %d cloud calls", took.Round(100*time.Millisecond), calls[i])
		}
		// Each cluster has five load balancers and target groups of its own, whose tags come 20 to a page.
		b.atMost("  calls for each further live cluster", float64(calls[1]-calls[0])/float64(len(live)-len(live)/10), 0.5)
		return s.raceTeardowns(ctx, b, slices.Collect(slices.Chunk(doomed, batch)))
	})
}

func (s *scanned) seed(c tccp.Cluster) (tccp.Orphan, error) {
	s.seeded++
	return c.In(s.aws).PlantOrphan(s.management, fmt.Sprintf("10.%d.%d.0/24", 16+s.seeded/256, s.seeded%256))
}

func (s *scanned) plant(vanished []tccp.Cluster) error {
	for _, c := range vanished {
		orphan, err := s.seed(c)
		if err != nil {
			return err
		}
		s.planted[c.ID] = slices.SortedFunc(slices.Values(slices.Concat(orphan.Things, orphan.Members)), hold.Compare)
	}
	return nil
}

// addLive gives the live clusters all that a vanished one has. They are of another release, so only the scan reads them.
func (s *scanned) addLive(ctx context.Context, live []tccp.Cluster) error {
	for _, c := range live {
		if _, err := s.seed(c); err != nil {
			return err
		}
	}
	return inParallel(live, func(c tccp.Cluster) error {
		c.Release = "19.0.0"
		return errors.Join(s.EnsureNamespace(ctx, c.Namespace), client.IgnoreAlreadyExists(s.Client.Create(ctx, c.Secret())), s.Client.Create(ctx, c.AWSCluster()))
	})
}

// check fails unless a scan lists exactly what was planted. live is below zero while teardowns run.
func (s *scanned) check(ctx context.Context, live int) error {
	status, err := s.daemon.Scan(ctx)
	if err != nil {
		return err
	}
	stored, _ := json.Marshal(status) // it was just decoded
	fmt.Printf("  %s, in %d KiB\n", status.Summary, len(stored)>>10)
	found := map[string][]hold.Ref{}
	for _, c := range status.Clusters {
		for _, thing := range c.Things {
			found[c.Name] = append(found[c.Name], thing.Ref)
		}
	}
	// The management cluster counts as live too.
	if diff := cmp.Diff(s.planted, found); diff != "" || len(status.Gaps) > 0 || live >= 0 && status.Live != live+1 {
		return fmt.Errorf("the scan found %s, with %d clusters left out and the gaps %v (-planted +found):\n%.3000s", status.Summary, status.Omitted, status.Gaps, diff)
	}
	return nil
}

// raceTeardowns times half of the batches alone, and the others while scans run back to back.
func (s *scanned) raceTeardowns(ctx context.Context, b *bench, batches [][]tccp.Cluster) error {
	alone, err := s.medianTeardown(ctx, batches[:b.rounds])
	if err != nil {
		return err
	}
	listings := func() int { return len(s.aws.Log().Calls(sim.Action("ec2:DescribeRegions"))) }
	var measured atomic.Bool
	earlier, scans := listings(), make(chan error, 1)
	go func() {
		var err error
		for err == nil && !measured.Load() {
			err = s.check(ctx, -1)
		}
		scans <- err
	}()
	if !waitFor(ctx, time.Minute, 100*time.Millisecond, func() bool { return listings() > earlier }) {
		return errors.New("the scan never reached the cloud")
	}
	beside, err := s.medianTeardown(ctx, batches[b.rounds:])
	measured.Store(true)
	b.note(fmt.Sprintf("  a teardown of %d clusters", len(batches[0])), "takes %s alone and %s beside a scan", alone, beside)
	b.atMost("  its slowdown", beside.Seconds()/alone.Seconds(), 1.2)
	return errors.Join(err, <-scans)
}
