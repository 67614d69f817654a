package awssim

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
)

type stack struct {
	id, name       string
	serial         uint64
	status, reason string
	protected      bool
	tags, outputs  []tag
	members        []*member // dependencies first
	events         []*event

	body                      packed
	description               string
	digest                    [sha256.Size]byte
	created, updated, deleted time.Time

	changeSets []*changeSet

	caller   session           // who started the running operation, and lends it their permissions
	token    string            // of the running operation
	requests map[string]string // what each token was used for
	// epoch changes with the status, which cancels whatever was due to follow it.
	epoch       int
	hiddenReads int
}

// member is a stack's record of one resource.
type member struct {
	logicalID      string
	kind           Kind
	thing          *thing // nil if it was never made
	needs          []string
	retain         bool
	status, reason string
	serial         uint64
}

type event struct {
	serial                uint64
	at                    time.Time
	member                *member // nil for the stack itself
	status, reason, token string
}

func (s *stack) position() uint64  { return s.serial }
func (m *member) position() uint64 { return m.serial }
func (e *event) position() uint64  { return math.MaxUint64 - e.serial } // newest first

func (m *member) gone() bool {
	return m.status == cfn.ResourceStatusDeleteComplete || m.status == cfn.ResourceStatusDeleteSkipped
}

func (m *member) physicalID() *string {
	if m.thing == nil {
		return nil
	}
	return new(m.thing.physicalID())
}

func (s *stack) note(m *member, status, reason string) {
	if m != nil {
		m.status, m.reason = status, reason
	}
	s.events = append(s.events, &event{uint64(len(s.events)), time.Now(), m, status, reason, s.token})
}

func (r *Region) newStack(name string, tags []tag, t *template) *stack {
	serial := r.sim.serial.Add(1)
	s := &stack{
		id:   r.arn("cloudformation", fmt.Sprintf("stack/%s/00000000-0000-4000-8000-%012x", name, serial)),
		name: name, serial: serial, tags: tags, created: time.Now(), requests: map[string]string{},
	}
	s.adopt(t)
	r.stacks = append(r.stacks, s)
	r.stackByName[name], r.stackByID[s.id] = s, s
	return s
}

func (s *stack) adopt(t *template) {
	s.body, s.description, s.digest = pack(t.body), t.Description, t.digest
}

// findStack finds a live stack by name, or any stack by id.
func (r *Region) findStack(nameOrID string) *stack {
	return cmp.Or(r.stackByID[nameOrID], r.stackByName[nameOrID])
}

func (r *Region) setStatus(s *stack, status, reason string) {
	s.status, s.reason = status, reason
	s.epoch++
	s.note(nil, status, reason)
	r.followStack(s)
	if status == cfn.StackStatusDeleteComplete && r.stackByName[s.name] == s {
		s.deleted = time.Now()
		delete(r.stackByName, s.name)
	}
}

// begin enters a running status, and calls finish when its time is up.
func (r *Region) begin(s *stack, status, reason string, finish func()) {
	r.setStatus(s, status, reason)
	epoch, takes := s.epoch, r.sim.config.OperationTime
	if status == cfn.StackStatusDeleteInProgress {
		takes = r.timeToDelete(s)
	}
	var due func()
	due = func() {
		if r.freezes > 0 {
			r.frozen = append(r.frozen, due)
		} else if s.epoch == epoch {
			finish()
		}
	}
	time.AfterFunc(takes, func() {
		defer r.lock()()
		due()
	})
}

func shift(queue *[]string) string {
	head := first(*queue)
	*queue = (*queue)[min(1, len(*queue)):]
	return head
}

func (r *Region) startCreate(s *stack, t *template, onFailure string) {
	var failure string
	var outputs []tag
	r.begin(s, cfn.StackStatusCreateInProgress, "User Initiated", func() {
		switch {
		case failure == "":
			s.outputs = outputs
			r.setStatus(s, cfn.StackStatusCreateComplete, "")
		case onFailure == cfn.OnFailureDoNothing:
			r.setStatus(s, cfn.StackStatusCreateFailed, failure)
		case onFailure == cfn.OnFailureDelete:
			r.startDelete(s, false)
		default:
			r.startRollback(s, failure)
		}
	})
	b := r.build(s, t, shift(&r.createFailures))
	s.members, outputs, failure = b.members, b.outputs, b.failure
}

func (r *Region) startRollback(s *stack, failure string) {
	r.begin(s, cfn.StackStatusRollbackInProgress, failure+" Rollback requested by user.", func() {
		if stuck := r.tearDown(s, s.members); stuck != "" {
			r.setStatus(s, cfn.StackStatusRollbackFailed, stuck)
			return
		}
		// As on AWS, only the events still say why.
		r.setStatus(s, cfn.StackStatusRollbackComplete, "")
	})
}

func (r *Region) startUpdate(s *stack, t *template, tags []tag) {
	s.updated = time.Now()
	injected := shift(&r.updateFailures)
	r.begin(s, cfn.StackStatusUpdateInProgress, "User Initiated", func() {
		oldTags := s.tags
		s.tags = tags
		b := r.build(s, t, injected)
		if b.failure != "" {
			s.tags = oldTags
			b.revert()
			r.startUpdateRollback(s, b.failure)
			return
		}
		obsolete := only(s.members, func(old *member) bool { return !b.kept[old.logicalID] })
		s.members, s.outputs = b.members, b.outputs
		s.adopt(t)
		r.begin(s, cfn.StackStatusUpdateCompleteCleanupInProgress, "", func() {
			// What cannot be deleted is abandoned, and the update still succeeds.
			r.tearDown(s, obsolete)
			r.setStatus(s, cfn.StackStatusUpdateComplete, "")
		})
	})
}

func (r *Region) startUpdateRollback(s *stack, failure string) {
	r.begin(s, cfn.StackStatusUpdateRollbackInProgress, failure, func() {
		r.begin(s, cfn.StackStatusUpdateRollbackCompleteCleanupInProgress, "", func() {
			r.setStatus(s, cfn.StackStatusUpdateRollbackComplete, "")
		})
	})
}

func (r *Region) startDelete(s *stack, force bool) {
	r.begin(s, cfn.StackStatusDeleteInProgress, "User Initiated", func() {
		if stuck := r.tearDown(s, s.members); stuck != "" && !force {
			r.setStatus(s, cfn.StackStatusDeleteFailed, stuck)
			return
		}
		r.setStatus(s, cfn.StackStatusDeleteComplete, "")
	})
}

// tearDown deletes what it can, dependents first, and words what it could not.
// It goes round until nothing moves, because CloudFormation deletes in parallel and retries.
func (r *Region) tearDown(s *stack, members []*member) (stuck string) {
	var refused map[*member]*refusal
	for moved := true; moved; {
		moved, refused = false, map[*member]*refusal{}
		needed := map[string]bool{}
		for _, m := range slices.Backward(members) {
			switch {
			case m.gone():
			case needed[m.logicalID]:
			case m.retain:
				s.note(m, cfn.ResourceStatusDeleteSkipped, "")
			default:
				if refused[m] = r.destroyMember(s, m); refused[m] == nil {
					s.note(m, cfn.ResourceStatusDeleteComplete, "")
					moved = true
				}
			}
			if !m.gone() {
				for _, id := range m.needs {
					needed[id] = true
				}
			}
		}
	}
	var failed []string
	for _, m := range members {
		if err := refused[m]; err != nil {
			s.note(m, cfn.ResourceStatusDeleteFailed, err.statusReason())
			failed = append(failed, m.logicalID)
		}
	}
	if failed == nil {
		return ""
	}
	return "The following resource(s) failed to delete: [" + strings.Join(failed, ", ") + "]. "
}

func (e *refusal) statusReason() string {
	return fmt.Sprintf("%s (Status Code: %d; Error Code: %s)", e.message, e.status, e.code)
}
