package aws

import (
	"context"
	"sync"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	// listingPatience is how long a pass waits for a listing, as it would for a call.
	listingPatience = time.Second
	listingTimeout  = time.Hour
	// A listing is used for this many times as long as it took to make.
	listingLife = 4
)

// progress is how far one cluster's teardown has come, which decides what
// listings it may trust. A time that is not known counts as now, so a restart
// only makes it stricter.
type progress struct {
	nodesGone, stacksGone time.Time
	deleted               map[string]time.Time // by kind
}

// SawNodes tells the client what a look at the cluster's dependents found.
func (c *Client) SawNodes(remain bool) {
	if remain {
		c.nodesGone, c.stacksGone = time.Time{}, time.Time{}
	} else {
		orNow(&c.nodesGone)
	}
}

func (p *progress) sentDelete(kind string) {
	if p.deleted == nil {
		p.deleted = map[string]time.Time{}
	}
	p.deleted[kind] = time.Now()
}

// quietSince is since when neither the cluster nor holdfast has changed things of a kind.
func (p *progress) quietSince(kind string) time.Time {
	if orNow(&p.stacksGone).After(p.deleted[kind]) {
		return p.stacksGone
	}
	return p.deleted[kind]
}

func orNow(t *time.Time) time.Time {
	if t.IsZero() {
		*t = time.Now()
	}
	return *t
}

// index maps cluster ids to the ids of what may be theirs.
type index map[string][]string

// listing is a region-wide list that AWS cannot filter. Its clusters share it,
// or a fleet's teardown would cost the square of its size.
type listing struct {
	mu            sync.Mutex
	last, running *survey
	// ofStacks are the things known to belong to a stack, which never changes.
	// Only the running survey touches it.
	ofStacks map[string]bool
}

// survey is one walk through a listing's pages.
type survey struct {
	role         string
	began, ended time.Time
	done         context.Context
	found        index
	err          error
}

type listingKey struct{}

func (s *survey) took() time.Duration { return s.ended.Sub(s.began) }

// answers is false for another role's failure, which may lack a permission that ours has.
func (s *survey) answers(role string, since time.Time) bool {
	return !s.began.Before(since) && (s.err == nil || s.role == role)
}

// read returns a recent survey that began no earlier than since. If that takes
// long, it returns a hold and wakes the object when the running survey ends.
func (c *Client) read(ctx context.Context, l *listing, since time.Time, walk func(context.Context) (index, error)) (*survey, error) {
	var impatient <-chan time.Time
	for {
		s, patience := l.pick(c.role, since, c.config.PollInterval, walk)
		if impatient == nil && !chain.Planning(ctx) {
			impatient = time.After(patience)
		}
		select {
		case <-s.done.Done():
		case <-impatient:
		case <-ctx.Done():
			return nil, microerror.Mask(ctx.Err())
		}

		if s.done.Err() == nil {
			wake, _ := chain.Waker(ctx)
			context.AfterFunc(s.done, wake)
			return nil, microerror.Mask(&hold.Error{Reason: hold.Reason{
				Code: CodeListing, Message: "Waiting for a listing of the AWS region that its clusters share", Watched: true,
			}})
		}
		if s.answers(c.role, since) {
			return s, microerror.Mask(s.err)
		}
		impatient = nil
	}
}

// pick returns the last survey if it will do, and otherwise a running one with how long to wait for it.
func (l *listing) pick(role string, since time.Time, grace time.Duration, walk func(context.Context) (index, error)) (*survey, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.last
	if last == nil {
		return l.start(role, walk), listingPatience
	}

	age, life := time.Since(last.ended), listingLife*last.took()
	slow := last.took() > listingPatience
	if last.err != nil {
		life = 0
	}
	switch {
	case last.answers(role, since) && age < life+grace:
		if slow && last.err == nil && age > life/2 {
			l.start(role, walk) // so that the next is ready when this one expires
		}
		return last, 0
	case slow:
		return l.start(role, walk), 0
	default:
		return l.start(role, walk), listingPatience
	}
}

// start returns the running survey, and begins one if there is none.
func (l *listing) start(role string, walk func(context.Context) (index, error)) *survey {
	if l.running != nil {
		return l.running
	}
	done, finish := context.WithCancel(context.Background())
	s := &survey{role: role, began: time.Now(), done: done}
	l.running = s
	go func() {
		defer finish()
		ctx, cancel := context.WithTimeout(context.WithValue(done, listingKey{}, true), listingTimeout)
		defer cancel()
		s.found, s.err = walk(ctx)
		s.ended = time.Now()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.last, l.running = s, nil
	}()
	return s
}
