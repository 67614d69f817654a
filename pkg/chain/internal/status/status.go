// Package status is what the runner keeps in annotations: the format, its limits, and how it is read.
package status

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Version is the format of the status annotation that this release writes.
const Version = 1

// Limits that keep an object's annotations small.
const (
	maxBlockers     = 20
	MaxMessageBytes = 1024
	MaxDetailBytes  = 400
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

	CodeOwnedByAnother       = "OwnedByAnother"
	CodeOwnedElsewhere       = "OwnedElsewhere"
	CodeOwnershipDisputed    = "OwnershipDisputed"
	CodeIdentityChanged      = "IdentityChanged"
	CodeInventoryUnavailable = "InventoryUnavailable"
	CodeKindRemoved          = "KindRemoved"
	CodeMoving               = "Moving"
	CodeDetached             = "Detached"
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
	// Together are those of the later Steps that a teardown takes while the held one waits. Version 0.1.0 drops them.
	Together []string `json:"together,omitempty"`
	// Record holds the identifiers that resources stored through Record.
	Record map[string]string `json:"record,omitempty"`
	// Pristine lasts from the first claim of a new object to the first Record.
	// It is a mark rather than the lack of one, so losing it is harmless.
	Pristine bool `json:"pristine,omitempty"`

	// Remarks say, by topic, what is left undone without holding the object.
	Remarks map[string]string `json:"remarks,omitempty"`

	// Owner is whose things Record names. If that is not this very object, the annotation came with a copy.
	// Version 0.1.0 knows neither this field nor the next two, and drops them.
	Owner *v1alpha1.OwnerMark `json:"owner,omitempty"`
	// Inventory is the name under which the object's Inventory was last seen.
	Inventory string `json:"inventory,omitempty"`
	// CopyOf is set on a copy whose identifiers were dropped, until it builds something of its own.
	CopyOf *v1alpha1.OwnerMark `json:"copyOf,omitempty"`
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
	// Approval names the change that waits for a person's approval.
	Approval string `json:"approval,omitempty"`
	// Failed tells an error from an ordinary wait.
	Failed bool `json:"failed,omitempty"`
	// Owner is the other party, in a hold about who owns something.
	Owner *v1alpha1.OwnerMark `json:"owner,omitempty"`
	// Since is when this step first gave this code.
	Since metav1.Time `json:"since"`
}

// Annotation is the key of a chain's status.
func Annotation(chain string) string { return "holdfast.dev/" + chain + ".status" }

var damagedAnnotationError = &microerror.Error{Kind: "damagedAnnotationError"}

var recordTooLargeError = &microerror.Error{Kind: "recordTooLargeError"}

// ErrTooNew means that a later release wrote the status.
var ErrTooNew = &microerror.Error{Kind: "newerStatusError"}

// Read returns a chain's status, which is zero if the object has none.
func Read(obj metav1.Object, chain string) (Status, error) {
	key := Annotation(chain)
	text, ok := obj.GetAnnotations()[key]
	if !ok {
		return Status{}, nil
	}
	var status Status
	err := json.Unmarshal([]byte(text), &status)
	switch {
	case status.Version > Version:
		return Status{}, microerror.Maskf(ErrTooNew, "%s has format %d, and this release reads up to %d", key, status.Version, Version)
	case err != nil:
		return Status{}, microerror.Maskf(damagedAnnotationError, "%s: %v", key, err)
	case status.Version < 1:
		return Status{}, microerror.Maskf(damagedAnnotationError, "%s has no version", key)
	}
	return status, nil
}

// WithRecord returns the status with further identifiers. An empty value removes its key.
func WithRecord(s Status, identifiers map[string]string) (Status, error) {
	record := map[string]string{}
	maps.Copy(record, s.Record)
	maps.Copy(record, identifiers)
	maps.DeleteFunc(record, func(_, value string) bool { return value == "" })
	if size := len(Encode(Status{Record: record})); size > maxRecordBytes {
		return s, microerror.Maskf(recordTooLargeError, "%d bytes of identifiers, and the limit is %d", size, maxRecordBytes)
	}
	s.Record, s.Pristine, s.Phase = record, false, cmp.Or(s.Phase, PhaseReconciling)
	return s, nil
}

// Encode returns the annotation's value.
func Encode(s Status) string {
	s.Version = Version
	text, _ := json.Marshal(s) // strings, numbers and times always encode
	return string(text)
}

// NewHold cuts a reason down to what an annotation can hold.
func NewHold(step string, reason hold.Reason, failed bool, now time.Time) *Hold {
	return &Hold{
		Step:         step,
		Code:         reason.Code,
		Message:      Clip(reason.Message, MaxMessageBytes),
		Blockers:     firstRefs(reason.Blockers, maxBlockers),
		BlockerCount: len(reason.Blockers),
		NeedsPerson:  reason.NeedsPerson,
		Approval:     reason.Approval,
		Failed:       failed,
		Since:        metav1.NewTime(now).Rfc3339Copy(),
	}
}

// Continues reports whether h is the same wait as an earlier one.
func Continues(h, earlier *Hold) bool {
	return h != nil && earlier != nil && h.Step == earlier.Step && h.Code == earlier.Code
}

// Describe gives the message and the first few blockers.
func Describe(h *Hold) string {
	if len(h.Blockers) == 0 {
		return h.Message
	}
	return h.Message + ": " + hold.Summary(h.Blockers[:min(len(h.Blockers), 5)], h.BlockerCount)
}

func firstRefs(refs []hold.Ref, limit int) []hold.Ref {
	first := slices.SortedFunc(slices.Values(refs), hold.Compare)
	first = first[:min(len(first), limit)]
	for i := range first {
		first[i].Name = Clip(first[i].Name, MaxMessageBytes)
		first[i].Detail = Clip(first[i].Detail, MaxDetailBytes)
	}
	return first
}

// Clip shortens text to about limit bytes of valid UTF-8.
func Clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
