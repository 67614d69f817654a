package awssim

import (
	"cmp"
	"slices"
	"time"
)

// linger puts a deleted thing back for a while.
func (r *Region) linger(t *thing, lasts time.Duration) {
	r.store.add(t)
	time.AfterFunc(lasts, func() {
		defer r.lock()()
		r.store.remove(t)
	})
}

// timeToDelete follows the template's references, since CloudFormation deletes in parallel what they allow.
func (r *Region) timeToDelete(s *stack) (longest time.Duration) {
	config := r.sim.config
	if config.Deletions == nil {
		return config.OperationTime
	}
	free := map[string]time.Duration{}
	for _, m := range slices.Backward(s.members) {
		gone := free[m.logicalID] + cmp.Or(config.Deletions[m.kind], config.OperationTime)
		for _, needed := range m.needs {
			free[needed] = max(free[needed], gone)
		}
		longest = max(longest, gone)
	}
	return longest
}

// CriticalPath is the least time in which stacks and other things of the region can all be deleted: by a caller
// who never has to look, and sends each delete the moment that nothing is in its way. It ignores unknown ids.
func (r *Region) CriticalPath(ids ...string) (longest time.Duration) {
	defer r.lock()()
	for _, id := range ids {
		if s := r.findStack(id); s != nil {
			longest = max(longest, r.stackGoneAfter(s))
		} else if t := r.thing(id); t != nil {
			longest = max(longest, r.goneAfter(t, nil))
		}
	}
	return longest
}

func (r *Region) stackGoneAfter(s *stack) time.Duration {
	var free time.Duration
	for _, m := range s.members {
		if m.thing == nil {
			continue
		}
		for _, other := range slices.Concat(r.store.users(m.thing.id), r.store.inVPC(m.thing.id), r.storeOf(m.kind).children(m.thing.id)) {
			if other.stack == nil && !other.implicit && other.kind != KindTargetGroup {
				free = max(free, r.goneAfter(other, nil))
			}
		}
	}
	return free + r.sim.config.Latency + r.timeToDelete(s)
}

// goneAfter takes the things that wait for t, since rules can name each other's groups.
func (r *Region) goneAfter(t *thing, waiting []*thing) time.Duration {
	config := r.sim.config
	switch t.kind {
	case KindClassicLoadBalancer, KindLoadBalancer:
		return config.Latency + config.InterfaceLinger
	case KindVolume:
		return config.Latency + config.Deletions[KindVolume]
	}
	var free time.Duration
	for _, user := range r.store.users(t.id) {
		if !user.implicit && !slices.Contains(waiting, user) {
			free = max(free, r.goneAfter(user, append(waiting, t)))
		}
	}
	return free + config.Latency
}
