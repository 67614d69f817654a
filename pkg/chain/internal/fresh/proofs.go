// Package fresh knows when a cache is as good as a live read.
//
// A write that is locked to an object's version is that version's direct successor. So once the API
// server has accepted it, the object's next event is no older than the write, and a cache that has
// reached that event holds all that was stored before the write was sent. That proof costs no request.
package fresh

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/clock"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
)

// Proofs are those of one kind. Writing may be called on nil.
type Proofs struct {
	clock clock.Clock
	// life is how long a proof counts, and so the oldest that a proven read can be.
	life time.Duration

	mu sync.Mutex
	// open has each object's latest write, by UID, for as long as it could become a proof.
	open *cache.Expiring
	// echoed are the writes whose event has come, in that order.
	echoed []*write
	// demands has, by object, what a proof must be later than. Any proof is, once life has passed.
	demands *cache.Expiring
}

type write struct {
	sent time.Time
	from string
	term fence.Check
	// version is that of the event.
	version string
	// accepted may be read once replied is closed.
	accepted bool
	replied  chan struct{}
}

type demand struct {
	after   time.Time
	version string
}

// NewProofs returns Proofs that count for life.
func NewProofs(now clock.Clock, life time.Duration) *Proofs {
	return &Proofs{clock: now, life: life, open: cache.NewExpiringWithClock(now), demands: cache.NewExpiringWithClock(now)}
}

// Writing comes just before a write that is locked to a version. The returned function takes the answer.
func (p *Proofs) Writing(uid types.UID, from string, term fence.Check) func(accepted bool) {
	if p == nil {
		return func(bool) {}
	}
	w := &write{sent: p.clock.Now(), from: from, term: term, replied: make(chan struct{})}
	p.open.Set(uid, w, p.life)
	return func(accepted bool) {
		w.accepted = accepted
		close(w.replied)
	}
}

// Saw takes each event of the kind, from any of its watches.
func (p *Proofs) Saw(uid types.UID, version string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	open, _ := p.open.Get(uid)
	if w, ok := open.(*write); ok && w.version == "" && isLater(version, w.from) {
		for len(p.echoed) > 0 && p.clock.Since(p.echoed[0].sent) > p.life {
			p.echoed = p.echoed[1:]
		}
		w.version, p.echoed = version, append(p.echoed, w)
	}
}

// Outdate makes the proofs so far count for nothing with one object: it may have changed since.
func (p *Proofs) Outdate(key types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.demands.Set(key, demand{after: p.clock.Now(), version: p.Required(key)}, p.life)
}

// Require makes the next read of an object wait for a version of its kind, such as that of the event which woke it.
func (p *Proofs) Require(key types.NamespacedName, version string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.demandOf(key); d.version == "" || isLater(version, d.version) {
		p.demands.Set(key, demand{after: d.after, version: version}, p.life)
	}
}

// Required is what Require asked for, or "".
func (p *Proofs) Required(key types.NamespacedName) string { return p.demandOf(key).version }

func (p *Proofs) demandOf(key types.NamespacedName) demand {
	stored, _ := p.demands.Get(key)
	d, _ := stored.(demand)
	return d
}

// Vouch reports that what the caches now say of an object was true at some moment within the proofs' life,
// in this term of the Lease, and after the last Outdate. hasReached tells whether they have come to a version.
// An event can overtake the answer to its write, so Vouch may wait for that until ctx ends.
func (p *Proofs) Vouch(ctx context.Context, key types.NamespacedName, hasReached func(version string) bool) bool {
	p.mu.Lock()
	echoed, after := p.echoed, p.demandOf(key).after
	p.mu.Unlock()

	counts := func(w *write) bool {
		return w.sent.After(after) && p.clock.Since(w.sent) <= p.life && hasReached(w.version) && w.term() == nil
	}
	var unanswered *write
	for _, w := range slices.Backward(echoed) {
		if !counts(w) {
			continue
		}
		select {
		case <-w.replied:
			if w.accepted {
				return true
			}
		default:
			unanswered = w
		}
	}
	if unanswered == nil {
		return false
	}
	select {
	case <-unanswered.replied:
		return unanswered.accepted && counts(unanswered)
	case <-ctx.Done():
		return false
	}
}

func isLater(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}
