package chain

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A teardown's wait on a watch must last one poll interval before it is written.
// When a tree of objects is deleted at once, most such waits are over by then,
// and writing each would double the API server's load.

// patienceFor returns how long to put off writing a new or changed hold.
func (p *pass) patienceFor(held *halt) time.Duration {
	stored := p.status.Hold
	if held != nil && held.reason.Watched && !held.reason.NeedsPerson && p.deleting &&
		(!held.hold.continues(stored) || held.hold.BlockerCount != stored.BlockerCount) {
		if patience := p.patienceLeft(p.tracked); patience > 0 {
			return patience
		}
	}
	p.tracked.unsavedSince = time.Time{}
	return 0
}

// patienceWithBlockers returns how long to put off a pass that the cache shows
// would end in such a hold. Claims and abandonments do not wait.
func (l *loop) patienceWithBlockers(ctx context.Context, key types.NamespacedName, cached metav1.Object) time.Duration {
	if cached.GetDeletionTimestamp() == nil || l.usesClaims() && !l.hasClaimed(cached) ||
		cached.GetAnnotations()[AbandonAnnotation(l.chain.Name)] != "" {
		return 0
	}
	blocked := slices.ContainsFunc(l.chain.Dependents, func(d *Dependent) bool {
		if !d.Blocks || l.dependents[d] == nil || d.ownerKey(cached) == "" {
			return false
		}
		found, _ := l.listCached(ctx, d, d.ownerKey(cached), client.Limit(1)) // a pass reports the error
		return len(found) > 0
	})
	if !blocked {
		return 0
	}
	return l.patienceLeft(l.objects.track(key, cached.GetUID()))
}

func (l *loop) patienceLeft(o *tracked) time.Duration {
	if o.unsavedSince.IsZero() {
		o.unsavedSince = time.Now()
	}
	return l.config.PollInterval - time.Since(o.unsavedSince)
}
