package armsim

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	inProgress = "InProgress"
	canceled   = "Canceled"
)

type operation struct {
	id, method string
	resource   *resource
	status     string
	// failure is the error that the operation ends with, or will.
	failure             *refusal
	started, due, ended time.Time
	retryAfter          time.Duration
}

// Failure makes one asynchronous operation end as Failed. The request is
// accepted, and the resource stays behind in state Failed.
type Failure struct {
	// Method is "PUT", "PATCH" or "DELETE".
	Method string
	Kind   Kind
	// Name narrows the failure to one resource, if set.
	Name          string
	Code, Message string
}

// FailNext arms a failure for the next operation that it matches.
func (s *Simulator) FailNext(f Failure) {
	defer s.enter()()
	s.failures = append(s.failures, f)
}

// Freeze keeps every asynchronous operation running until release is called.
func (s *Simulator) Freeze() (release func()) {
	defer s.enter()()
	s.freezes++
	return sync.OnceFunc(func() {
		defer s.enter()()
		s.freezes--
	})
}

// Overlap is the answer to a network write while another runs on the same
// resource. A security group and its rules count as one. Azure gives all three.
type Overlap int

const (
	// OverlapAllowed accepts it, and cancels the earlier write if both are to the same id.
	OverlapAllowed Overlap = iota
	// OverlapConflict answers 409 AnotherOperationInProgress.
	OverlapConflict
	// OverlapRetryable answers 429 RetryableError.
	OverlapRetryable
)

// SetOverlap chooses the answer to overlapping network writes.
func (s *Simulator) SetOverlap(o Overlap) {
	defer s.enter()()
	s.overlap = o
}

func (s *Simulator) checkOverlap(p path) *refusal {
	if p.kind == KindRule {
		p = p.parentPath()
	}
	r := s.resources[p.key()]
	switch {
	case r == nil || r.kind.isCompute() || !r.busy():
		return nil
	case s.overlap == OverlapConflict || r.state == Deleting && len(r.children) > 0:
		return anotherOperation(r)
	case s.overlap == OverlapRetryable:
		return s.retryable("RetryableErrorDueToAnotherOperation", r)
	}
	return nil
}

func anotherOperation(r *resource) *refusal {
	return conflict("AnotherOperationInProgress", "Another operation on this or dependent resource is in progress: %s.", r.id())
}

func (s *Simulator) retryable(detail string, r *resource) *refusal {
	no := refuse(http.StatusTooManyRequests, "RetryableError", "A retryable error occurred: an operation is running on %s.", r.id())
	no.retryAfter = s.config.RetryAfter
	return no.withDetail(detail)
}

func (s *Simulator) start(r *resource, method string, state State) *operation {
	s.supersede(r)
	now, pace := time.Now(), s.paceOf(method, r.kind)
	op := &operation{id: s.newUUID(), method: method, resource: r, status: inProgress, started: now, due: now.Add(pace.Takes), retryAfter: pace.RetryAfter}
	if i := slices.IndexFunc(s.failures, func(f Failure) bool {
		return f.Method == method && f.Kind == r.kind && (f.Name == "" || strings.EqualFold(f.Name, r.name))
	}); i >= 0 {
		op.failure = refuse(http.StatusInternalServerError, s.failures[i].Code, "%s", s.failures[i].Message)
		s.failures = slices.Delete(s.failures, i, i+1)
	}
	r.running, r.state = op, state
	r.version++
	s.touch(r)
	s.operations[op.id] = op
	s.pending = append(s.pending, op)
	slices.SortStableFunc(s.pending, func(a, b *operation) int { return a.due.Compare(b.due) })
	return op
}

// supersede cancels the operation that runs on r, if any.
func (s *Simulator) supersede(r *resource) {
	if op := r.running; op != nil {
		op.status, op.ended, r.running = canceled, time.Now(), nil
		op.failure = conflict(canceled, "Operation %s was canceled and superseded by another.", op.id).
			withDetail("CanceledAndSupersededDueToAnotherOperation")
	}
}

func (s *Simulator) finishDueOperations() {
	for s.freezes == 0 && len(s.pending) > 0 && !time.Now().Before(s.pending[0].due) {
		op := s.pending[0]
		s.pending = s.pending[1:]
		if op.status == inProgress {
			s.finish(op)
		}
	}
}

func (s *Simulator) finish(op *operation) {
	r := op.resource
	op.status, op.ended, r.running = string(Succeeded), time.Now(), nil
	switch {
	case op.failure != nil:
		op.status, r.state, r.failure = string(Failed), Failed, op.failure
		s.touch(r)
	case op.method == http.MethodDelete:
		s.remove(r)
	default:
		s.provision(r)
	}
}

func (s *Simulator) provision(r *resource) {
	r.state, r.failure, r.provisioned = Succeeded, nil, true
	s.touch(r)
	if r.kind == KindPublicIP && !r.publicIP.address.IsValid() {
		r.publicIP.address = s.nextPublicIP()
	}
}

// announce tells the caller where to poll, on the host that it called.
func (s *Simulator) announce(w http.ResponseWriter, req request, op *operation, withLocation bool) {
	r := op.resource
	url := func(collection string) string {
		return fmt.Sprintf("https://%s/subscriptions/%s/providers/%s/locations/%s/%s/%s?api-version=%s",
			req.Host, req.path.subscription, r.kind.namespace(), r.location, collection, op.id, req.URL.Query().Get("api-version"))
	}
	async, location := url("operations"), url("operationResults")
	if r.kind == KindDisk {
		async = url("DiskOperations")
	}
	if r.kind.isCompute() {
		location = async + "&monitor=true"
	}
	w.Header().Set("Azure-AsyncOperation", async)
	if withLocation {
		w.Header().Set("Location", location)
	}
	if op.status == inProgress {
		setRetryAfter(w, op.retryAfter)
	}
}

func (s *Simulator) operationTarget(id string) string {
	defer s.enter()()
	if op, ok := s.operations[id]; ok {
		return op.resource.name
	}
	return id
}

func (s *Simulator) poll(w http.ResponseWriter, subscription, id string, viaLocation bool) *refusal {
	op, ok := s.operations[id]
	if !ok || !strings.EqualFold(op.resource.subscription, subscription) {
		return refuse(http.StatusNotFound, "NotFound", "Operation %s not found.", id)
	}
	running := op.status == inProgress
	if running {
		setRetryAfter(w, op.retryAfter)
	}
	switch {
	case !viaLocation:
		writeJSON(w, http.StatusOK, op.render())
	case running:
		w.WriteHeader(http.StatusAccepted)
	case op.failure != nil:
		return op.failure
	case op.method == http.MethodDelete:
		w.WriteHeader(http.StatusNoContent)
	default:
		s.writeResource(w, http.StatusOK, op.resource, "")
	}
	return nil
}

func (op *operation) render() object {
	body := object{"status": op.status}
	if op.status != inProgress && op.failure != nil {
		body["error"] = op.failure
	}
	if op.resource.kind.isCompute() {
		body["name"], body["startTime"] = op.id, op.started
		if op.status != inProgress {
			body["endTime"] = op.ended
		}
	}
	return body
}
