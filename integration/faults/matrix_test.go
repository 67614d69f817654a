package faults

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/bastion"
	"github.com/holdfast-operator/holdfast/integration/fixture/migration"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

var (
	all   = flag.Bool("all", false, "run the whole matrix instead of a sample")
	seed  = flag.Uint64("seed", 1, "chooses the sample, and the kills of a storm")
	limit = flag.Duration("limit", 0, "start no run after this long; zero means no limit")
	lanes = flag.Int("lanes", 6, "how many runs go on at once, besides those of gardenlet")
)

var scenarios = []*scenario{tccpScenario, bastionScenario, migrationScenario, cleanupScenario, gardenletScenario}

// pinned are runs that have failed before. Every sample has them.
var pinned = []string{
	"gardenlet/fail@create.seed:PATCH-serviceaccounts.1",
	"gardenlet/delete@create.garden:POST-secrets.2",
}

// management is also the garden.
var management = &e2e.Shared{Options: harness.ClusterOptions{
	CRDs:             append(migration.CRDs(), tccp.CRDs(), bastion.CRDs(), harness.CRDs("rancher"), harness.CRDs("garden"), harness.CRDs("widget")),
	GarbageCollector: true,
}}

// lazyCollection trades memory for time, in the API servers and the daemons.
const lazyCollection = "500"

func TestMain(m *testing.M) {
	utilruntime.Must(os.Setenv("GOGC", lazyCollection))
	debug.SetGCPercent(500)
	klog.SetLogger(logr.Discard()) // crashed operators complain of their events
	e2e.Main(m, append(seedClusters[:], management)...)
}

func TestMatrix(t *testing.T) {
	m := &matrix{lanes: make(chan struct{}, *lanes), began: time.Now(), points: map[string]int{}, planned: map[string]int{}}
	var chains sync.WaitGroup
	for i, s := range scenarios {
		chains.Go(func() { t.Run(s.chain, func(t *testing.T) { m.runChain(t, s, i) }) })
	}
	chains.Wait()
	m.print()
}

type matrix struct {
	lanes chan struct{}
	began time.Time

	mu              sync.Mutex
	points, planned map[string]int
	entries         []entry
}

type entry struct {
	chain string
	trial trial
	// fired is zero if the write never came. Timing decides whether some holds are written at all.
	fired  int
	failed bool
}

func (m *matrix) runChain(t *testing.T, s *scenario, position int) {
	var record []point
	// Not a subtest, so that -run cannot leave it out.
	if clean := s.run(t, trial{}); judge(t, clean) {
		record = clean.record
	} else {
		t.FailNow()
	}
	planned := choose(s, position, record)
	m.mu.Lock()
	m.points[s.chain], m.planned[s.chain] = len(record), len(planned)
	m.mu.Unlock()

	free := m.lanes
	if s.ownLanes > 0 {
		free = make(chan struct{}, s.ownLanes)
	}
	var runs sync.WaitGroup
	for _, choices := range planned {
		if *limit > 0 && time.Since(m.began) > *limit {
			break
		}
		free <- struct{}{}
		runs.Go(func() {
			defer func() { <-free }()
			m.runFirstThatFires(t, s, choices)
		})
	}
	runs.Wait()
}

// choose returns the runs to make, each with the trials to try until one fires.
// A sample gives each chain every third kind, so that the chains together have them all.
func choose(s *scenario, position int, record []point) (runs [][]trial) {
	for i, k := range kinds {
		trials := trialsOf(k, s, record)
		for _, t := range trials {
			if *all || slices.Contains(pinned, s.chain+"/"+t.String()) {
				runs = append(runs, []trial{t, t})
			}
		}
		// One storm is enough for a sample: each costs as much as ten other runs.
		if !*all && len(trials) > 0 && (i+position)%3 == 0 && k != killStorm || !*all && k == killStorm && position == 0 {
			slices.SortFunc(trials, byLot)
			runs = append(runs, trials)
		}
	}
	// A matrix that is cut short has then had its share of every kind.
	slices.SortFunc(runs, func(a, b []trial) int { return byLot(a[0], b[0]) })
	return runs
}

// byLot shuffles by a hash, so that a sample stays the same when a point comes or goes.
func byLot(a, b trial) int {
	first, second := sha256.Sum256(fmt.Append(nil, *seed, a)), sha256.Sum256(fmt.Append(nil, *seed, b))
	return bytes.Compare(first[:], second[:])
}

func (m *matrix) runFirstThatFires(t *testing.T, s *scenario, choices []trial) {
	var e entry
	for _, choice := range choices {
		e = entry{}
		passed := t.Run(choice.String(), func(t *testing.T) {
			e = entry{chain: s.chain, trial: choice}
			outcome := s.run(t, choice)
			e.fired = outcome.fired
			if judge(t, outcome) && e.fired == 0 {
				t.Skip("the write never came, so the fault did not fire")
			}
		})
		if e.failed = !passed; e.chain == "" || e.failed || e.fired > 0 {
			break
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries = append(m.entries, e)
}

func judge(t *testing.T, r result) (passed bool) {
	t.Helper()
	for _, v := range r.violations[:min(len(r.violations), 5)] {
		t.Errorf("%s: %s", v.breach, v.detail)
	}
	if t.Failed() {
		t.Log("the last writes, and the end of the log:\n" + r.story)
	}
	return !t.Failed()
}

// print counts only the runs whose fault fired.
func (m *matrix) print() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(label string, count func(chain string) int) {
		cells, total := []string{label}, 0
		for _, s := range scenarios {
			total += count(s.chain)
			cells = append(cells, fmt.Sprint(count(s.chain)))
		}
		fmt.Fprintf(table, "%s\t%d\t\n", strings.Join(cells, "\t"), total)
	}
	runs := func(is func(entry) bool) func(string) int {
		return func(chain string) int {
			return len(slices.DeleteFunc(slices.Clone(m.entries), func(e entry) bool { return e.chain != chain || !is(e) }))
		}
	}

	for _, s := range scenarios {
		fmt.Fprint(table, "\t", s.chain)
	}
	fmt.Fprint(table, "\ttotal\t\n")
	row("writes in the clean run", func(chain string) int { return m.points[chain] })
	for _, k := range kinds {
		row(k.name, runs(func(e entry) bool { return e.trial.kind == k && e.fired > 0 }))
	}
	row("distinct runs", runs(func(e entry) bool { return e.fired > 0 }))
	row("never fired", runs(func(e entry) bool { return e.fired == 0 && !e.failed }))
	row("failed", runs(func(e entry) bool { return e.failed }))
	row("not run", func(chain string) int { return m.planned[chain] - runs(func(entry) bool { return true })(chain) })
	table.Flush()
}
