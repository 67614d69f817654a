package faults

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

// kind is a way to disturb a run: one row of a group's table. It has either a fault or an act.
type kind struct {
	name string
	// suits and span choose the points of the record that get a run. A kind with neither has one run in each chain.
	suits func(point) bool
	span  func(record []point) []point
	// applies says whether a world has what the kind needs. By default every world has.
	applies func(world) bool

	// fault is what happens to the call at the point.
	fault func(*run) sim.Fault
	// tries is how many further calls with the same action meet the fault too. One that lasts has readTries instead.
	tries int
	lasts bool

	// act is what a person does while the write at the point is in flight.
	act   act
	needs need
	// settings are the daemon's.
	settings map[string]any
}

type group struct {
	name  string
	kinds []*kind
}

// groups are the tables. The runs of the group "pairs" are drawn from the others.
var groups = []group{{"writes", writeFaults}, {"reads", readFaults}, {"acts", acts}, {"lives", lives}, {pairs, nil}}

const pairs = "pairs"

// blow is a kind at a point, given by its name.
type blow struct {
	kind *kind
	at   string
}

// then names the nth suitable point after the blow before. That reaches the calls which a clean run does not make.
func then(nth int) string { return fmt.Sprint("then.", nth) }

// trial says how one run is disturbed. The empty one is the clean run.
type trial []blow

func (t trial) String() string {
	var names []string
	for _, b := range t {
		names = append(names, strings.TrimSuffix(b.kind.name+"@"+b.at, "@"))
	}
	return strings.Join(names, ",")
}

func (t trial) has(k *kind) bool {
	return slices.ContainsFunc(t, func(b blow) bool { return b.kind == k })
}

// parseTrial undoes String.
func parseTrial(text string) (t trial, err error) {
	for part := range strings.SplitSeq(text, ",") {
		name, at, _ := strings.Cut(part, "@")
		k := kindNamed(name)
		switch {
		case k == nil:
			return nil, fmt.Errorf("there is no fault or act %q", name)
		case (at == "") != (k.suits == nil):
			return nil, fmt.Errorf("%q: give a point if, and only if, the kind has points", part)
		case len(t) > 0 && (!slices.Contains(secondBlows, name) || !strings.HasPrefix(at, "then.")):
			return nil, fmt.Errorf("%q: a second fault is one of %q, at then.N", part, secondBlows)
		}
		t = append(t, blow{k, at})
	}
	return t, nil
}

func kindNamed(name string) *kind {
	for _, g := range groups {
		if i := slices.IndexFunc(g.kinds, func(k *kind) bool { return k.name == name }); i >= 0 {
			return g.kinds[i]
		}
	}
	return nil
}

// trials turns a clean run into the runs of one kind.
func (k *kind) trials(s *scenario, clean result) (trials []trial) {
	if slices.Contains(s.except, k.name) || k.applies != nil && !k.applies(clean.world) {
		return nil
	}
	if k.suits == nil {
		return []trial{{{kind: k}}}
	}
	record := clean.record
	if k.span != nil {
		record = k.span(record)
	}
	for _, p := range record {
		if k.suits(p) {
			trials = append(trials, trial{{k, p.String()}})
		}
	}
	return trials
}
