package faults

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

// point is one write of a run: the nth with its action, before or after the delete was requested.
type point struct {
	deleting bool
	action   string
	nth      int
}

func (p point) String() string {
	phase := "create"
	if p.deleting {
		phase = "delete"
	}
	return fmt.Sprintf("%s.%s.%d", phase, strings.ReplaceAll(p.action, " ", "-"), p.nth)
}

// kind is a way to disturb a run.
type kind struct {
	name string
	// at says whether the ith write of the record gets a run. Without it, the kind has one run in each chain.
	at func(i int, p point) bool
	// tries is how many further tries of the same action meet the fault too.
	tries int
	// fault is what happens at the point.
	fault func(*run) sim.Fault
}

func everyWrite(int, point) bool        { return true }
func everyFourth(i int, _ point) bool   { return i%4 == 0 }
func whileCreating(_ int, p point) bool { return !p.deleting }

const (
	// cacheLag is ten poll intervals.
	cacheLag = time.Second
	// mostKills ends a storm, so that the run can end.
	mostKills = 20
)

var (
	// unseenDependent hides the arrival of a dependent from the caches until the operator has held for it.
	unseenDependent = &kind{name: "unseen-dependent"}
	// killStorm kills the operator after about every third write.
	killStorm = &kind{name: "kill-storm", fault: func(r *run) sim.Fault {
		return sim.Fault{Effect: sim.LoseReply, After: func(sim.Call) { r.crash(nil) }}
	}}

	kinds = []*kind{
		{name: "die-before", at: everyWrite, fault: func(r *run) sim.Fault {
			return sim.Fault{Effect: sim.LoseRequest, Before: func(sim.Call) { r.crash(nil) }}
		}},
		{name: "die-after", at: everyWrite, fault: killStorm.fault},
		{name: "lose-reply", at: everyWrite, fault: effect(sim.LoseReply)},
		{name: "fail", at: everyWrite, tries: 2, fault: effect(sim.Fail)},
		{name: "throttle", at: everyWrite, fault: effect(sim.Throttle)},
		{name: "delete", at: whileCreating, fault: func(r *run) sim.Fault {
			return sim.Fault{Before: func(sim.Call) { r.requestDelete() }}
		}},
		{name: "die-and-delete", at: whileCreating, fault: func(r *run) sim.Fault {
			return sim.Fault{Effect: sim.LoseReply, After: func(sim.Call) { r.crash(r.requestDelete) }}
		}},
		{name: "stale-caches", at: everyFourth, fault: func(r *run) sim.Fault {
			return sim.Fault{Before: func(sim.Call) { time.AfterFunc(cacheLag, r.watches.stall("")) }}
		}},
		{name: "drop-watches", at: everyFourth, fault: func(r *run) sim.Fault {
			return sim.Fault{Before: func(sim.Call) { r.watches.drop() }}
		}},
		unseenDependent,
		killStorm,
	}
)

func effect(e sim.Effect) func(*run) sim.Fault {
	return func(*run) sim.Fault { return sim.Fault{Effect: e} }
}

// trial says how one run is disturbed. The zero value is the clean run.
type trial struct {
	kind  *kind
	point point
}

func (t trial) String() string {
	if t.point == (point{}) {
		return t.kind.name
	}
	return t.kind.name + "@" + t.point.String()
}

// trialsOf turns the record of a clean run into the runs of one kind.
func trialsOf(k *kind, s *scenario, record []point) (trials []trial) {
	if k.at == nil && (k != unseenDependent || s.lateDependents != "") {
		return []trial{{kind: k}}
	}
	for i, p := range record {
		if k.at != nil && k.at(i, p) {
			trials = append(trials, trial{k, p})
		}
	}
	return trials
}

// arm numbers the run's writes, lets the oracle see each, and disturbs those that the trial names.
func (r *run) arm(t trial) {
	counts, dice := map[point]int{}, rand.New(rand.NewPCG(*seed, 0))
	triesLeft := 0
	// The log calls this under its lock, once for each call.
	isDue := func(call sim.Call) bool {
		if !call.Write {
			return false
		}
		p := point{deleting: r.deleteRequested.Load(), action: call.Action}
		counts[p]++
		p.nth = counts[p]
		r.record = append(r.record, p)

		switch {
		case p == t.point:
			triesLeft = t.kind.tries
		case p.action == t.point.action && triesLeft > 0:
			triesLeft--
		case t.kind == killStorm && r.fired.Load() < mostKills && (len(r.record) == 1 || dice.IntN(3) == 0):
		default:
			return false
		}
		r.fired.Add(1)
		return true
	}

	var fault sim.Fault
	if t.kind != nil && t.kind.fault != nil {
		fault = t.kind.fault(r)
	}
	fault.Match = isDue
	r.log.Inject(r.oracle.watching(fault))
	r.log.Inject(r.oracle.watching(sim.Fault{Match: sim.Writes}))
}
