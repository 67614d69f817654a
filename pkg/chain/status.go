package chain

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// StatusVersion is the format of the status annotation that this release writes.
const StatusVersion = 1

const (
	maxBlockers     = 20
	maxMessageBytes = 1024
	maxDetailBytes  = 400
	maxRecordBytes  = 16 << 10
)

// Codes of the holds that the runner itself gives.
const (
	CodeError            = "Error"
	CodeTimeout          = "Timeout"
	CodePanic            = "Panic"
	CodeCanceled         = "Canceled"
	CodeFinalizerKept    = "FinalizerKept"
	CodeWriteRefused     = "WriteRefused"
	CodePaused           = "Paused"
	CodeAwaitingHandover = "AwaitingHandover"
	CodeStatusTooNew     = "StatusTooNew"
	CodeRecordNotStored  = "RecordNotStored"
	CodeKeepsChanging    = "KeepsChanging"
)

// RunnerStep stands for the step in holds that come from the runner's own work.
const RunnerStep = "runner"

// Phase is where an object stands with a chain.
type Phase string

// The phases.
const (
	PhaseReconciling Phase = "Reconciling"
	PhaseReady       Phase = "Ready"
	PhaseDeleting    Phase = "Deleting"
)

// Status is the content of a chain's status annotation.
type Status struct {
	Version int   `json:"version"`
	Phase   Phase `json:"phase"`
	Hold    *Hold `json:"hold,omitempty"`
	// Steps are those of the current phase, in order, and are given with a hold.
	Steps []string `json:"steps,omitempty"`
	// Record holds the identifiers that resources stored through Record.
	Record map[string]string `json:"record,omitempty"`
	// Pristine lasts from the first claim of a new object to the first Record.
	// It is a mark rather than the lack of one, so losing it is harmless.
	Pristine bool `json:"pristine,omitempty"`
}

// Hold is a wait or a failure, as stored on the object.
type Hold struct {
	Step    string `json:"step"`
	Code    string `json:"code"`
	Message string `json:"message"`
	// Blockers are the first of BlockerCount.
	Blockers     []hold.Ref `json:"blockers,omitempty"`
	BlockerCount int        `json:"blockerCount,omitempty"`
	NeedsPerson  bool       `json:"needsPerson,omitempty"`
	// Failed tells an error from an ordinary wait.
	Failed bool `json:"failed,omitempty"`
	// Since is when this step first gave this code.
	Since metav1.Time `json:"since"`
}

// StatusAnnotation is the key of a chain's status.
func StatusAnnotation(chain string) string { return "holdfast.dev/" + chain + ".status" }

// OwnerAnnotation is the key of a chain's claim.
func OwnerAnnotation(chain string) string { return "holdfast.dev/" + chain + ".owner" }

var (
	damagedAnnotationError = &microerror.Error{Kind: "damagedAnnotationError"}
	newerStatusError       = &microerror.Error{Kind: "newerStatusError"}
)

// ReadStatus returns a chain's status, which is zero if the object has none.
func ReadStatus(obj metav1.Object, chain string) (Status, error) {
	key := StatusAnnotation(chain)
	text, ok := obj.GetAnnotations()[key]
	if !ok {
		return Status{}, nil
	}
	var status Status
	err := json.Unmarshal([]byte(text), &status)
	switch {
	case status.Version > StatusVersion:
		return Status{}, microerror.Maskf(newerStatusError, "%s has format %d, and this release reads up to %d", key, status.Version, StatusVersion)
	case err != nil:
		return Status{}, microerror.Maskf(damagedAnnotationError, "%s: %v", key, err)
	case status.Version < 1:
		return Status{}, microerror.Maskf(damagedAnnotationError, "%s has no version", key)
	}
	return status, nil
}

func (s Status) encode() string {
	s.Version = StatusVersion
	text, _ := json.Marshal(s) // strings, numbers and times always encode
	return string(text)
}

func newHold(step string, reason hold.Reason, failed bool) *Hold {
	return &Hold{
		Step:         step,
		Code:         reason.Code,
		Message:      clip(reason.Message, maxMessageBytes),
		Blockers:     firstRefs(reason.Blockers, maxBlockers),
		BlockerCount: len(reason.Blockers),
		NeedsPerson:  reason.NeedsPerson,
		Failed:       failed,
		Since:        metav1.Now().Rfc3339Copy(),
	}
}

// continues reports whether h is the same wait as an earlier one.
func (h *Hold) continues(earlier *Hold) bool {
	return h != nil && earlier != nil && h.Step == earlier.Step && h.Code == earlier.Code
}

func (h *Hold) describe() string {
	if len(h.Blockers) == 0 {
		return h.Message
	}
	return h.Message + ": " + hold.Summary(h.Blockers[:min(len(h.Blockers), 5)], h.BlockerCount)
}

func firstRefs(refs []hold.Ref, limit int) []hold.Ref {
	first := slices.SortedFunc(slices.Values(refs), hold.Compare)
	first = first[:min(len(first), limit)]
	for i := range first {
		first[i].Name = clip(first[i].Name, maxMessageBytes)
		first[i].Detail = clip(first[i].Detail, maxDetailBytes)
	}
	return first
}

func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
