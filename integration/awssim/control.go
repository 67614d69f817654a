package awssim

import (
	"slices"
	"sync"
	"time"

	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/giantswarm/microerror"
	"golang.org/x/time/rate"
)

// ForceStatus puts a stack in a status, where it stays until a call or another
// ForceStatus moves it. The statuses in which a stack has no resources remove them.
func (r *Region) ForceStatus(nameOrID, status, reason string) error {
	defer r.lock()()
	s := r.findStack(nameOrID)
	if s == nil || s.status == cfn.StackStatusDeleteComplete {
		return microerror.Maskf(notFoundError, "stack %q in %s", nameOrID, r.Scope())
	}
	if !slices.Contains(cfn.StackStatus_Values(), status) {
		return microerror.Maskf(notFoundError, "stack status %q", status)
	}
	if status == cfn.StackStatusDeleteComplete || status == cfn.StackStatusRollbackComplete || status == cfn.StackStatusReviewInProgress {
		for _, m := range slices.Backward(s.members) {
			if m.thing != nil {
				r.storeOf(m.kind).remove(m.thing)
			}
			m.status = cfn.ResourceStatusDeleteComplete
		}
		s.outputs = nil
	}
	r.setStatus(s, status, reason)
	return nil
}

// RemoveStack makes a stack and its resources vanish, whatever protects or depends on them.
func (r *Region) RemoveStack(nameOrID string) error {
	return r.ForceStatus(nameOrID, cfn.StackStatusDeleteComplete, "")
}

// Backdate makes stacks, with their resources, and other things older by an age. It panics if one does not exist.
func (r *Region) Backdate(age time.Duration, ids ...string) {
	defer r.lock()()
	for _, id := range ids {
		things := []*thing{r.thing(id)}
		if s := r.findStack(id); s != nil {
			s.created = s.created.Add(-age)
			things = only(each(s.members, func(m *member) *thing { return m.thing }), func(t *thing) bool { return t != nil })
		} else if things[0] == nil {
			panic("awssim: " + r.Scope() + " has no " + id)
		}
		for _, t := range things {
			if t.created = t.created.Add(-age); t.key != nil {
				t.key.created = t.created
			} else if t.bucket != nil {
				t.bucket.created = t.created
			}
		}
	}
}

// Resize sets a volume's size.
func (r *Region) Resize(volume string, giB int64) {
	defer r.lock()()
	r.must(KindVolume, volume).sizeGiB = giB
}

// Tag adds tags to a resource, as a person would in the console.
func (r *Region) Tag(id string, tags Tags) {
	defer r.lock()()
	t := r.thing(id)
	r.storeOf(t.kind).edit(t, func() {
		if t.stack != nil {
			t.added = overlay(tagList(tags), t.added)
		} else {
			t.tags = overlay(tagList(tags), t.tags)
		}
	})
}

// FailNextCreate makes one more stack creation fail and roll back. The reason
// shows on the failed resource's event.
func (r *Region) FailNextCreate(reason string) {
	defer r.lock()()
	r.createFailures = append(r.createFailures, reason)
}

// FailNextUpdate is FailNextCreate for an update.
func (r *Region) FailNextUpdate(reason string) {
	defer r.lock()()
	r.updateFailures = append(r.updateFailures, reason)
}

// HideNextStack keeps the next stack created out of so many of the CloudFormation reads that would show it.
func (r *Region) HideNextStack(reads int) {
	defer r.lock()()
	r.hideNext = reads
}

// Freeze keeps every stack operation in the region, begun or to come, in progress until release.
func (r *Region) Freeze() (release func()) {
	defer r.lock()()
	r.freezes++
	return sync.OnceFunc(func() {
		defer r.lock()()
		r.freezes--
		waiting := r.frozen
		r.frozen = nil
		for _, due := range waiting {
			due()
		}
	})
}

// SetRate throttles calls beyond a token bucket, which all services but STS share. A rate of zero lifts it.
func (r *Region) SetRate(perSecond float64, burst int) {
	if perSecond == 0 {
		r.limiter.Store(nil)
		return
	}
	r.limiter.Store(rate.NewLimiter(rate.Limit(perSecond), burst))
}
