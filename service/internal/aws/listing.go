package aws

import (
	"context"
	"sync"
	"time"
)

const (
	listingTimeout = time.Hour
	// A listing is used for this many times as long as it took to make.
	listingLife = 4

	// A listing that takes longer than this costs more than a pass does. Made
	// back to back, such listings would starve the teardowns that wait for them.
	costlyListing = 400 * time.Millisecond
	// After freeListings in a row, each rests for one more multiple of its time.
	freeListings = 3
	mostRests    = 20
	longestRest  = 30 * time.Second
)

// index maps cluster ids to the ids of what may be theirs.
type index map[string][]string

// listing is a region-wide list that AWS cannot filter. Its clusters share it,
// or a fleet's teardown would cost the square of its size.
type listing struct {
	mu         sync.Mutex
	last, next *snapshot
	// ofStacks are the things known to belong to a stack, which never changes.
	// Only the running snapshot touches it.
	ofStacks map[string]bool
}

// snapshot is one walk through a listing's pages.
type snapshot struct {
	role string
	// streak counts the costly snapshots just before it.
	streak int
	done   context.Context

	// These may be read once it is done.
	span
	found index
	err   error
}

type span struct{ began, ended time.Time }

type listingKey struct{}

func (s span) took() time.Duration { return s.ended.Sub(s.began) }

// answers is false for another role's failure, which may lack a permission that ours has.
func (s *snapshot) answers(role string, since time.Time) bool {
	return !s.began.Before(since) && (s.err == nil || s.role == role)
}

func (s *snapshot) isCostly() bool { return s.err == nil && s.took() > costlyListing }

// rest is how long the next snapshot holds back, gathering those who need it.
func (s *snapshot) rest() time.Duration {
	if !s.isCostly() {
		return 0
	}
	return min(time.Duration(min(max(s.streak+1-freeListings, 0), mostRests))*s.took(), longestRest)
}

func (s *snapshot) life() time.Duration {
	if s.err != nil {
		return 0
	}
	return listingLife*s.took() + s.rest()
}

// query is one cluster's need of a listing.
type query struct {
	*listing
	role string
	// since is the earliest that a snapshot may have begun.
	since time.Time
	// grace lengthens a snapshot's life.
	grace time.Duration
	walk  func(context.Context) (index, error)
}

// pick returns the last snapshot if it will do, and otherwise the next, with an estimate of the wait for it.
func (q query) pick() (*snapshot, time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	last := q.last
	if last == nil {
		return q.start(0, 0), 0
	}

	age, streak := time.Since(last.ended), 0
	if last.isCostly() && age < last.life() {
		streak = last.streak + 1
	}
	rest := max(last.rest()-age, 0)
	if !last.answers(q.role, q.since) || age >= last.life()+q.grace {
		return q.start(streak, rest), rest + last.took()
	}
	if last.isCostly() && age > last.life()/2 {
		q.start(streak, rest) // so that the next is ready when this one expires
	}
	return last, 0
}

// start returns the next snapshot, and begins one if there is none.
func (q query) start(streak int, rest time.Duration) *snapshot {
	if q.next != nil {
		return q.next
	}
	done, finish := context.WithCancel(context.Background())
	s := &snapshot{role: q.role, streak: streak, done: done}
	q.next = s
	time.AfterFunc(rest, func() {
		defer finish()
		ctx, cancel := context.WithTimeout(context.WithValue(done, listingKey{}, true), listingTimeout)
		defer cancel()
		s.began = time.Now()
		s.found, s.err = q.walk(ctx)
		s.ended = time.Now()
		q.mu.Lock()
		defer q.mu.Unlock()
		q.last, q.next = s, nil
	})
	return s
}

// whenAnswered calls then with a snapshot that answers the query, unless lifetime
// ends first. No goroutine waits meanwhile, as thousands of clusters might.
func (q query) whenAnswered(lifetime context.Context, then func(*snapshot)) {
	s, _ := q.pick()
	context.AfterFunc(s.done, func() {
		switch {
		case lifetime.Err() != nil:
		case s.answers(q.role, q.since):
			then(s)
		default:
			q.whenAnswered(lifetime, then)
		}
	})
}
