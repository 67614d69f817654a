package credential

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const lookTimeout = 30 * time.Second

// Waiters wakes the objects whose Secret was missing or refused, once they can have it. Such a
// Secret is not protected, and so not watched. It is polled once for all who wait for it.
type Waiters struct {
	reader       client.Reader
	pollInterval time.Duration

	mu       sync.Mutex
	bySecret map[types.NamespacedName]map[types.UID]*waiter
}

type waiter struct {
	namespace string
	wake      func()
	lifetime  context.Context
	// until ends the wait of an object that names another Secret by now. Each retry of the others renews it.
	until time.Time
}

// NewWaiters starts nothing until somebody waits.
func NewWaiters(reader client.Reader, pollInterval time.Duration) *Waiters {
	return &Waiters{reader: reader, pollInterval: pollInterval, bySecret: map[types.NamespacedName]map[types.UID]*waiter{}}
}

type waitersKey struct{}

// Into lets Read find the Waiters.
func (w *Waiters) Into(ctx context.Context) context.Context {
	return context.WithValue(ctx, waitersKey{}, w)
}

func await(ctx context.Context, user client.Object, name types.NamespacedName) {
	w, found := ctx.Value(waitersKey{}).(*Waiters)
	if !found || chain.Planning(ctx) {
		return
	}
	wake, lifetime := chain.Waker(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bySecret[name] == nil {
		w.bySecret[name] = map[types.UID]*waiter{}
		go w.poll(name) //nolint:contextcheck // it outlasts the pass, and ends with the last waiter
	}
	w.bySecret[name][user.GetUID()] = &waiter{namespace: user.GetNamespace(), wake: wake, lifetime: lifetime, until: time.Now().Add(120 * w.pollInterval)}
}

func (w *Waiters) poll(name types.NamespacedName) {
	for took := time.Duration(0); ; {
		time.Sleep(min(max(2*w.pollInterval, 10*took), 30*w.pollInterval))
		start, waiting := time.Now(), w.stillWaiting(name)
		if len(waiting) == 0 {
			return
		}
		w.wakeAllowed(name, waiting)
		took = time.Since(start)
	}
}

func (w *Waiters) stillWaiting(name types.NamespacedName) map[types.UID]*waiter {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting := w.bySecret[name]
	maps.DeleteFunc(waiting, func(_ types.UID, each *waiter) bool {
		return each.lifetime.Err() != nil || time.Now().After(each.until)
	})
	if len(waiting) == 0 {
		delete(w.bySecret, name)
	}
	return maps.Clone(waiting)
}

// wakeAllowed leaves errors to the objects' own retries, which report them.
func (w *Waiters) wakeAllowed(name types.NamespacedName, waiting map[types.UID]*waiter) {
	ctx, cancel := context.WithTimeout(context.Background(), lookTimeout)
	defer cancel()
	secret := Metadata()
	if w.reader.Get(ctx, name, secret) != nil {
		return
	}
	policy := readPolicy(w.reader, secret)
	for uid, each := range waiting {
		if allowed, _ := policy.allows(ctx, each.namespace); allowed {
			w.mu.Lock()
			delete(w.bySecret[name], uid)
			w.mu.Unlock()
			each.wake()
		}
	}
}
