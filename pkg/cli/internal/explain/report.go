// Package explain follows a held object's blockers down to the root cause.
package explain

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// formatVersion changes only if a field of the JSON output goes or changes its meaning.
const formatVersion = 1

// Report is the answer for one object. It holds times rather than ages, so that
// two reports differ only if something happened.
type Report struct {
	Version int   `json:"version"`
	Object  *Node `json:"object"`
	// Actions come most urgent first.
	Actions []Action `json:"actions"`
	// Limits say what could not be looked at.
	Limits []string `json:"limits,omitempty"`
}

// State is what a look at an object or a blocker found.
type State string

// The states.
const (
	Live        State = "Live"
	Terminating State = "Terminating"
	Gone        State = "Gone"
	// External is a cloud resource, or an object on another API server.
	External    State = "External"
	Unreadable  State = "Unreadable"
	Itself      State = "Itself"
	Cycle       State = "Cycle"
	Repeated    State = "Repeated"
	NotFollowed State = "NotFollowed"
)

// Node is an object or a cloud resource, with whatever holds it.
type Node struct {
	hold.Ref
	State         State        `json:"state"`
	Error         string       `json:"error,omitempty"`
	DeletingSince *metav1.Time `json:"deletingSince,omitempty"`
	Chains        []*Chain     `json:"chains,omitempty"`
	// Finalizers are those that belong to none of Chains.
	Finalizers []*Finalizer `json:"finalizers,omitempty"`
	// Dependents are terminating too, and may be what a finalizer waits for.
	Dependents Blockers `json:"dependents,omitzero"`

	// urgency is that of the most urgent action here or below.
	urgency urgency
}

// Blockers are the first of Count, most urgent first.
type Blockers struct {
	Count int     `json:"count"`
	Items []*Node `json:"items"`
}

// Chain is where one chain stands with an object.
type Chain struct {
	Name    string        `json:"name"`
	Phase   string        `json:"phase,omitempty"`
	Release string        `json:"release,omitempty"`
	Service fleet.Service `json:"service"`
	Paused  bool          `json:"paused,omitempty"`
	// Notes say why the chain is not working, or what is wrong with its annotations.
	Notes []string `json:"notes,omitempty"`
	Steps []Step   `json:"steps,omitempty"`
	Hold  *Hold    `json:"hold,omitempty"`
}

// Step is one step of a chain.
type Step struct {
	Name  string    `json:"name"`
	State StepState `json:"state"`
}

// StepState is how far a step has come.
type StepState string

// The states of a step.
const (
	StepDone StepState = "done"
	// StepPassed is done, or skipped for want of an abandoned Setup step.
	StepPassed    StepState = "passed"
	StepHeld      StepState = "held"
	StepWaiting   StepState = "waiting"
	StepAbandoned StepState = "abandoned"
)

// Hold is the reason that a chain stored.
type Hold struct {
	Step        string      `json:"step"`
	Code        string      `json:"code"`
	Message     string      `json:"message"`
	Since       metav1.Time `json:"since"`
	NeedsPerson bool        `json:"needsPerson,omitempty"`
	Failed      bool        `json:"failed,omitempty"`
	// Stale is set when nothing keeps the reason up to date.
	Stale    bool     `json:"stale,omitempty"`
	Blockers Blockers `json:"blockers,omitzero"`
}

// Finalizer is another controller's.
type Finalizer struct {
	Name string `json:"name"`
	// SetBy is the field manager that added it.
	SetBy string `json:"setBy,omitempty"`
	// Notes are the conditions of a namespace.
	Notes    []string `json:"notes,omitempty"`
	Blockers Blockers `json:"blockers,omitzero"`
}

// Action is who must do what about one root cause.
type Action struct {
	Cause  string   `json:"cause"`
	Object hold.Ref `json:"object"`
	// Alike counts further objects with the same cause.
	Alike       int              `json:"alike,omitempty"`
	NeedsPerson bool             `json:"needsPerson"`
	Who         string           `json:"who"`
	What        string           `json:"what"`
	Try         []screen.Command `json:"try,omitempty"`

	urgency urgency
	// about tells apart causes of one sort, such as two finalizers.
	about string
}

type urgency int

const (
	// byItself needs nobody.
	byItself urgency = iota
	// perhaps may need a person, or may only follow from another cause.
	perhaps
	// likely depends on someone whom holdfast cannot see.
	likely
	// surely will not end by waiting.
	surely
)

// below lists everything that the node waits for.
func (n *Node) below() []*Node {
	var nodes []*Node
	for _, c := range n.Chains {
		if c.Hold != nil {
			nodes = append(nodes, c.Hold.Blockers.Items...)
		}
	}
	for _, f := range n.Finalizers {
		nodes = append(nodes, f.Blockers.Items...)
	}
	return append(nodes, n.Dependents.Items...)
}
