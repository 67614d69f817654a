package fresh_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fresh"
)

// story is a write to version 10 of another object, and a cache that is asked about this one.
type story struct {
	accepted, unanswered bool
	event, cacheAt       string
	age                  time.Duration
	term                 error
	outdated             time.Duration // after the write was sent
}

func (s story) vouched(t *testing.T) bool {
	clock, key := clocktesting.NewFakeClock(time.Now()), types.NamespacedName{Name: "this"}
	proofs := fresh.NewProofs(clock, time.Second)
	if s.outdated < 0 {
		proofs.Outdate(key)
		clock.Step(-s.outdated)
	}
	answer := proofs.Writing("another", "10", func() error { return s.term })
	if s.outdated > 0 {
		clock.Step(s.outdated)
		proofs.Outdate(key)
	}
	proofs.Saw("another", s.event)
	if !s.unanswered {
		answer(s.accepted)
	}
	clock.Step(s.age)
	ended, end := context.WithCancel(t.Context())
	end()
	return proofs.Vouch(ended, key, func(version string) bool { return version <= s.cacheAt })
}

func TestWhatProvesACacheFresh(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*story)
		want   bool
	}{
		"an accepted write whose event the cache has": {func(*story) {}, true},
		"one that was sent after the last pass":       {func(s *story) { s.outdated = -time.Millisecond }, true},
		"one that was sent before the last pass":      {func(s *story) { s.outdated = time.Millisecond }, false},
		"a refused write, and someone else's event":   {func(s *story) { s.accepted = false }, false},
		"a write that has no answer yet":              {func(s *story) { s.unanswered = true }, false},
		"an event from before the write":              {func(s *story) { s.event = "10" }, false},
		"a deletion that only a list has shown":       {func(s *story) { s.event = "" }, false},
		"versions that cannot be compared":            {func(s *story) { s.event = "1a"; s.cacheAt = "1b" }, false},
		"a cache that is behind the event":            {func(s *story) { s.cacheAt = "11" }, false},
		"an old proof":                                {func(s *story) { s.age = 1001 * time.Millisecond }, false},
		"one from an earlier term of the Lease":       {func(s *story) { s.term = errors.New("fenced") }, false},
	} {
		s := story{accepted: true, event: "12", cacheAt: "12"}
		if tc.change(&s); s.vouched(t) != tc.want {
			t.Errorf("%s: want %t", name, tc.want)
		}
	}
}
