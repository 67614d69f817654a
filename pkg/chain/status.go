package chain

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
)

// StatusVersion is the format of the status annotation that this release writes.
const StatusVersion = status.Version

// Codes of the holds that the runner itself gives.
const (
	CodeError            = status.CodeError
	CodeTimeout          = status.CodeTimeout
	CodePanic            = status.CodePanic
	CodeCanceled         = status.CodeCanceled
	CodeFinalizerKept    = status.CodeFinalizerKept
	CodeWriteRefused     = status.CodeWriteRefused
	CodePaused           = status.CodePaused
	CodeAwaitingHandover = status.CodeAwaitingHandover
	CodeStatusTooNew     = status.CodeStatusTooNew
	CodeRecordNotStored  = status.CodeRecordNotStored
	CodeKeepsChanging    = status.CodeKeepsChanging

	CodeOwnedByAnother       = status.CodeOwnedByAnother
	CodeOwnedElsewhere       = status.CodeOwnedElsewhere
	CodeOwnershipDisputed    = status.CodeOwnershipDisputed
	CodeIdentityChanged      = status.CodeIdentityChanged
	CodeInventoryUnavailable = status.CodeInventoryUnavailable
	CodeKindRemoved          = status.CodeKindRemoved
	CodeMoving               = status.CodeMoving
	CodeDetached             = status.CodeDetached
)

const (
	// RunnerStep stands for the step in holds that come from the runner's own work.
	RunnerStep = status.RunnerStep
	// EveryStep is the step of a forced deletion's record.
	EveryStep = status.EveryStep
)

// The phases.
const (
	PhaseReconciling = status.PhaseReconciling
	PhaseReady       = status.PhaseReady
	PhaseDeleting    = status.PhaseDeleting
)

// These are stored as JSON. docs/architecture.md describes their fields.
type (
	// Phase is where an object stands with a chain.
	Phase = status.Phase
	// Status is the content of a chain's status annotation.
	Status = status.Status
	// Hold is a wait or a failure, as stored on the object.
	Hold = status.Hold
	// Abandonment is a person's request to give up on one step of a teardown.
	Abandonment = status.Abandonment
)

// StatusAnnotation is the key of a chain's status.
func StatusAnnotation(chain string) string { return status.Annotation(chain) }

// OwnerAnnotation is the key of a chain's claim, which names the deployment that works on the object.
func OwnerAnnotation(chain string) string { return fence.ClaimAnnotation(chain) }

// AbandonAnnotation is the key of a JSON list of Abandonments.
func AbandonAnnotation(chain string) string { return status.AbandonAnnotation(chain) }

// ReadStatus returns a chain's status, which is zero if the object has none.
func ReadStatus(obj metav1.Object, chain string) (Status, error) { return status.Read(obj, chain) }

// ReadAbandonments returns the requests that were made for this very object.
func ReadAbandonments(obj metav1.Object, chain string) ([]Abandonment, error) {
	return status.ReadAbandonments(obj, chain)
}

// RecordName is the name of the TeardownRecord for one abandoned step of one object.
func RecordName(chain string, uid types.UID, step string) string {
	return status.RecordName(chain, uid, step)
}
