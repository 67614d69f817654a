package aws

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAScanYieldsToTeardowns(t *testing.T) {
	// A minute at 20 calls a second has 1,200 tokens, and the bucket starts with 20.
	for name, tc := range map[string]struct{ teardowns, least, most int64 }{
		"alone it gets the whole rate":        {teardowns: 0, least: 1100, most: 1220},
		"beside busy teardowns only a little": {teardowns: 5, least: 30, most: 70},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				var all sync.WaitGroup
				var scanned atomic.Int64
				l := newLimiter(20)
				for range tc.teardowns {
					all.Go(func() {
						for l.wait(ctx) == nil {
						}
					})
				}
				for range tagCallsInFlight {
					all.Go(func() {
						for l.wait(InBackground(ctx)) == nil {
							scanned.Add(1)
						}
					})
				}
				all.Wait()
				if got := scanned.Load(); got < tc.least || got > tc.most {
					t.Errorf("the scan made %d calls, want %d to %d", got, tc.least, tc.most)
				}
			})
		})
	}
}

func TestATokenThatWouldComeTooLateIsATimeout(t *testing.T) {
	for name, parent := range map[string]func(context.Context) context.Context{"a pass": context.WithoutCancel, "a scan": InBackground} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// A scan lets 19 tokens pass, and its own is due after its time is up.
				ctx, cancel := context.WithTimeout(parent(t.Context()), 19500*time.Millisecond)
				defer cancel()
				l := newLimiter(1)
				for range 30 {
					l.tokens.Reserve()
				}
				if err := l.wait(ctx); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() == nil {
					t.Errorf("got %v while the context says %v, want both to say that the time is up", err, ctx.Err())
				}
			})
		})
	}
}
