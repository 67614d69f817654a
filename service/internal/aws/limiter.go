package aws

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	slowestRate = 2
	// recoveryStep is added to the rate for each call that is not throttled,
	// which undoes a halving in a few seconds at any rate.
	recoveryStep = 0.2
	// calmAfter is when throttling counts as over, and the rate climbs faster.
	calmAfter = 30 * time.Second

	// A background call waits until the bucket is this full, which it is only while others leave tokens unused.
	spareShare = 0.75
	// backgroundShare is one in how many tokens it gets regardless, so that a busy account is scanned too.
	backgroundShare = 20
)

// limiter paces all calls to one account and region. Throttling halves its rate.
type limiter struct {
	tokens  *rate.Limiter
	ceiling rate.Limit
	// yielding admits one background call at a time, or several would take the same spare token.
	yielding chan struct{}

	mu      sync.Mutex
	lastCut time.Time
}

func newLimiter(perSecond float64) *limiter {
	return &limiter{tokens: rate.NewLimiter(rate.Limit(perSecond), max(1, int(perSecond))), ceiling: rate.Limit(perSecond), yielding: make(chan struct{}, 1)}
}

type backgroundKey struct{}

// InBackground makes the calls that are sent with the context yield to all others in the rate limit.
func InBackground(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

func inBackground(ctx context.Context) bool { return ctx.Value(backgroundKey{}) != nil }

// wait takes a token.
func (l *limiter) wait(ctx context.Context) error {
	if !inBackground(ctx) {
		return l.take(ctx)
	}
	select {
	case l.yielding <- struct{}{}:
		defer func() { <-l.yielding }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for passed := 1; passed < backgroundShare && l.tokens.Tokens() < max(1, spareShare*float64(l.tokens.Burst())); passed++ {
		select {
		case <-time.After(time.Duration(float64(time.Second) / float64(l.tokens.Limit()))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return l.take(ctx)
}

// take fails only once ctx has ended. Wait gives up sooner if the token would come too
// late, with an error by which no caller could tell that its time was up.
func (l *limiter) take(ctx context.Context) error {
	if l.tokens.Wait(ctx) != nil {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (l *limiter) observe(started time.Time, throttled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.tokens.Limit()
	switch {
	case started.Before(l.lastCut):
		// The call was paced by an earlier rate, and says nothing about this one.
	case throttled:
		l.lastCut = time.Now()
		l.tokens.SetLimit(min(max(current/2, slowestRate), l.ceiling))
		l.tokens.SetBurst(1)
	case current < l.ceiling || l.tokens.Burst() == 1:
		step := rate.Limit(recoveryStep)
		if time.Since(l.lastCut) > calmAfter {
			step = current / 4
		}
		current = min(current+step, l.ceiling)
		l.tokens.SetLimit(current)
		l.tokens.SetBurst(max(1, int(current)))
	}
}

// passes is how many can run while each waits about a quarter of a second for a token.
func (l *limiter) passes() int { return max(1, int(l.tokens.Limit()/4)) }
