package aws

import (
	"context"
	"sync"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Admit gives the pass one of its account's places until ctx ends. If none is
// free it returns a hold, and the object is woken in its turn. So a slow account
// queues here, and not in the workers that every account shares.
func (c *Client) Admit(ctx context.Context) error {
	if chain.Planning(ctx) {
		return nil
	}
	if turn := c.turns[c.scope]; turn != nil && isOpen(turn) {
		return nil // a pass needs one place, however many of its stacks are in the account
	}
	wake, lifetime := chain.Waker(ctx)
	places := func() int { return min(c.limiter.passes(), c.config.MaxPasses) }
	admitted, ahead := c.gate.enter(places(), lifetime, wake)
	if admitted {
		c.turns[c.scope] = ctx.Done()
		context.AfterFunc(ctx, func() { c.gate.leave(places()) })
		return nil
	}
	return microerror.Mask(&hold.Error{Reason: hold.Reason{
		Code:    CodeAccountBusy,
		Message: "Waiting behind other clusters for a turn at this AWS account's rate limit",
		// Only a fallback, for when an object that was woken does not take its turn.
		RetryAfter: c.config.PollInterval * time.Duration(10+4*ahead/places()),
	}})
}

func isOpen(done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	default:
		return true
	}
}

// gate bounds the passes that run at once. An object's lifetime stands for the object.
type gate struct {
	mu      sync.Mutex
	running int
	line    []context.Context
	waiting map[context.Context]func()
}

func (g *gate) enter(places int, object context.Context, wake func()) (admitted bool, ahead int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running < places {
		g.running++
		delete(g.waiting, object)
		return true, 0
	}
	if g.waiting == nil {
		g.waiting = map[context.Context]func(){}
	}
	if g.waiting[object] == nil {
		g.line = append(g.line, object)
	}
	g.waiting[object] = wake
	return false, len(g.waiting) - 1
}

func (g *gate) leave(places int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	// A second wake-up fills the places that a recovering rate adds.
	for turns := min(places-g.running, 1+(places-g.running)*2/(places+1)); turns > 0 && len(g.line) > 0; g.line = g.line[1:] {
		next := g.line[0]
		if wake := g.waiting[next]; wake != nil && next.Err() == nil {
			wake()
			turns--
		}
		delete(g.waiting, next)
	}
}
