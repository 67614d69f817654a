package inspect

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Explanation says why one object is held. It has times rather than ages, so two
// explanations differ only if something happened.
type Explanation struct {
	Object *Node
	// Causes come most urgent first. There is at least one, unless the object is gone.
	Causes []Cause
	// Limits are sentences on what could not be looked at.
	Limits []string
}

// State is what a look at an object or a blocker found.
type State string

// The states. More may be added.
const (
	StateLive        State = "Live"
	StateTerminating State = "Terminating"
	StateGone        State = "Gone"
	// StateExternal is a cloud resource, or an object on another API server.
	StateExternal   State = "External"
	StateUnreadable State = "Unreadable"
	// StateItself is the held object, which a step names as a blocker when it has to change.
	StateItself State = "Itself"
	// StateCycle is an object that waits, through others, for itself.
	StateCycle State = "Cycle"
	// StateRepeated is an object that another node of the explanation describes.
	StateRepeated State = "Repeated"
	// StateNotFollowed is a blocker beyond the bounds of one explanation.
	StateNotFollowed State = "NotFollowed"
)

// Node is an object or a cloud resource, with whatever holds it.
type Node struct {
	hold.Ref
	State         State        `json:"state"`
	Error         string       `json:"error,omitempty"`
	DeletingSince *metav1.Time `json:"deletingSince,omitempty"`
	Chains        []*Chain     `json:"chains,omitempty"`
	Guards        []*Guard     `json:"guards,omitempty"`
	// Finalizers are those that belong to none of Chains and Guards.
	Finalizers []*Finalizer `json:"finalizers,omitempty"`
	// Dependents are terminating too, and may be what a finalizer waits for.
	Dependents Blockers `json:"dependents,omitzero"`

	// Errors are what a terminating object's own status and events report.
	Errors []ReportedError `json:"errors,omitempty"`

	// urgency is that of the most urgent cause here or below.
	urgency urgency
}

// Blockers are the first of Count, most urgent first.
type Blockers struct {
	Count int     `json:"count"`
	Items []*Node `json:"items"`
}

// Chain is how far one chain has come with an object.
type Chain struct {
	Name    string `json:"name"`
	Phase   string `json:"phase,omitempty"`
	Release string `json:"release,omitempty"`
	// Service is Served, Unserved, HandingOver or Unknown.
	Service string `json:"service"`
	Paused  bool   `json:"paused,omitempty"`
	// Notes say why the chain is not working, or what is wrong with its annotations.
	Notes []string `json:"notes,omitempty"`
	// Remarks say what the chain leaves undone without holding the object.
	Remarks []string `json:"remarks,omitempty"`
	Steps   []Step   `json:"steps,omitempty"`
	Hold    *Hold    `json:"hold,omitempty"`
}

// Step is one step of a chain.
type Step struct {
	Name string `json:"name"`
	// State is done, passed, held, waiting or abandoned.
	State string `json:"state"`
	// Together is set on a waiting step that does not wait for the held one, and so may have deleted its part.
	Together bool `json:"together,omitempty"`
}

// Hold is the reason that a chain stored.
type Hold struct {
	Step        string      `json:"step"`
	Code        string      `json:"code"`
	Message     string      `json:"message"`
	Since       metav1.Time `json:"since"`
	NeedsPerson bool        `json:"needsPerson,omitempty"`
	Failed      bool        `json:"failed,omitempty"`
	// NeedsApproval is set if holdfast approve would end the hold.
	NeedsApproval bool `json:"needsApproval,omitempty"`
	// Stale is set when nothing keeps the reason up to date.
	Stale    bool     `json:"stale,omitempty"`
	Blockers Blockers `json:"blockers,omitzero"`
}

// Guard is a DeletionGuard that holds up an object's deletion.
type Guard struct {
	Name string `json:"name"`
	// Reason is Used, Cycle or ApprovalNeeded.
	Reason string   `json:"reason"`
	Users  Blockers `json:"users,omitzero"`
}

// Finalizer is another controller's.
type Finalizer struct {
	Name string `json:"name"`
	// SetBy is the field manager that added it.
	SetBy string `json:"setBy,omitempty"`
	// WaitsFor completes "It waits for", if holdfast knows the finalizer.
	WaitsFor string `json:"waitsFor,omitempty"`
	// Controller is set if it is the turn of the finalizer's controller.
	Controller *Controller `json:"controller,omitempty"`
	// Notes are further facts, such as the conditions of a namespace.
	Notes    []string `json:"notes,omitempty"`
	Blockers Blockers `json:"blockers,omitzero"`
}

// Controller is the evidence on whether a finalizer's controller runs. It rests on names that resemble one another, so it is no proof.
type Controller struct {
	// Seems is Running, Stopped or Unknown.
	Seems string `json:"seems"`
	// Evidence are clauses.
	Evidence []string `json:"evidence,omitempty"`
}

// String is the verdict and its evidence, as a sentence.
func (c Controller) String() string {
	verdict := "It is unknown whether its controller runs"
	switch c.Seems {
	case seemsRunning:
		verdict = "Its controller seems to be running"
	case seemsStopped:
		verdict = "Its controller seems to have stopped"
	}
	return verdict + ": " + strings.Join(c.Evidence, "; ") + "."
}

// ReportedError is an error that some controller has reported about an object.
type ReportedError struct {
	// Source is a condition's type, a field of the status, or "event" and an event's reason.
	Source  string `json:"source"`
	Message string `json:"message"`
	// DuringDeletion is set if the error speaks of the deletion, or is a condition that has changed since that began.
	DuringDeletion bool `json:"duringDeletion,omitempty"`
}

func (e ReportedError) String() string { return e.Source + ": " + e.Message }

// NeedsPerson reports whether a cause at or below the node needs a person.
func (n *Node) NeedsPerson() bool { return n.urgency >= likely }

// below lists everything that the node waits for.
func (n *Node) below() []*Node {
	var nodes []*Node
	for _, c := range n.Chains {
		if c.Hold != nil {
			nodes = append(nodes, c.Hold.Blockers.Items...)
		}
	}
	for _, g := range n.Guards {
		nodes = append(nodes, g.Users.Items...)
	}
	for _, f := range n.Finalizers {
		nodes = append(nodes, f.Blockers.Items...)
	}
	return append(nodes, n.Dependents.Items...)
}
