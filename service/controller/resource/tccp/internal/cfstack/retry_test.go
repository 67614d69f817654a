package cfstack

import (
	"testing"
	"time"
)

func TestTheWaitDoublesUpToALimit(t *testing.T) {
	for failures, seconds := range map[int]time.Duration{1: 5, 2: 10, 3: 20, 6: 160, 7: 160, 1000: 160} {
		if got := backoff(failures, time.Second); got != seconds*time.Second {
			t.Errorf("after %d failures: want %ds, got %s", failures, seconds, got)
		}
	}
}
