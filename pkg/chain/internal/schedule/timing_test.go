package schedule_test

import (
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestAHoldIsLookedAtLessOftenAsItAges(t *testing.T) {
	timing := schedule.NewTiming(time.Minute, time.Second, time.Hour)
	for name, tc := range map[string]struct {
		reason      hold.Reason
		age         time.Duration
		least, most time.Duration
	}{
		"a new hold waits one poll interval":    {least: time.Second, most: time.Second},
		"an older one 1/32 of its age":          {age: 320 * time.Second, least: 10 * time.Second, most: 10 * time.Second},
		"none waits more than thirty intervals": {age: 24 * time.Hour, least: 30 * time.Second, most: 30 * time.Second},
		"a reason's own time wins":              {reason: hold.Reason{RetryAfter: time.Minute, Watched: true}, least: time.Minute, most: time.Minute},
		"a watched hold waits for the resync":   {reason: hold.Reason{Watched: true}, least: time.Hour, most: 72 * time.Minute},
	} {
		if got := timing.AfterHold(tc.reason, tc.age); got < tc.least || got > tc.most {
			t.Errorf("%s: got %s, want %s to %s", name, got, tc.least, tc.most)
		}
	}
}
