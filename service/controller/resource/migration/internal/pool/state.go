package pool

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	// CodePoolTerminating holds a pool that is being deleted, which is never migrated.
	CodePoolTerminating = "PoolTerminating"
	// CodeOperationInFlight holds while the old operator follows an Azure operation.
	CodeOperationInFlight = "OperationInFlight"
	// CodeInfrastructureMissing holds a MachinePool whose AzureMachinePool is in neither group.
	CodeInfrastructureMissing = "InfrastructureMissing"
	// CodeInfrastructureUnsupported holds a MachinePool that has no AzureMachinePool of its own.
	CodeInfrastructureUnsupported = "InfrastructureUnsupported"
	// CodeStartingOver follows a change that made the drafts useless.
	CodeStartingOver = "StartingOver"
	// CodeCopyUnverified holds while a copy is missing or does not match its original.
	CodeCopyUnverified = "CopyUnverified"
)

// Committed reports that the migration can only go forward: an old object may
// have lost its finalizers, or a copy is in service or is all that is left.
func (p *Pool) Committed() bool {
	stage := p.Stage()
	if stage != StagePaused {
		return stage != ""
	}
	return slices.ContainsFunc(p.Pairs(), func(pair *Pair) bool {
		return pair.Copy != nil && (pair.Old == nil || !HasDraft(pair))
	})
}

// Obstacle returns why the pool must stay with its old operator for now, or nil.
func (p *Pool) Obstacle() *hold.Reason {
	machine, azure := p.Machine.Old, p.Azure.Old
	switch {
	case p.Committed():
		return nil
	case IsTerminating(machine):
		return terminating(machine)
	case IsTerminating(azure):
		return terminating(azure)
	case p.AzureName == "":
		return &hold.Reason{
			Code:        CodeInfrastructureUnsupported,
			Message:     "The infrastructureRef must name an AzureMachinePool in this namespace that no other MachinePool owns",
			NeedsPerson: true,
		}
	case p.InfrastructureChanged(), slices.ContainsFunc(p.Pairs(), func(pair *Pair) bool { return HasDraft(pair) && IsTerminating(pair.Copy) }):
		return &hold.Reason{Code: CodeStartingOver, Message: "The infrastructureRef changed or a draft was deleted, so the migration starts again"}
	case azure == nil && p.Azure.Copy == nil && p.Azure.Unrelated == nil:
		return &hold.Reason{
			Code:        CodeInfrastructureMissing,
			Message:     "AzureMachinePool " + p.AzureName + " does not exist in the old group and has no copy. Create it or correct the infrastructureRef",
			NeedsPerson: true,
		}
	case azure != nil && len(mapAt(azure.Object, "status", "longRunningOperationState")) > 0 && !wasRetiredByAzureOperator(&p.Azure):
		return &hold.Reason{
			Code:     CodeOperationInFlight,
			Message:  "Waiting for the old operator to finish an Azure operation",
			Blockers: []hold.Ref{Ref(azure, "has status.longRunningOperationState")},
		}
	}
	return nil
}

func terminating(obj *unstructured.Unstructured) *hold.Reason {
	reason := &hold.Reason{Code: CodePoolTerminating, Message: "A pool that is being deleted is not migrated. Waiting for its own controllers to remove their finalizers"}
	for _, finalizer := range OthersFinalizers(obj) {
		reason.Blockers = append(reason.Blockers, Ref(obj, "finalizer "+finalizer))
	}
	return reason
}

// InfrastructureChanged reports that the MachinePool no longer refers to what it began with.
func (p *Pool) InfrastructureChanged() bool { return azureName(p.Machine.Old) != p.AzureName }

// PausedByUser returns the objects that have a pause which no migration set.
func (p *Pool) PausedByUser() (paused []hold.Ref) {
	for _, pair := range p.Pairs() {
		if pair.Old != nil && isPausedByUser(pair.Old) && !wasRetiredByAzureOperator(pair) {
			paused = append(paused, Ref(pair.Old, "paused"))
		}
		if pair.Copy != nil && isPausedByUser(pair.Copy) {
			paused = append(paused, Ref(pair.Copy, "paused"))
		}
	}
	return paused
}

// wasRetiredByAzureOperator recognises the last write of azure-operator's own
// migration before its delete: both pauses set, and no finalizer left.
func wasRetiredByAzureOperator(pair *Pair) bool {
	lacksPause := slices.ContainsFunc(chain.PauseAnnotations(), func(key string) bool { return pair.Old.GetAnnotations()[key] != "true" })
	return pair.Copy != nil && !HasDraft(pair) && len(pair.Old.GetFinalizers()) == 0 && !lacksPause
}

// Unverified returns a reason unless both copies exist and match what they should be now.
func (p *Pool) Unverified() *hold.Reason {
	if p.CopiesGoWithNamespace {
		return nil // only their operator can remove the nodes, and no better copy can be made
	}
	if p.Azure.Old == nil && p.Azure.Copy == nil {
		return &hold.Reason{
			Code: CodeInfrastructureMissing,
			Message: "AzureMachinePool " + p.AzureName + " has gone from both groups, and nothing is left to copy it from. " +
				"Create it in the new group, or delete the old MachinePool and abandon the steps retire and activate",
			NeedsPerson: true,
		}
	}
	reason := &hold.Reason{Code: CodeCopyUnverified, Message: "Waiting for the copies to match the old objects"}
	for _, pair := range p.Pairs() {
		if pair.Copy == nil || IsTerminating(pair.Copy) || !p.IsCurrent(pair) {
			ref := Ref(p.Machine.Old, "")
			ref.APIVersion, ref.Kind = pair.NewKind.ToAPIVersionAndKind()
			if pair == &p.Azure {
				ref.Name = p.AzureName
			}
			reason.Blockers = append(reason.Blockers, ref)
		}
	}
	if len(reason.Blockers) == 0 {
		return nil
	}
	return reason
}
