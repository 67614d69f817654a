package faults

import (
	"slices"
	"time"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

// cacheLag is ten poll intervals.
const cacheLag = time.Second

var (
	// unseenDependent hides the arrival of a dependent from the caches until the operator has held for it.
	unseenDependent = &kind{name: "unseen-dependent", applies: func(w world) bool { return w.lateDependents != "" }}
	// killStorm kills the operator after about every third write.
	killStorm = &kind{name: "kill-storm", fault: dieAfter}

	writeFaults = []*kind{
		{name: "die-before", suits: isWrite, fault: func(r *run) sim.Fault {
			return sim.Fault{Effect: sim.LoseRequest, Before: func(sim.Call) { r.crash(nil) }}
		}},
		{name: "die-after", suits: isWrite, fault: dieAfter},
		{name: "lose-reply", suits: isWrite, fault: effect(sim.LoseReply)},
		{name: "fail", suits: isWrite, tries: 2, fault: effect(sim.Fail)},
		{name: "throttle", suits: isWrite, fault: effect(sim.Throttle)},
		{name: "delete", suits: isCreationWrite, fault: func(r *run) sim.Fault {
			return sim.Fault{Before: func(sim.Call) { r.requestDelete() }}
		}},
		{name: "die-and-delete", suits: isCreationWrite, fault: func(r *run) sim.Fault {
			return sim.Fault{Effect: sim.LoseReply, After: func(sim.Call) { r.crash(r.requestDelete) }}
		}},
		{name: "stale-caches", suits: isWrite, span: everyFourthWrite, fault: func(r *run) sim.Fault {
			return sim.Fault{Before: func(sim.Call) { time.AfterFunc(cacheLag, r.watches.stall("")) }}
		}},
		{name: "drop-watches", suits: isWrite, span: everyFourthWrite, fault: func(r *run) sim.Fault {
			return sim.Fault{Before: func(sim.Call) { r.watches.drop() }}
		}},
		unseenDependent,
		killStorm,
	}
)

func isWrite(p point) bool         { return !p.read && p != atRest }
func isCreationWrite(p point) bool { return isWrite(p) && !p.deleting }

func everyFourthWrite(record []point) (chosen []point) {
	for four := range slices.Chunk(only(record, isWrite), 4) {
		chosen = append(chosen, four[0])
	}
	return chosen
}

func only[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !keep(each) })
}

func dieAfter(r *run) sim.Fault {
	return sim.Fault{Effect: sim.LoseReply, After: func(sim.Call) { r.crash(nil) }}
}

func effect(e sim.Effect) func(*run) sim.Fault {
	return func(*run) sim.Fault { return sim.Fault{Effect: e} }
}
