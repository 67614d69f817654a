package main

import (
	"testing"
	"time"
)

func TestRetention(t *testing.T) {
	const longAgo = "2001-01-01T00:00:00Z"
	tests := map[string]struct {
		recorded string
		// created runs a pass before the deletion.
		created bool
		// waits are the steps of the clock, each followed by another pass.
		waits []time.Duration
		want  []string
	}{
		"holds until the period is over, and no longer": {
			waits: []time.Duration{time.Hour - time.Second, time.Second},
			want:  []string{codeRetained, codeRetained, ""},
		},
		"goes by the recorded end after a restart": {recorded: longAgo, want: []string{""}},
		"begins again if the recorded end is damaged": {
			recorded: "soon", waits: []time.Duration{time.Hour},
			want: []string{codeRetained, ""},
		},
		"gives a copy of a terminating object a period of its own": {
			recorded: longAgo, created: true,
			want: []string{codeRetained},
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			run := newRun(t, retention{time.Hour}, newVolume(), map[string]string{retainedUntilKey: tc.recorded})
			if tc.created {
				check(t, run.Create().Err)
			}
			codes := []string{run.Delete().Code}
			for _, wait := range tc.waits {
				run.Clock.Step(wait)
				codes = append(codes, run.Delete().Code)
			}
			expect(t, "code of each pass", tc.want, codes)
		})
	}
}

func TestRetentionLooksAgainWhenThePeriodEnds(t *testing.T) {
	run := newRun(t, retention{time.Hour}, newVolume(), nil)
	run.Delete()
	run.Clock.Step(time.Hour - time.Minute)
	expect(t, "time to the next pass", time.Minute, run.Delete().After)
}
