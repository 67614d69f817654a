package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

// point is one moment of a run: the nth call with its action, before or after the delete was requested.
// Timing decides how often a read is repeated, so of the reads between two writes only the first counts.
type point struct {
	deleting, read, paged, outside bool
	action                         string
	nth                            int
}

// atRest is the moment when all is built and nothing has been deleted. It is no call.
var atRest = point{action: "rest"}

func (p point) String() string {
	if p == atRest {
		return p.action
	}
	phase := "create"
	if p.deleting {
		phase = "delete"
	}
	return fmt.Sprintf("%s.%s.%d", phase, strings.ReplaceAll(p.action, " ", "-"), p.nth)
}

// isOutside is true of a write to a cloud, a garden or a seed cluster.
func isOutside(call sim.Call) bool {
	return call.Write && !strings.HasPrefix(call.Action, managementAPI+":")
}

const (
	// mostKills ends a storm, so that the run can end.
	mostKills = 20
	// readTries is how often in a row a read meets its fault, unless an outside write shows
	// that the operator has carried on regardless. Then the fault stays, and the harm can show.
	readTries = 4
)

// timeline numbers a run's calls, and says which of them the trial disturbs.
type timeline struct {
	mu             sync.Mutex
	record         []point
	counts         map[point]int
	readSinceWrite map[string]bool
	// reads counts the reads of single objects. Every pass begins with one.
	reads map[objectRead]int
	// paused is set while a write waits for a person. The calls meanwhile are about other objects.
	paused bool

	blows []*armedBlow
	dice  *rand.Rand
}

type objectRead struct{ home, scope, target string }

type armedBlow struct {
	blow
	fired, triesLeft int
	action           string
	// passed counts the suitable points since the blow before this one.
	passed int
}

func newTimeline(t trial) *timeline {
	l := &timeline{counts: map[point]int{}, readSinceWrite: map[string]bool{}, reads: map[objectRead]int{}, dice: rand.New(rand.NewPCG(*seed, 0))}
	for _, b := range t {
		l.blows = append(l.blows, &armedBlow{blow: b})
	}
	return l
}

// see returns the blow that is due on a call, if any.
func (l *timeline) see(call sim.Call, deleting bool) *armedBlow {
	l.mu.Lock()
	defer l.mu.Unlock()
	if strings.HasPrefix(call.Action, managementAPI+":GET") {
		l.reads[objectRead{homeOf(call.Caller), call.Scope, call.Target}]++
	}
	if l.paused {
		return nil
	}

	p := point{deleting: deleting, read: !call.Write, paged: call.Paged, outside: isOutside(call), action: call.Action}
	var due *armedBlow
	if call.Write || !l.readSinceWrite[p.action] {
		l.counts[p]++
		p.nth = l.counts[p]
		due = l.reach(p)
	}
	if l.readSinceWrite[p.action] = true; call.Write {
		clear(l.readSinceWrite)
	}

	for _, b := range l.blows {
		if due == nil && b.triesLeft > 0 && b.action == p.action {
			b.triesLeft--
			due = b
		} else if p.outside && b.triesLeft > 0 && b.kind.lasts {
			b.triesLeft = readTries
		}
	}
	return due
}

// reachRest is see for the point that is no call.
func (l *timeline) reachRest() *armedBlow {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reach(atRest)
}

func (l *timeline) reach(p point) *armedBlow {
	l.record = append(l.record, p)
	for i, b := range l.blows {
		at := p.String()
		if i > 0 && l.blows[i-1].fired > 0 && b.kind.suits(p) {
			b.passed++
			at = then(b.passed)
		}
		inStorm := b.kind == killStorm && isWrite(p) && b.fired < mostKills && (b.fired == 0 || l.dice.IntN(3) == 0)
		if inStorm || b.at == at && b.fired == 0 {
			b.fired, b.action, b.triesLeft = b.fired+1, p.action, b.kind.tries
			if b.kind.lasts {
				b.triesLeft = readTries - 1
			}
			l.paused = b.kind.act != nil
			return b
		}
	}
	return nil
}

func (l *timeline) resume() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.paused = false
}

func (l *timeline) timesRead(what objectRead) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reads[what]
}

// result returns the points, and whether every blow that has a point met it.
func (l *timeline) result() (record []point, fired bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record, !slices.ContainsFunc(l.blows, func(b *armedBlow) bool { return b.fired == 0 && b.at != "" })
}

// arm shows every call to the timeline and every write to the oracle, and injects the trial's faults.
func (r *run) arm() {
	// The log asks its faults in order, under its lock.
	var due *armedBlow
	r.log.Inject(sim.Fault{Match: func(call sim.Call) bool {
		due = r.timeline.see(call, r.deleteRequested.Load())
		return false
	}})
	for _, b := range r.timeline.blows {
		var fault sim.Fault
		if b.kind.act != nil {
			fault.Before = func(sim.Call) { r.perform(b.kind.act) }
		} else if b.kind.fault != nil {
			fault = b.kind.fault(r)
		}
		fault.Match = func(sim.Call) bool { return due == b }
		r.log.Inject(r.oracle.watching(fault))
	}
	r.log.Inject(r.oracle.watching(sim.Fault{Match: sim.Writes}))
	r.log.Inject(sim.Fault{Rewrite: r.answers.remember})
}
