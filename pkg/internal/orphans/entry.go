// Package orphans tells from Inventories and TeardownRecords what was built and has no owner now. It does no I/O,
// so that the command and the operator's metrics can share it.
package orphans

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// The notes of Inventories whose objects have gone.
const (
	MovedNote    = "clusterctl moved the object to another management cluster"
	VanishedNote = "The object vanished without a teardown"
)

// LonePrefix begins the identity of an Inventory that is only a receipt, and stands for nothing that was built.
const LonePrefix = "teardown of "

// Cause is how things came to have no owner here.
type Cause string

// The causes.
const (
	// Vanished means that the object went without a teardown.
	Vanished Cause = "Vanished"
	// Abandoned means that a step, a finalizer or the whole teardown was given up on.
	Abandoned Cause = "Abandoned"
	// Detached and Kept things were left on purpose, by a person or by a step.
	Detached Cause = "Detached"
	Kept     Cause = "Kept"
	// Elsewhere means that they belong to an object that was moved, has adopted them, or never was here.
	Elsewhere Cause = "Elsewhere"
)

// Doubt is why an Inventory cannot be taken at its word.
type Doubt string

// The doubts.
const (
	// Edited means that its checksum does not fit.
	Edited Doubt = "Edited"
	// Restored means that it was written in another management cluster.
	Restored Doubt = "Restored"
)

// Presence is what has become of one object.
type Presence string

// The presences. The zero value means that nobody has looked, or could.
const (
	Live        Presence = "Live"
	Terminating Presence = "Terminating"
	Gone        Presence = "Gone"
	// Replaced means that it is gone, and that another object has its name.
	Replaced Presence = "Replaced"
)

func (p Presence) exists() bool { return p == Live || p == Terminating }
func (p Presence) isGone() bool { return p == Gone || p == Replaced }

// Entry is what one Inventory or one TeardownRecord says was left.
type Entry struct {
	Cause     Cause     `json:"cause"`
	Chain     string    `json:"chain"`
	Object    hold.Ref  `json:"object"`
	ObjectUID types.UID `json:"objectUID"`
	Presence  Presence  `json:"objectIs,omitempty"`

	// Identity and Identifiers say where the things are.
	Identity    string            `json:"identity,omitempty"`
	Identifiers map[string]string `json:"identifiers,omitempty"`
	// Step is the one that was given up on, or that kept the things.
	Step string                `json:"step,omitempty"`
	Left []v1alpha1.LeftBehind `json:"left,omitempty"`

	// Since is absent if the object has vanished and no operator has noticed.
	Since     *metav1.Time `json:"since,omitempty"`
	Why       string       `json:"why"`
	Requester string       `json:"requester,omitempty"`
	Doubt     Doubt        `json:"doubt,omitempty"`

	// Source is the Inventory or the TeardownRecord. The entry lasts as long as that does.
	Source hold.Ref `json:"source"`
}
