package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Receipt is what a teardown has done. Each thing is listed before its delete is sent.
// The teardown ended when its Inventory became Deleted.
type Receipt struct {
	// RequestedAt is when the deletion was asked for.
	RequestedAt metav1.Time `json:"requestedAt"`
	// Decisions are who asked, approved and gave up, as far as the object said so.
	Decisions []Decision `json:"decisions,omitempty"`
	// Steps are in the order of the teardown. The first, "runner", stands for the time in which no step could run.
	Steps []ReceiptStep `json:"steps,omitempty"`

	// Current is the step that has had the time since CurrentSince. It is empty once the teardown has finished.
	Current      string           `json:"current,omitempty"`
	CurrentSince metav1.MicroTime `json:"currentSince"`

	// Unfinished is set if the object went before its last step had finished.
	Unfinished bool `json:"unfinished,omitempty"`
	// OpenedLate is set if things may have been deleted before there was a receipt to list them.
	OpenedLate bool `json:"openedLate,omitempty"`
	// Edited is set once the operator has found that somebody else changed the receipt.
	Edited bool `json:"edited,omitempty"`
}

// ReceiptStep is one step's part of a Receipt.
type ReceiptStep struct {
	Name string `json:"name"`
	// Took is the wall time that the teardown spent at this step, waits and restarts included.
	Took metav1.Duration `json:"took"`
	// Deleted are the things that the step set out to delete, and then no longer found.
	Deleted []hold.Ref `json:"deleted,omitempty"`
	// Unconfirmed are those that it set out to delete, and has not seen gone.
	Unconfirmed []hold.Ref `json:"unconfirmed,omitempty"`
	// Kept are those that it left on purpose, each with the why in its Detail.
	Kept []hold.Ref `json:"kept,omitempty"`
	// Omitted is at least how many more it set out to delete, for which the receipt had no room.
	Omitted int `json:"omitted,omitempty"`
	// OmittedKept is at least how many more it kept.
	OmittedKept int `json:"omittedKept,omitempty"`
}

// Decision is a person's part in a teardown.
type Decision struct {
	// Action is Delete, Approve or Abandon.
	Action RecordAction `json:"action"`
	// Step is the one that was abandoned, or "*" in a forced deletion. In an approval it is
	// "guard" if that was for a DeletionGuard, and "*" if it was for the removal of a CRD.
	Step string `json:"step,omitempty"`
	// Requester is who the request said it came from. The API server's audit log is the proof.
	Requester string `json:"requester,omitempty"`
	Reason    string `json:"reason,omitempty"`
	// Time is missing where the request did not say.
	Time *metav1.Time `json:"time,omitempty"`
}

// ActionDelete asked for the deletion. Only a Decision has it.
const ActionDelete RecordAction = "Delete"
