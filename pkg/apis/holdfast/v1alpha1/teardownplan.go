package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// TeardownPlan asks what deleting an object would do. The release that serves
// the object answers once, in the status. Plans are removed after ten minutes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=holdfast
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.target.kind`
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.spec.target.name`
// +kubebuilder:printcolumn:name=Chain,type=string,JSONPath=`.status.chain`
// +kubebuilder:printcolumn:name=Answered,type=date,JSONPath=`.status.answeredAt`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type TeardownPlan struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a plan's target cannot change; create another plan"
	Spec   TeardownPlanSpec   `json:"spec"`
	Status TeardownPlanStatus `json:"status,omitempty"`
}

// TeardownPlanSpec is the question.
type TeardownPlanSpec struct {
	Target PlanTarget `json:"target"`
	// Assume asks for the plan as it would be after requests that have not been made yet.
	Assume *PlanAssumptions `json:"assume,omitempty"`
}

// PlanAssumptions let a command preview a request with the code that would carry it out.
type PlanAssumptions struct {
	// Abandoned are steps to give up on, besides those that already are.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=253
	Abandoned []string `json:"abandoned,omitempty"`
	// Adopted plans as if the object had adopted what its spec or its identifiers name.
	Adopted bool `json:"adopted,omitempty"`
}

// PlanTarget names an object in the plan's own namespace. A plan for any
// other object must be in the namespace of the operator's Lease.
type PlanTarget struct {
	// Group is empty for the core API group.
	Group string `json:"group,omitempty"`
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[^/%]+$`
	Name string `json:"name"`
	// Namespace is for an object in a terminating namespace, which accepts no plan.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9-]*$`
	Namespace string `json:"namespace,omitempty"`
	// UID, if set, must be the object's.
	UID types.UID `json:"uid,omitempty"`
}

// TeardownPlanStatus is the answer.
type TeardownPlanStatus struct {
	AnsweredAt *metav1.Time `json:"answeredAt,omitempty"`
	Chain      string       `json:"chain,omitempty"`
	// Error says why there is no plan.
	Error string `json:"error,omitempty"`
	// Assumed confirms that spec.assume was heeded. An older operator or CRD leaves it out.
	Assumed bool `json:"assumed,omitempty"`
	// Note says why a deletion would touch nothing, if it would not.
	Note string `json:"note,omitempty"`
	// Steps are in the order in which a deletion takes them.
	Steps []StepPlan `json:"steps,omitempty"`
}

// StepPlan is what one step of a teardown would do.
type StepPlan struct {
	Name string `json:"name"`
	// Setup marks a step that only prepares clients for the others.
	Setup bool `json:"setup,omitempty"`
	// Abandoned marks a step that a person has given up on.
	Abandoned bool `json:"abandoned,omitempty"`
	// Unknown says why the lists below may be incomplete.
	Unknown string `json:"unknown,omitempty"`

	Deletes  []hold.Ref `json:"deletes,omitempty"`
	Blockers []hold.Ref `json:"blockers,omitempty"`
	Keeps    []hold.Ref `json:"keeps,omitempty"`
	// Omitted counts the entries that were cut from over-long lists.
	Omitted int `json:"omitted,omitempty"`
}

// TeardownPlanList is a list of plans.
//
// +kubebuilder:object:root=true
type TeardownPlanList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TeardownPlan `json:"items"`
}
