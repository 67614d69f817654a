package armsim

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// LockLevel is what a management lock forbids.
type LockLevel int

// The levels of a management lock.
const (
	CanNotDelete LockLevel = iota + 1
	ReadOnly
)

// Lock puts a management lock on a group or a resource, and so on all below it.
func (s *Simulator) Lock(id string, level LockLevel) (unlock func()) {
	defer s.enter()()
	s.locks[strings.ToLower(id)] = level
	return func() {
		defer s.enter()()
		delete(s.locks, strings.ToLower(id))
	}
}

func (s *Simulator) checkLocks(method string, p path) *refusal {
	for scope, level := range s.locks {
		if strings.HasPrefix(p.key()+"/", scope+"/") && (level == ReadOnly || method == http.MethodDelete) {
			return conflict("ScopeLocked",
				"The scope '%s' cannot perform this operation because following scope(s) are locked: '%s'. Please remove the lock and try again.", p.id(), scope)
		}
	}
	return nil
}

// Throttle answers every call in a subscription with 429 for a while, and with
// the time left as Retry-After. A duration of zero ends it.
func (s *Simulator) Throttle(subscription string, d time.Duration) {
	defer s.enter()()
	s.throttledUntil[strings.ToLower(subscription)] = time.Now().Add(d)
}

type bucketKey struct{ subscription, clientID, class string }

func (s *Simulator) checkRate(w http.ResponseWriter, method, subscription, clientID string) *refusal {
	subscription = strings.ToLower(subscription)
	if left := time.Until(s.throttledUntil[subscription]); left > 0 {
		return throttled(left)
	}

	class, refill, size := "writes", rate.Limit(10), 200
	switch method {
	case http.MethodGet:
		class, refill, size = "reads", 25, 250
	case http.MethodDelete:
		class = "deletes"
	}
	key := bucketKey{subscription, clientID, class}
	if s.buckets[key] == nil {
		s.buckets[key] = rate.NewLimiter(refill, size)
	}
	allowed := s.buckets[key].Allow()
	w.Header().Set("x-ms-ratelimit-remaining-subscription-"+class, strconv.Itoa(int(s.buckets[key].Tokens())))
	if !allowed && s.config.RateLimits {
		return throttled(time.Second)
	}
	return nil
}
