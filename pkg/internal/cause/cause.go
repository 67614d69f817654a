// Package cause names the root causes that pkg/inspect finds.
package cause

// The values are part of the JSON output, so they never change.
const (
	NotHeld          = "NotHeld"
	Waiting          = "Waiting"
	NoReasonYet      = "NoReasonYet"
	NeedsPerson      = "NeedsPerson"
	StepFailing      = "StepFailing"
	NeedsApproval    = "NeedsApproval"
	Paused           = "Paused"
	Unserved         = "Unserved"
	OperatorNotReady = "OperatorNotReady"
	AwaitingHandover = "AwaitingHandover"
	StatusUnreadable = "StatusUnreadable"
	LiveBlocker      = "LiveBlocker"
	ForeignFinalizer = "ForeignFinalizer"
	OtherCluster     = "OtherCluster"
	Kubernetes       = "Kubernetes"
	GracePeriod      = "GracePeriod"
	NamespaceFailure = "NamespaceFailure"
	Cycle            = "Cycle"
	Unreadable       = "Unreadable"
	NotFollowed      = "NotFollowed"

	NotOwner             = "NotOwner"
	OwnershipDisputed    = "OwnershipDisputed"
	IdentityChanged      = "IdentityChanged"
	InventoryUnavailable = "InventoryUnavailable"
	KindRemoved          = "KindRemoved"
	Moving               = "Moving"
	Detached             = "Detached"
	OwnerPaused          = "OwnerPaused"
)
