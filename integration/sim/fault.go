package sim

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"
)

// Effect is what a fault does to a call.
type Effect int

const (
	// Pass lets the call through, after the fault's delay and hooks.
	Pass Effect = iota
	// Fail answers with the service's internal error and applies nothing.
	Fail
	// Throttle answers with the service's rate limit error and applies nothing.
	Throttle
	// Refuse answers with the fault's Status, Code and Message and applies nothing.
	Refuse
	// LoseRequest drops the connection and applies nothing.
	LoseRequest
	// LoseReply applies the call and then drops the connection.
	LoseReply
	// Hang applies nothing, and answers nothing until the caller gives up.
	Hang
	// EmptyPage answers a Paged call with no items and a token that leads to all of them.
	EmptyPage
)

// Fault disturbs the calls that it matches.
type Fault struct {
	// Match selects calls; nil selects all. It must not call the Log.
	Match Filter
	// Skip lets this many matching calls through first. Times then limits how
	// many are disturbed; zero means all of them.
	Skip, Times int

	Effect Effect
	// Delay is how long the call is in flight before it takes effect. As on a
	// real service, a caller that hangs up meanwhile does not cancel it.
	Delay time.Duration
	// Before runs ahead of the effect, After between the effect and the reply.
	// Both may block, and may use the simulator.
	Before, After func(Call)
	// Rewrite changes the reply on its way to the caller, as something between the two might.
	Rewrite func(request *http.Request, reply *httptest.ResponseRecorder)

	// Status, Code and Message word a Refuse.
	Status        int
	Code, Message string
	// RetryAfter goes with a Throttle, on services that send one.
	RetryAfter time.Duration
}

type armedFault struct {
	Fault
	matched int
}

// Inject arms a fault and returns the function that lifts it. Of several
// faults that are due on one call, the earliest injected wins.
func (l *Log) Inject(f Fault) (lift func()) {
	armed := &armedFault{Fault: f}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = append(l.faults, armed)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.faults = slices.DeleteFunc(l.faults, func(a *armedFault) bool { return a == armed })
	}
}

func (l *Log) faultFor(c Call) Fault {
	for _, f := range l.faults {
		if f.Match != nil && !f.Match(c) {
			continue
		}
		f.matched++
		if f.matched > f.Skip && (f.Times == 0 || f.matched <= f.Skip+f.Times) {
			return f.Fault
		}
	}
	return Fault{}
}

// Exchange is a service's side of one request.
type Exchange struct {
	Call    Call
	Request *http.Request
	// Latency is how long every call to the service takes.
	Latency time.Duration
	// Apply carries the request out, writes the reply and returns its error
	// code, which is empty on success.
	Apply func(w http.ResponseWriter) (code string)
	// Reject writes, in the service's own format, the error for a fault whose
	// effect is Fail, Throttle or Refuse, and returns its code.
	Reject func(w http.ResponseWriter, f Fault) (code string)
	// EmptyPage is Apply for a fault with that effect. Only a Paged call has it.
	EmptyPage func(w http.ResponseWriter) (code string)
}

// Serve logs an exchange and runs it under whichever fault is due.
func (l *Log) Serve(w http.ResponseWriter, x Exchange) {
	call := x.Call
	call.Start, call.Paged = time.Now(), x.EmptyPage != nil
	index, fault := l.begin(call)

	if fault.Before != nil {
		fault.Before(call)
	}
	time.Sleep(x.Latency + fault.Delay)

	if fault.Effect == EmptyPage && call.Paged {
		x.Apply = x.EmptyPage
	}
	reply := httptest.NewRecorder()
	switch fault.Effect {
	case Pass, LoseReply, EmptyPage:
		call.Code = x.Apply(reply)
		call.Applied = call.Code == ""
	case Fail, Throttle, Refuse:
		call.Code = x.Reject(reply, fault)
	case LoseRequest:
		call.Code = "RequestLost"
	case Hang:
		<-x.Request.Context().Done()
		call.Code = "CallerGaveUp"
	}
	if fault.Rewrite != nil {
		fault.Rewrite(x.Request, reply)
	}
	call.End = time.Now()
	l.end(index, call)

	if fault.After != nil {
		fault.After(call)
	}
	if fault.Effect == LoseRequest || fault.Effect == LoseReply || fault.Effect == Hang {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()) // a caller that hung up is its own business
}
