package handover_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

// overlap finds two writers in the writes for one cluster: a call that began
// before another deployment's had ended, or one sent after its deployment's
// turn.
func overlap(writes []sim.Call, turns []string) error {
	for i, call := range writes {
		for _, earlier := range writes[:i] {
			if earlier.Caller != call.Caller && (earlier.End.IsZero() || earlier.End.After(call.Start)) {
				return fmt.Errorf("%s sent %s while %s had %s in flight", call.Caller, call.Action, earlier.Caller, earlier.Action)
			}
		}
		turn := slices.Index(turns, call.Caller)
		if turn < 0 {
			return fmt.Errorf("%s sent %s out of turn", call.Caller, call.Action)
		}
		turns = turns[turn:]
	}
	return nil
}

func TestTheCheckFindsTwoWriters(t *testing.T) {
	call := func(caller string, start, end int64) sim.Call {
		return sim.Call{Caller: caller, Action: "Delete", Start: time.Unix(start, 0), End: time.Unix(end, 0)}
	}
	unfinished := sim.Call{Caller: "A", Action: "Delete", Start: time.Unix(1, 0)}
	for name, c := range map[string]struct {
		writes []sim.Call
		want   string
	}{
		"one after the other":   {[]sim.Call{call("A", 1, 3), call("A", 2, 3), call("B", 4, 5)}, "<nil>"},
		"at the same time":      {[]sim.Call{call("A", 1, 5), call("A", 2, 3), call("B", 4, 6)}, "B sent Delete while A had Delete in flight"},
		"during an endless one": {[]sim.Call{unfinished, call("B", 4, 5)}, "B sent Delete while A had Delete in flight"},
		"in between":            {[]sim.Call{call("A", 1, 2), call("B", 3, 4), call("A", 5, 6)}, "A sent Delete out of turn"},
		"by a stranger":         {[]sim.Call{call("C", 1, 2)}, "C sent Delete out of turn"},
	} {
		if got := fmt.Sprint(overlap(c.writes, []string{"A", "B"})); got != c.want {
			t.Errorf("%s: want %q, got %q", name, c.want, got)
		}
	}
}
