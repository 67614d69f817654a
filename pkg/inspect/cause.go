package inspect

import "github.com/holdfast-operator/holdfast/pkg/hold"

// Cause is one root cause, and who must act on it.
type Cause struct {
	// Code is one of the values of "cause" in docs/commands.md. More may be added.
	Code string
	// Node is where in the explanation the cause was first found.
	Node *Node
	// Alike counts further objects with the same cause.
	Alike       int
	NeedsPerson bool
	// Minor is set if the cause probably follows from a more urgent one.
	Minor bool
	// Who and Message are for people, and their wording may change.
	Who, Message string
	// Frees says what would end the wait, and Forcing what is lost by forcing a way past it. Either may be empty.
	Frees, Forcing string
	// Finalizer is the one of Node that waits, and whose removal Forcing describes.
	Finalizer string
	// Related is another object to look at, such as the Pod that uses a claim, a Node or a webhook's configuration.
	Related *hold.Ref

	// Owner is the other object that a hold is about: the one that owns the same things, or an owner
	// that is paused. If it is in another management cluster, Cluster is that one's id.
	Owner *hold.Ref
	// PauseAnnotations are those that pause the object, or its Owner.
	PauseAnnotations []string
	// PausedBySpec is set if the Owner has spec.paused.
	PausedBySpec bool
	// Adoptable is set if an adoption would make the object the owner.
	Adoptable bool
	// AbandonableStep is the stuck step, if a person may give it up.
	AbandonableStep string
	// Handover is set if a running release could take the object.
	Handover *Handover

	urgency urgency
	// subject tells apart causes with one code, such as two finalizers.
	subject string
}

// Handover is a move between releases. "" is the release of the objects without the label.
type Handover struct{ From, To string }

// urgency is how sure it is that a person must act.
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
