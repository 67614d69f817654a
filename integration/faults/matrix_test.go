package faults

import (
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
	"github.com/holdfast-operator/holdfast/integration/harness"
)

var (
	all        = flag.Bool("all", false, "run the whole matrix, instead of each kind in one chain")
	sample     = flag.Int("sample", 0, "run each kind at this many points in every chain; overrides -all")
	seed       = flag.Uint64("seed", 1, "chooses the sample, the pairs, and the kills of a storm")
	groupNames = flag.String("groups", "writes,reads,acts,lives,pairs", "the groups to run")
	trialNames = flag.String("trials", "", "run only these, as CHAIN/NAME with spaces between")
	versionDir = flag.String("version", "", "test bin/holdfast and the chart of this source tree instead")
	limit      = flag.Duration("limit", 0, "start no run after this long; zero means no limit")
	lanes      = flag.Int("lanes", 8, "how many runs go on at once")
	stuckAfter = flag.Duration("stuck-after", harness.WaitTimeout, "how long a run may wait for one thing before it counts as stuck")
)

var scenarios = []*scenario{tccpScenario, bastionScenario, migrationScenario, cleanupScenario, gardenletScenario, guardScenario}

// lazyCollection trades memory for time, in the API servers and the daemons.
const lazyCollection = "300"

func TestMain(m *testing.M) {
	utilruntime.Must(os.Setenv("GOGC", lazyCollection))
	debug.SetGCPercent(500)
	klog.SetLogger(logr.Discard()) // crashed operators complain of their events
	e2e.Main(m, slices.Concat(seedClusters.clusters, spareClusters.clusters, []*e2e.Shared{management})...)
}

func TestMatrix(t *testing.T) {
	for name := range strings.SplitSeq(*groupNames, ",") {
		if !slices.ContainsFunc(groups, func(g group) bool { return g.name == name }) {
			t.Fatalf("there is no group %q", name)
		}
	}
	given, err := givenRuns()
	e2e.Must(t, err)

	m := &matrix{lanes: make(chan struct{}, *lanes), began: time.Now(), counts: map[cell]int{}}
	var chains sync.WaitGroup
	for i, s := range scenarios {
		chains.Go(func() { t.Run(s.chain, func(t *testing.T) { m.runChain(t, s, i, given[s.chain]) }) })
	}
	chains.Wait()
	m.print()
}

// givenRuns are those of -trials, or else the pinned ones if the default sample is wanted.
func givenRuns() (map[string][]plan, error) {
	names, byChain := strings.Fields(*trialNames), map[string][]plan{}
	if len(names) == 0 && !*all && *sample == 0 {
		names = pinned
	}
	for _, name := range names {
		chain, text, _ := strings.Cut(name, "/")
		t, err := parseTrial(text)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(scenarios, func(s *scenario) bool { return s.chain == chain }) {
			return nil, fmt.Errorf("there is no chain %q", chain)
		}
		byChain[chain] = append(byChain[chain], plan{t[0].kind.name, []trial{t, t}})
	}
	return byChain, nil
}

type matrix struct {
	lanes chan struct{}
	began time.Time

	mu     sync.Mutex
	counts map[cell]int
}

type cell struct{ row, chain string }

// The rows besides those of the kinds, which count only the runs whose blows all fired.
const (
	cleanWrites = "writes in the clean run"
	wholeMatrix = "runs in the whole matrix"
	distinct    = "distinct runs"
	neverFired  = "never fired"
	failed      = "failed"
	notRun      = "not run"
)

func (m *matrix) count(row string, s *scenario, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts[cell{row, s.chain}] += n
}

func (m *matrix) runChain(t *testing.T, s *scenario, position int, plans []plan) {
	if *trialNames == "" {
		// Not a subtest, so that -run cannot leave it out.
		clean := s.mustPass(t, nil)
		if t.Failed() {
			return
		}
		m.count(cleanWrites, s, len(only(clean.record, isWrite)))
		m.count(wholeMatrix, s, size(s, clean))
		plans = append(plans, choose(s, position, clean)...)
	}

	var runs sync.WaitGroup
	for _, p := range plans {
		m.lanes <- struct{}{}
		runs.Go(func() {
			defer func() { <-m.lanes }()
			m.runFirstThatFires(t, s, p)
		})
	}
	runs.Wait()
}

func (m *matrix) runFirstThatFires(t *testing.T, s *scenario, p plan) {
	for _, choice := range p.choices {
		var ran, fired, passed bool
		if *limit == 0 || time.Since(m.began) < *limit {
			passed = t.Run(choice.String(), func(t *testing.T) {
				ran = true
				if fired = s.mustPass(t, choice).fired; !fired && !t.Failed() {
					t.Skip("the point never came, or the fault changed nothing there")
				}
			})
		}
		if !ran {
			m.count(notRun, s, 1)
			return
		}
		if !passed {
			m.count(failed, s, 1)
		}
		if fired {
			m.count(p.row, s, 1)
			m.count(distinct, s, 1)
		}
		if fired || !passed {
			return
		}
	}
	m.count(neverFired, s, 1)
}

func (s *scenario) mustPass(t *testing.T, disturbed trial) result {
	r := s.run(t, disturbed, options{version: versionIn(*versionDir), stopsAt: func(violation) bool { return true }})
	for _, v := range r.violations[:min(len(r.violations), 5)] {
		t.Errorf("%s: %s", v.breach, v.detail)
	}
	if t.Failed() {
		t.Logf("to repeat it: -args -trials '%s/%s'\nthe last writes, and the end of the log:\n%s", s.chain, disturbed, r.story)
	}
	return r
}

func (m *matrix) print() {
	rows := []string{cleanWrites, wholeMatrix}
	for _, g := range groups {
		for _, k := range g.kinds {
			rows = append(rows, k.name)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, s := range scenarios {
		fmt.Fprint(table, "\t", s.chain)
	}
	fmt.Fprint(table, "\ttotal\t\n")
	for _, row := range append(rows, pairs, distinct, neverFired, failed, notRun) {
		total := 0
		fmt.Fprint(table, row)
		for _, s := range scenarios {
			total += m.counts[cell{row, s.chain}]
			fmt.Fprint(table, "\t", m.counts[cell{row, s.chain}])
		}
		fmt.Fprintf(table, "\t%d\t\n", total)
	}
	table.Flush()
}
