package inspect

import (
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
	// Notes are the conditions of a namespace.
	Notes    []string `json:"notes,omitempty"`
	Blockers Blockers `json:"blockers,omitzero"`
}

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
