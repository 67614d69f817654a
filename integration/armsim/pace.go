package armsim

import (
	"net/http"
	"time"
)

// Pace is how long an operation runs, and when its caller is told to look again.
type Pace struct{ Takes, RetryAfter time.Duration }

func (s *Simulator) paceOf(method string, kind Kind) Pace {
	if pace, ok := s.config.Deletions[kind]; ok && method == http.MethodDelete {
		return pace
	}
	return Pace{s.config.OperationTime, s.config.RetryAfter}
}

// CriticalPath is the least time in which all machines, interfaces, addresses, disks and rules can be
// deleted: by a caller who never has to look, and sends each delete the moment that nothing is in its way.
func (s *Simulator) CriticalPath() (longest time.Duration) {
	defer s.enter()()
	for _, r := range s.resources {
		if r.kind.isCompute() || r.kind == KindNIC || r.kind == KindPublicIP || r.kind == KindRule {
			longest = max(longest, s.goneAfter(r))
		}
	}
	return longest
}

func (s *Simulator) goneAfter(r *resource) time.Duration {
	if !s.exists(r) {
		return 0
	}
	return s.goneAfter(r.holder) + s.config.Latency + s.paceOf(http.MethodDelete, r.kind).Takes
}
