package faults

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// pinned are runs that have failed before, and the acts that could cost a whole cluster. Every default sample has them.
var pinned = []string{
	"gardenlet/fail@create.seed:PATCH-serviceaccounts.1",
	"gardenlet/delete@create.garden:POST-secrets.2",
	"migration/delete-namespace@create.kube:DELETE-exp-machinepools.1",
	"tccp/copy@rest",
	"tccp/restore-elsewhere@rest",
	"tccp/move@rest",
	"guard/handover@rest",
	"guard/recreate@rest",
}

// secondBlows are the faults that can follow another blow.
var secondBlows = []string{"die-before", "die-after", "lose-reply", "fail", "read-error", "web-page"}

const (
	// allPairs is how many pairs a chain has in the whole matrix, and reach how far the second blow can lie behind the first.
	allPairs, reach = 100, 8
	// mostChoices is how many trials a run tries, until one fires.
	mostChoices = 4
)

// plan is one run to make.
type plan struct {
	// row is where the results count it.
	row     string
	choices []trial
}

// choose returns the runs of one chain.
func choose(s *scenario, position int, clean result) (plans []plan) {
	turn := position + int(*seed%uint64(len(scenarios)))
	for _, g := range groups {
		if !slices.Contains(strings.Split(*groupNames, ","), g.name) {
			continue
		}
		for _, k := range g.kinds {
			turn++
			trials := withCrashes(k, k.trials(s, clean))
			// A storm costs as much as ten other runs.
			plans = append(plans, draw(k.name, trials, turn%len(scenarios) == 0 && (k != killStorm || s != gardenletScenario))...)
		}
		if g.name == pairs {
			plans = append(plans, draw(pairs, pairsOf(s, clean), true)...)
		}
	}
	// A matrix that is cut short has then had its share of every kind.
	slices.SortFunc(plans, func(a, b plan) int { return byLot(a.choices[0], b.choices[0]) })
	return plans
}

// size is how many runs a chain has in the whole matrix.
func size(s *scenario, clean result) int {
	runs := len(pairsOf(s, clean))
	for _, g := range groups {
		for _, k := range g.kinds {
			runs += len(withCrashes(k, k.trials(s, clean)))
		}
	}
	return runs
}

// draw takes all trials, as many as -sample says, or else one if it is this chain's turn.
func draw(row string, trials []trial, isTurn bool) (plans []plan) {
	slices.SortFunc(trials, byLot)
	count := min(*sample, len(trials))
	switch {
	case *sample == 0 && *all:
		for _, t := range trials {
			plans = append(plans, plan{row, []trial{t, t}})
		}
		return plans
	case *sample == 0 && isTurn:
		count = min(1, len(trials))
	}
	plans = slices.Repeat([]plan{{row: row}}, count)
	for i, t := range trials[:min(len(trials), count*mostChoices)] {
		plans[i%count].choices = append(plans[i%count].choices, t)
	}
	return plans
}

// withCrashes adds, for a life that begins at rest, a crash at each of its first writes.
func withCrashes(k *kind, trials []trial) []trial {
	for _, t := range only(trials, func(t trial) bool { return slices.Contains(lives, k) && t[0].at == atRest.String() }) {
		for nth := range reach {
			trials = append(trials, trial{t[0], {kindNamed("die-after"), then(nth + 1)}})
		}
	}
	return trials
}

// pairsOf draws a kind first and then a point, so that the kinds with many points do not crowd out the others.
func pairsOf(s *scenario, clean result) (drawn []trial) {
	var firsts [][]trial
	for _, g := range groups {
		for _, k := range g.kinds {
			if trials := k.trials(s, clean); k.suits != nil && len(trials) > 0 {
				slices.SortFunc(trials, byLot)
				firsts = append(firsts, trials)
			}
		}
	}
	dice := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, *seed, s.chain))))
	for range allPairs {
		trials := firsts[dice.IntN(len(firsts))]
		second := blow{kindNamed(secondBlows[dice.IntN(len(secondBlows))]), then(1 + dice.IntN(min(reach, len(only(clean.record, isWrite)))))}
		pair := trial{trials[dice.IntN(len(trials))][0], second}
		if !slices.ContainsFunc(drawn, func(t trial) bool { return slices.Equal(t, pair) }) {
			drawn = append(drawn, pair)
		}
	}
	return drawn
}

// byLot shuffles by a hash, so that a sample stays the same when a point comes or goes.
func byLot(a, b trial) int {
	first, second := sha256.Sum256(fmt.Append(nil, *seed, a)), sha256.Sum256(fmt.Append(nil, *seed, b))
	return bytes.Compare(first[:], second[:])
}
