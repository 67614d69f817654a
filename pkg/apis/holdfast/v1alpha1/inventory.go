package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Inventory says what one object has built. Its name derives from the identity
// of what was built, so the API server refuses a second owner. Only the operator
// writes it, and ignores one that somebody else has edited. It holds no secret.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=holdfast
// +kubebuilder:printcolumn:name=Chain,type=string,JSONPath=`.spec.chain`
// +kubebuilder:printcolumn:name=Namespace,type=string,JSONPath=`.spec.object.namespace`
// +kubebuilder:printcolumn:name=Object,type=string,JSONPath=`.spec.object.name`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.spec.state`
// +kubebuilder:printcolumn:name=Since,type=date,JSONPath=`.spec.since`
// +kubebuilder:printcolumn:name=Identity,type=string,JSONPath=`.spec.identity`
// +kubebuilder:printcolumn:name=Note,type=string,JSONPath=`.spec.note`,priority=1
type Inventory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec also holds the state, because backup tools drop a status.
	Spec InventorySpec `json:"spec"`
}

// InventorySpec is what was built, by whom, and what has become of it.
type InventorySpec struct {
	Chain string `json:"chain"`
	// Identity names what was built, such as a stack with its account and region.
	Identity string `json:"identity"`

	Object    hold.Ref  `json:"object"`
	ObjectUID types.UID `json:"objectUID"`
	// ManagementCluster is the UID of the kube-system namespace where the object lives.
	ManagementCluster string `json:"managementCluster"`
	// Identifiers are what a teardown needs to find the things.
	Identifiers map[string]string `json:"identifiers,omitempty"`

	State InventoryState `json:"state"`
	// Since is when the state began.
	Since metav1.Time `json:"since"`
	// Note says how the state came about.
	Note string `json:"note,omitempty"`
	// Successor is who has adopted the things from this object.
	Successor *OwnerMark `json:"successor,omitempty"`
	// AbandonedSteps are those that the teardown gave up on. A receipt that has any is never pruned.
	AbandonedSteps []string `json:"abandonedSteps,omitempty"`
	// Left is what a forced deletion left, if there was no TeardownRecord CRD to say so.
	Left []LeftBehind `json:"left,omitempty"`
	// Receipt is what the teardown has done, from when it begins.
	Receipt *Receipt `json:"receipt,omitempty"`
}

// InventoryState is what has become of the things in an Inventory.
//
// +kubebuilder:validation:Enum=Active;Deleting;Deleted;Detached;Orphaned
type InventoryState string

// The states.
const (
	// InventoryActive means that the object exists and looks after the things.
	InventoryActive InventoryState = "Active"
	// InventoryDeleting means that the teardown has begun.
	InventoryDeleting InventoryState = "Deleting"
	// InventoryDeleted is the receipt of a finished teardown. It is pruned after a set time.
	InventoryDeleted InventoryState = "Deleted"
	// InventoryDetached means that the things were left standing on purpose: by a detach, a move or an adoption.
	InventoryDetached InventoryState = "Detached"
	// InventoryOrphaned means that the object vanished without a teardown.
	InventoryOrphaned InventoryState = "Orphaned"
)

// OwnerMark says whose a thing is. A chain writes it on the thing itself, for example as tags.
type OwnerMark struct {
	// ManagementCluster is the UID of the owner's kube-system namespace. It is empty in a mark that does not say.
	ManagementCluster string `json:"managementCluster,omitempty"`
	// Object is the owner's "namespace/name", or its name if it has no namespace.
	Object string `json:"object,omitempty"`
}

// InventoryList is a list of inventories.
//
// +kubebuilder:object:root=true
type InventoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Inventory `json:"items"`
}
