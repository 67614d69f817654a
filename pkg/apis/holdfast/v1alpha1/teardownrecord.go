package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// TeardownRecord says that a teardown did not take its usual course: a person gave up on
// a step, decided who owns the things or approved a change, or they were spared or kept. It stays until a person deletes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=holdfast
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.object.kind`,priority=1
// +kubebuilder:printcolumn:name=Namespace,type=string,JSONPath=`.spec.object.namespace`
// +kubebuilder:printcolumn:name=Object,type=string,JSONPath=`.spec.object.name`
// +kubebuilder:printcolumn:name=Action,type=string,JSONPath=`.spec.action`
// +kubebuilder:printcolumn:name=Step,type=string,JSONPath=`.spec.step`
// +kubebuilder:printcolumn:name=Left,type=string,JSONPath=`.spec.summary`
// +kubebuilder:printcolumn:name=By,type=string,JSONPath=`.spec.requester`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.spec.reason`
type TeardownRecord struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a record cannot change"
	Spec TeardownRecordSpec `json:"spec"`
}

// TeardownRecordSpec is what happened.
type TeardownRecordSpec struct {
	Object    hold.Ref  `json:"object"`
	ObjectUID types.UID `json:"objectUID"`
	Chain     string    `json:"chain"`
	// Action is empty in the records of version 0.1.0, which are all of abandoned steps.
	Action RecordAction `json:"action,omitempty"`
	// Step is "*" for a forced deletion, which gives up on every step, and for every action but Abandon and Keep.
	Step   string `json:"step"`
	Reason string `json:"reason"`
	// Requester is who the request said it came from. The API server's audit log is the proof.
	Requester   string      `json:"requester,omitempty"`
	RequestedAt metav1.Time `json:"requestedAt"`

	// Summary counts what was left, and says so if not all of it could be listed.
	Summary string `json:"summary"`
	// Left is what the steps that were given up on would have deleted.
	Left []LeftBehind `json:"left,omitempty"`
	// Approved is what an approved change replaces, removes or opens.
	Approved []hold.Ref `json:"approved,omitempty"`
	// Identifiers are those that the chain had recorded on the object.
	Identifiers map[string]string `json:"identifiers,omitempty"`
}

// RecordAction is what a TeardownRecord records.
type RecordAction string

// The actions.
const (
	// ActionAbandon gave up on a step.
	ActionAbandon RecordAction = "Abandon"
	// ActionAdopt made the object the owner of things that were another's.
	ActionAdopt RecordAction = "Adopt"
	// ActionApprove allowed a teardown that the removal of a CRD had set off, or a change that a step asked about.
	ActionApprove RecordAction = "Approve"
	// ActionDetach let the object go and left its things standing.
	ActionDetach RecordAction = "Detach"
	// ActionKeep left things on purpose, such as a volume that another cluster owns too.
	ActionKeep RecordAction = "Keep"
	// ActionSpare let the object go without a teardown, because it was moved, or the things are not its own.
	ActionSpare RecordAction = "Spare"
)

// LeftBehind is what one step did not delete.
type LeftBehind struct {
	Step      string     `json:"step"`
	Resources []hold.Ref `json:"resources,omitempty"`
	// Blockers are what the step would have waited for.
	Blockers []hold.Ref `json:"blockers,omitempty"`
	// Omitted counts the entries that were cut from over-long lists.
	Omitted int `json:"omitted,omitempty"`
	// NotListed says why there may be more, or less, than is listed.
	NotListed string `json:"notListed,omitempty"`
}

// TeardownRecordList is a list of records.
//
// +kubebuilder:object:root=true
type TeardownRecordList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TeardownRecord `json:"items"`
}
