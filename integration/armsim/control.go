package armsim

import (
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
)

// Remove takes a group or a resource away by hand: at once, with all below it,
// and whatever locks or uses it.
func (s *Simulator) Remove(id string) error { return s.change(id, s.remove) }

// BeginRemovingGroup makes a group refuse writes, as it does while being
// deleted. Remove ends it.
func (s *Simulator) BeginRemovingGroup(id string) error {
	return s.change(id, func(r *resource) { r.state = Deleting })
}

// ForceFailed puts a resource into state Failed, where it stays until a PUT or
// a DELETE succeeds.
func (s *Simulator) ForceFailed(id string) error {
	return s.change(id, func(r *resource) {
		s.supersede(r)
		r.state, r.failure = Failed, refuse(http.StatusInternalServerError, "InternalExecutionError", "An internal execution error occurred.")
		s.touch(r)
	})
}

// Tag adds tags to a resource by hand.
func (s *Simulator) Tag(id string, tags map[string]string) error {
	return s.change(id, func(r *resource) {
		merged := map[string]string{}
		maps.Copy(merged, r.tags)
		maps.Copy(merged, tags)
		r.tags = merged
		s.touch(r)
	})
}

// ReserveNIC keeps an interface from being deleted for a while, as Azure at
// times does after a healthy machine too. A duration of zero ends a reservation.
func (s *Simulator) ReserveNIC(id string, d time.Duration) error {
	return s.change(id, func(r *resource) {
		r.nic.reservedFor, r.nic.reservedUntil = r.sibling(KindVM, "another").key(), time.Now().Add(d)
	})
}

// Withdraw stops offering an image (by URN or id) or a size to new machines.
func (s *Simulator) Withdraw(imageOrSize string) (restore func()) {
	defer s.enter()()
	s.withdrawn[strings.ToLower(imageOrSize)] = true
	return func() {
		defer s.enter()()
		delete(s.withdrawn, strings.ToLower(imageOrSize))
	}
}

func (s *Simulator) change(id string, change func(*resource)) error {
	defer s.enter()()
	r, ok := s.resources[strings.ToLower(id)]
	if !ok {
		return microerror.Mask(refuse(http.StatusNotFound, "NotFound", "Resource %s not found.", id))
	}
	change(r)
	return nil
}
