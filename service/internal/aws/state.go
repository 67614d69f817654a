package aws

import cfn "github.com/aws/aws-sdk-go/service/cloudformation"

// State is a group of stack statuses that call for the same response.
type State int

const (
	// Running is an operation other than a deletion. A status that is newer
	// than this list counts as one too, which makes holdfast wait.
	Running State = iota
	// Healthy stacks can be updated.
	Healthy
	// Reverted stacks can be updated, but their last change failed.
	Reverted
	// RolledBack is the empty shell of a failed creation.
	RolledBack
	// CreateFailed is a failed creation that was not rolled back.
	CreateFailed
	// RollbackFailed is a failed creation that could not be rolled back.
	RollbackFailed
	// UpdateFailed is a failed update that was not rolled back.
	UpdateFailed
	// RevertFailed is a failed change that could not be rolled back.
	RevertFailed
	// InReview is the empty shell of a change set, which waiting does not end.
	InReview
	// Deleting is a running deletion.
	Deleting
	// DeleteFailed is a deletion that stopped with resources left.
	DeleteFailed
	// Gone is a deleted stack, or none.
	Gone
)

var states = map[string]State{
	cfn.StackStatusCreateInProgress:                        Running,
	cfn.StackStatusRollbackInProgress:                      Running,
	cfn.StackStatusUpdateInProgress:                        Running,
	cfn.StackStatusUpdateCompleteCleanupInProgress:         Running,
	cfn.StackStatusUpdateRollbackInProgress:                Running,
	cfn.StackStatusUpdateRollbackCompleteCleanupInProgress: Running,
	cfn.StackStatusImportInProgress:                        Running,
	cfn.StackStatusImportRollbackInProgress:                Running,
	cfn.StackStatusCreateComplete:                          Healthy,
	cfn.StackStatusUpdateComplete:                          Healthy,
	cfn.StackStatusImportComplete:                          Healthy,
	cfn.StackStatusUpdateRollbackComplete:                  Reverted,
	cfn.StackStatusImportRollbackComplete:                  Reverted,
	cfn.StackStatusRollbackComplete:                        RolledBack,
	cfn.StackStatusCreateFailed:                            CreateFailed,
	cfn.StackStatusRollbackFailed:                          RollbackFailed,
	cfn.StackStatusUpdateFailed:                            UpdateFailed,
	cfn.StackStatusUpdateRollbackFailed:                    RevertFailed,
	cfn.StackStatusImportRollbackFailed:                    RevertFailed,
	cfn.StackStatusReviewInProgress:                        InReview,
	cfn.StackStatusDeleteInProgress:                        Deleting,
	cfn.StackStatusDeleteFailed:                            DeleteFailed,
	cfn.StackStatusDeleteComplete:                          Gone,
}

var operationStarts = []string{
	cfn.StackStatusCreateInProgress, cfn.StackStatusUpdateInProgress, cfn.StackStatusImportInProgress, cfn.StackStatusDeleteInProgress,
}
