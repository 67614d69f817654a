package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

// giveUpAfter bounds the wait for a contender that looks at a hold again only at its five-minute resync.
const giveUpAfter = 45 * time.Second

// result is one contender's figure. An unfinished one is a lower bound.
type result struct {
	time     time.Duration
	finished bool
	requests float64
	cost     string
}

func (r result) String() string {
	if !r.finished {
		return fmt.Sprintf("not done after %s", r.time)
	}
	return r.time.Round(10 * time.Microsecond).String()
}

// ratio is NaN unless both ran.
func ratio(a, b result) float64 {
	if a.time == 0 || b.time == 0 {
		return math.NaN()
	}
	return a.time.Seconds() / b.time.Seconds()
}

// noteRace lists the contenders that ran, and compares holdfast's time with that of the watching loop.
func (b *bench) noteRace(what string, results map[string]result, target float64) {
	var times []string
	for _, contender := range b.contenders {
		times = append(times, fmt.Sprint(contender, " ", results[contender]))
	}
	b.note(what, "%s", strings.Join(times, ", "))
	b.atMost("  time, to the watching loop's", ratio(results[holdfast], results[watching]), target)
	b.atMost("  with inventories", ratio(results[inventories], results[watching]), target)
}

type measure func(context.Context, *heat) (result, error)

// race gives each contender the same workload, and keeps its median round.
// Only holdfast and the watching loop are close enough to need more than one.
func (b *bench) race(ctx context.Context, parents map[string]string, trees bool, run measure) (map[string]result, error) {
	cluster, err := harness.StartCluster(harness.ClusterOptions{CRDs: []string{harness.CRDs("widget")}})
	if err != nil {
		return nil, err
	}
	rounds := map[string][]result{}
	for round := 0; round < b.rounds && err == nil; round++ {
		for _, contender := range b.contenders {
			if err != nil || contender != holdfast && contender != watching && round > 0 {
				continue
			}
			var r result
			r, err = runHeat(ctx, cluster, contender, parents, trees, run)
			rounds[contender] = append(rounds[contender], r)
			fmt.Printf("  %-12s %-10s %s\n", contender, r, r.cost)
		}
	}
	medians := map[string]result{}
	for contender, results := range rounds {
		slices.SortFunc(results, func(a, b result) int { return int(a.time - b.time) })
		medians[contender] = results[len(results)/2]
	}
	return medians, errors.Join(err, cluster.Stop())
}

func runHeat(ctx context.Context, cluster *harness.Cluster, contender string, parents map[string]string, trees bool, run measure) (r result, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h, err := newHeat(ctx, cluster, contender, parents, trees)
	if err == nil {
		r, err = run(ctx, h)
	}
	if err = errors.Join(err, h.close(ctx)); err != nil {
		err = fmt.Errorf("%s: %w", contender, err)
	}
	return r, err
}

// deleteAll times a teardown until the last object has gone.
func (b *bench) deleteAll(workload string, limit time.Duration) measure {
	return func(ctx context.Context, h *heat) (result, error) {
		before, err := readTally(ctx, h.Cluster)
		if err != nil {
			return result{}, err
		}
		apiServer, err := apiServerProfiler(h.Cluster)
		if err != nil {
			return result{}, err
		}
		profiled := b.profile(ctx, workload+"-"+h.id, 5*time.Second, apiServer)
		start, err := h.deleteEverything(ctx, b.backlog)
		if err != nil {
			return result{}, err
		}
		last, finished := h.awaitGone(ctx, h.names(), limit)
		if !finished {
			return result{time: limit}, nil
		}
		after, err := readTally(ctx, h.Cluster)
		widgets, verbs := []string{"widgets"}, []string{"GET", "LIST", "PATCH", "PUT", "APPLY"}
		return result{
			time: last.Sub(start), finished: true,
			requests: float64(after.requests(widgets, verbs...)-before.requests(widgets, verbs...)) / float64(len(h.parents)),
			cost:     "for each: " + after.costSince(before, len(h.parents), "widgets", "inventories", "customresourcedefinitions", "events"),
		}, errors.Join(err, profiled())
	}
}

func (b *bench) independent(ctx context.Context) error {
	parents := map[string]string{}
	for i := range 1000 {
		parents[fmt.Sprintf("w%04d", i)] = ""
	}
	r, err := b.race(ctx, parents, false, b.deleteAll("independent", 10*time.Minute))
	if err != nil {
		return err
	}
	b.noteRace("1,000 objects", r, 1.1)
	b.atLeast("  rate, to operatorkit's", ratio(r[operatorkit], r[holdfast]), 30)
	b.atMost("  requests each", r[holdfast].requests, 3)
	return nil
}

// trees deletes a root, its two children and their four children, a hundred times over.
func (b *bench) trees(ctx context.Context) error {
	parents := map[string]string{}
	for i := range 100 {
		root := fmt.Sprintf("t%03d", i)
		parents[root] = ""
		for _, child := range []string{root + "-a", root + "-b"} {
			parents[child], parents[child+"-a"], parents[child+"-b"] = root, child, child
		}
	}
	r, err := b.race(ctx, parents, true, b.deleteAll("trees", giveUpAfter))
	if err != nil {
		return err
	}
	b.noteRace("100 trees of 7", r, 1.2)
	return nil
}

// wakeUp holds 100 parents, then removes their children at seeded moments over
// 15 seconds. It takes the 99th percentile of the time from a child's going, as
// a watch sees it, to the cloud call for its parent.
func (b *bench) wakeUp(ctx context.Context) error {
	parents := map[string]string{}
	var roots []string
	for i := range 100 {
		root := fmt.Sprintf("p%03d", i)
		parents[root], parents[root+"-child"], roots = "", root, append(roots, root)
	}
	r, err := b.race(ctx, parents, true, func(ctx context.Context, h *heat) (result, error) {
		if err := inParallel(roots, func(name string) error { return h.delete(ctx, name) }); err != nil {
			return result{}, err
		}
		time.Sleep(2 * time.Second)
		random := rand.New(rand.NewPCG(1, 1))
		for _, root := range roots {
			time.Sleep(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
			if err := h.delete(ctx, root+"-child"); err != nil {
				return result{}, err
			}
		}
		if _, finished := h.awaitGone(ctx, h.names(), giveUpAfter); !finished {
			return result{time: giveUpAfter}, nil
		}
		var delays []time.Duration
		for _, root := range roots {
			called, ok := h.calledAt.Load(root)
			if !ok {
				return result{}, h.verify()
			}
			delays = append(delays, called.(time.Time).Sub(h.goneAt[root+"-child"]))
		}
		slices.Sort(delays)
		return result{time: delays[len(delays)*99/100-1], finished: true}, nil
	})
	if err != nil {
		return err
	}
	b.noteRace("Wake-up, p99", r, 5)
	return nil
}
