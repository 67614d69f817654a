package v1alpha1

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	// GuardChain is the chain that puts DeletionGuards in force. An approval of a deletion is a request to it.
	GuardChain = "guard"
	// GuardFinalizerPrefix and a guard's name make the finalizer by which it holds a target.
	GuardFinalizerPrefix = "guard.holdfast.dev/"
	// ConditionDegraded is true while a guard is in force, but blocks objects that only a person can free.
	ConditionDegraded = "Degraded"
)

// DeletionGuard refuses a mistaken delete of the objects that it selects, by whichever path the delete comes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=holdfast,shortName=guard;guards
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="a guard's name is part of a finalizer, so it may have at most 63 characters"
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.targets.kind`
// +kubebuilder:printcolumn:name=Targets,type=integer,JSONPath=`.status.targets`
// +kubebuilder:printcolumn:name=Waiting,type=integer,JSONPath=`.status.waitingCount`
// +kubebuilder:printcolumn:name=Enforcement,type=string,JSONPath=`.spec.enforcement`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Degraded,type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type DeletionGuard struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DeletionGuardSpec   `json:"spec"`
	Status DeletionGuardStatus `json:"status,omitzero"`
}

// Finalizer is the one by which the guard holds a target that is in use.
func (g *DeletionGuard) Finalizer() string { return GuardFinalizerPrefix + g.Name }

// GuardApprovalSubject is what an approval on a DeletionGuard itself is for. It allows one change, or the deletion.
func GuardApprovalSubject(guard metav1.Object) string {
	return fmt.Sprint("generation ", guard.GetGeneration())
}

// DeletionGuardSpec is what a guard protects, and by which rules.
//
// +kubebuilder:validation:XValidation:rule="has(self.approval) || has(self.usedBy) && size(self.usedBy) > 0 || has(self.lockedFinalizers) && size(self.lockedFinalizers) > 0",message="a guard needs a rule: approval, usedBy or lockedFinalizers; for a plain approval, write approval: {}"
type DeletionGuardSpec struct {
	Targets GuardTargets `json:"targets"`
	// Approval refuses a delete until holdfast approve has been run for that object.
	Approval *GuardApproval `json:"approval,omitempty"`
	// UsedBy are the kinds whose objects need a target, and so have to go first.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	UsedBy []GuardUser `json:"usedBy,omitempty"`
	// WhileUsed is Refuse to refuse the delete of a target that is in use. Hold accepts it, and keeps
	// the target with a finalizer, which suits only objects that no controller tears down.
	// +kubebuilder:default=Refuse
	WhileUsed WhileUsed `json:"whileUsed,omitempty"`
	// LockedFinalizers may be removed only by the listed users, or with holdfast abandon.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	LockedFinalizers []LockedFinalizer `json:"lockedFinalizers,omitempty"`
	// Enforcement is Warn to let every request through, with a warning, an event and a metric.
	// +kubebuilder:default=Enforce
	Enforcement Enforcement `json:"enforcement,omitempty"`
}

// WhileUsed is what happens to the delete of a target that is in use.
// +kubebuilder:validation:Enum=Refuse;Hold
type WhileUsed string

// Enforcement is whether a guard refuses or only warns.
// +kubebuilder:validation:Enum=Enforce;Warn
type Enforcement string

// The values of WhileUsed and Enforcement.
const (
	WhileUsedRefuse WhileUsed = "Refuse"
	WhileUsedHold   WhileUsed = "Hold"

	EnforcementEnforce Enforcement = "Enforce"
	EnforcementWarn    Enforcement = "Warn"
)

// GuardKind names a kind of object.
type GuardKind struct {
	// APIGroup is empty for the core group.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9.-]*$') && !(self in ['v1', 'core'])",message="write the group without a version, such as apps; leave it out for the core group"
	// +kubebuilder:default=""
	APIGroup string `json:"apiGroup,omitempty"`
	// Kind is spelled as in a manifest, such as Secret.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Z][A-Za-z0-9]*$')",message="write the kind as in a manifest, such as Secret"
	Kind string `json:"kind"`
	// Version is the one that expressions see. By default it is the API server's preferred version.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]*$`
	Version string `json:"version,omitempty"`
}

// GroupKind is the kind without its version.
func (k GuardKind) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.APIGroup, Kind: k.Kind}
}

// GuardTargets selects the objects that a guard protects.
//
// +kubebuilder:validation:XValidation:rule="self.kind == oldSelf.kind && self.apiGroup == oldSelf.apiGroup",message="the targets' kind cannot change; create another guard"
type GuardTargets struct {
	GuardKind `json:",inline"`
	// Selector matches the objects' labels.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// NamespaceSelector matches the labels of the objects' namespaces, or a Namespace's own. Other cluster-scoped kinds ignore it.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// Condition is a CEL expression on "object". An object is a target unless it gives false.
	// +kubebuilder:validation:MaxLength=4096
	Condition string `json:"condition,omitempty"`
}

// GuardApproval says which approvals count.
type GuardApproval struct {
	// SecondPerson requires that the delete comes from another user than the approval.
	SecondPerson bool `json:"secondPerson,omitempty"`
	// Delay is how long after it is given an approval begins to count.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}[hms]){1,3}$')",message="write a duration in h, m or s, such as 30m or 48h"
	Delay *metav1.Duration `json:"delay,omitempty"`
	// ValidFor is how long it counts after the delay. The default is 24h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}[hms]){1,3}$') && self.matches('[1-9]')",message="write a duration above zero in h, m or s, such as 30m or 48h"
	ValidFor *metav1.Duration `json:"validFor,omitempty"`
}

// DelayOrZero also takes nil, for a plain approval.
func (a *GuardApproval) DelayOrZero() time.Duration {
	if a == nil || a.Delay == nil {
		return 0
	}
	return a.Delay.Duration
}

// Validity is ValidFor or its default. It also takes nil, for a plain approval.
func (a *GuardApproval) Validity() time.Duration {
	if a == nil || a.ValidFor == nil {
		return 24 * time.Hour
	}
	return a.ValidFor.Duration
}

// GuardUser is a kind whose objects use targets.
type GuardUser struct {
	GuardKind `json:",inline"`
	// Names is a CEL expression on "object" that lists the targets which it uses, each as name or namespace/name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Names string `json:"names"`
}

// LockedFinalizer is a finalizer that not everyone may remove.
type LockedFinalizer struct {
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9.-]+/)?[A-Za-z0-9_.-]+$`
	// +kubebuilder:validation:XValidation:rule="!(self in ['orphan', 'foregroundDeletion'])",message="the garbage collector's finalizers cannot be locked"
	Name string `json:"name"`
	// Allow are the user names that may remove it, such as its controller's system:serviceaccount:NAMESPACE:NAME.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	// +listType=atomic
	Allow []string `json:"allow,omitempty"`
}

// DeletionGuardStatus says whether a guard is in force, and what it is holding up.
type DeletionGuardStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Targets counts the objects that the guard protects.
	// +optional
	// +kubebuilder:default=0
	Targets int `json:"targets,omitempty"`
	// EnforcedBy is the webhook configuration that last had the guard in force. Its deployment
	// goes on enforcing the guard until another has taken it over.
	EnforcedBy string `json:"enforcedBy,omitempty"`
	// Waiting are the first 50 of WaitingCount targets whose deletion is under way and held up, or that are in a cycle.
	// +listType=atomic
	Waiting []GuardWait `json:"waiting,omitempty"`
	// +kubebuilder:default=0
	WaitingCount int `json:"waitingCount,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GuardWait is one target that cannot go.
type GuardWait struct {
	Target hold.Ref        `json:"target"`
	UID    types.UID       `json:"uid"`
	Reason GuardWaitReason `json:"reason"`
	// Users are the first of UserCount.
	// +listType=atomic
	Users     []hold.Ref `json:"users,omitempty"`
	UserCount int        `json:"userCount,omitempty"`
}

// GuardWaitReason is why a target cannot go.
type GuardWaitReason string

// The reasons. More may be added.
const (
	// WaitUsed ends when the users have gone.
	WaitUsed GuardWaitReason = "Used"
	// WaitCycle is a target whose users wait for it in turn.
	WaitCycle GuardWaitReason = "Cycle"
	// WaitApprovalNeeded is a target without an approval that counts now.
	WaitApprovalNeeded GuardWaitReason = "ApprovalNeeded"
)

// DeletionGuardList is a list of guards.
//
// +kubebuilder:object:root=true
type DeletionGuardList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DeletionGuard `json:"items"`
}
