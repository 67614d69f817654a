// Package sim is what the simulated services share: a call log, fault
// injection, and loopback endpoints that tell callers apart.
package sim

import (
	"slices"
	"sync"
	"time"
)

// Call is one request to a simulated service.
type Call struct {
	// Caller names the endpoint that the request came in on.
	Caller string
	// Scope is where the request acts: "account/region", or a subscription.
	Scope string
	// Action is the operation, such as "cloudformation:DeleteStack".
	Action string
	// Target is the id or name that the request acts on, if it has one.
	Target string
	// Write is set for a request that can change something, Destructive for
	// one that removes something or lifts a protection.
	Write, Destructive bool
	// Paged is set for a request for the first page of a listing.
	Paged bool

	// End is zero while the call is in flight.
	Start, End time.Time
	// Applied is set when the service accepted the request, even if the reply was lost.
	Applied bool
	// Code is the error code of a refused request.
	Code string
}

// Log records calls and decides which of them meet a fault. One Log can serve
// several services, which puts their calls in one order. The zero value is ready.
type Log struct {
	mu     sync.Mutex
	calls  []Call
	faults []*armedFault
}

// Calls returns, in order of arrival, the calls that pass every filter.
func (l *Log) Calls(filters ...Filter) []Call {
	l.mu.Lock()
	all := slices.Clone(l.calls)
	l.mu.Unlock()
	matches := All(filters...)
	return slices.DeleteFunc(all, func(c Call) bool { return !matches(c) })
}

func (l *Log) begin(c Call) (index int, fault Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, c)
	return len(l.calls) - 1, l.faultFor(c)
}

func (l *Log) end(index int, c Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls[index] = c
}

// Filter selects calls.
type Filter func(Call) bool

// Writes selects the calls that can change something.
func Writes(c Call) bool { return c.Write }

// Reads selects the calls that change nothing.
func Reads(c Call) bool { return !c.Write }

// Destructive selects the calls that remove something or lift a protection.
func Destructive(c Call) bool { return c.Destructive }

// Applied selects the calls that the service accepted.
func Applied(c Call) bool { return c.Applied }

// Action selects calls to any of the actions.
func Action(actions ...string) Filter {
	return func(c Call) bool { return slices.Contains(actions, c.Action) }
}

// By selects one caller's calls.
func By(caller string) Filter {
	return func(c Call) bool { return c.Caller == caller }
}

// In selects the calls to one scope.
func In(scope string) Filter {
	return func(c Call) bool { return c.Scope == scope }
}

// All selects the calls that pass every filter.
func All(filters ...Filter) Filter {
	return func(c Call) bool {
		return !slices.ContainsFunc(filters, func(f Filter) bool { return !f(c) })
	}
}
