package cfstack

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

const (
	// CodeInProgress holds while CloudFormation runs an operation other than the teardown's deletion.
	CodeInProgress = "CFInProgress"
	// CodeCreateFailed means that the creation failed.
	CodeCreateFailed = "CFCreateFailed"
	// CodeRollbackFailed means that a failed creation could not be rolled back.
	CodeRollbackFailed = "CFRollbackFailed"
	// CodeUpdateFailed means that the last change failed.
	CodeUpdateFailed = "CFUpdateFailed"
	// CodeUpdateRollbackFailed means that a failed change could not be rolled back.
	CodeUpdateRollbackFailed = "CFUpdateRollbackFailed"
	// CodeUpdateUnsafe means that an update was not sent, as it would destroy the network that the nodes stand on.
	CodeUpdateUnsafe = "CFUpdateUnsafe"
	// CodeUpdateNeedsApproval means that a change set waits for a person, as it would replace or delete a resource, or widen access.
	CodeUpdateNeedsApproval = "CFUpdateNeedsApproval"
	// CodeInReview means that the stack is the shell of a change set that nobody executed.
	CodeInReview = "CFInReview"
	// CodeDelete holds while CloudFormation deletes the stack.
	CodeDelete = "CFDelete"
	// CodeDeleteFailed means that the deletion stopped with resources left.
	CodeDeleteFailed = "CFDeleteFailed"
	// CodeStackUnseen holds while AWS does not find a stack that should exist.
	CodeStackUnseen = "StackUnseen"
	// CodeStackNotOurs means that the stack's tags name another owner.
	CodeStackNotOurs = "StackNotOurs"
)

var (
	inProgress = hold.Reason{Code: CodeInProgress, Message: "Waiting for CloudFormation to finish an operation on the stack"}
	proposing  = hold.Reason{Code: CodeInProgress, Message: "Waiting for CloudFormation to work out what an update would change"}
	deleting   = hold.Reason{Code: CodeDelete, Message: "Waiting for CloudFormation to delete the stack"}
	unseen     = hold.Reason{Code: CodeStackUnseen, Message: "AWS does not show a stack that should exist; its answers can lag, so that is not yet believed"}
)

func waitFor(ctx context.Context, reason hold.Reason, stack *aws.Stack) {
	reason.Blockers = []hold.Ref{stack.Ref()}
	hold.Until(ctx, reason)
}

// previousHold is the last pass's hold if it was this step's, and not another stack's.
func (r *Resource) previousHold(ctx context.Context) *chain.Hold {
	if previous := chain.PreviousHold(ctx); previous != nil && previous.Step == r.Name() {
		return previous
	}
	return nil
}

// keepWaiting repeats a wait for CloudFormation when the account had no turn to
// spare for another look, so that the object's reason does not flap.
func (r *Resource) keepWaiting(ctx context.Context, err error, code string) bool {
	previous := r.previousHold(ctx)
	if !aws.IsBusy(err) || previous == nil || previous.Code != code {
		return false
	}
	hold.Until(ctx, hold.Reason{Code: code, Message: previous.Message, Blockers: previous.Blockers, RetryAfter: retryAfter(err)})
	return true
}

func notOurs(stack *aws.Stack, owner aws.Owner) hold.Reason {
	ref := stack.Ref()
	ref.Detail = "belongs to " + stack.Owner().String()
	return hold.Reason{
		Code:        CodeStackNotOurs,
		Message:     "The stack's tags do not say that it belongs to " + owner.String() + ", so nothing is touched",
		Blockers:    []hold.Ref{ref},
		NeedsPerson: true,
	}
}

func retryAfter(err error) time.Duration {
	if held, ok := errors.AsType[*hold.Error](err); ok {
		return held.Reason.RetryAfter
	}
	return 0
}
