package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	// CleanupChainSuffix follows a chain's name in that of the chain that cleans up after it, such as
	// "tccp-orphans". That chain runs wherever the first does. Its Inventories are the cleanups' receipts.
	CleanupChainSuffix = "-orphans"
	// ConfirmedAnnotation holds the UID of an OrphanCleanup that a person has confirmed.
	ConfirmedAnnotation = "holdfast.dev/confirmed"
	// CleanedUpAnnotation is put on a cluster's receipts and TeardownRecords by a cleanup that has left nothing
	// of it, and holds their objectUID. An Orphaned or Detached Inventory is deleted instead, unless it is
	// also the only record of a teardown that had begun.
	CleanedUpAnnotation = "holdfast.dev/cleaned-up"
	// MaxCleanupThings is how many things one cleanup may delete.
	MaxCleanupThings = 500
)

// OrphanCleanup is a reviewed list of what one vanished cluster has left. Deleting it deletes those
// things, but only if a person has confirmed it. It is in the namespace of the Secret that it uses.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=holdfast
// +kubebuilder:printcolumn:name=Chain,type=string,JSONPath=`.spec.chain`
// +kubebuilder:printcolumn:name=By,type=string,JSONPath=`.spec.requester`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.spec.reason`
type OrphanCleanup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a reviewed list cannot change"
	Spec OrphanCleanupSpec `json:"spec"`
}

// OrphanCleanupSpec is what may be deleted, with which credentials, and on whose word.
type OrphanCleanupSpec struct {
	// +kubebuilder:validation:Enum=tccp;bastion
	Chain string `json:"chain"`
	// Identifiers are the cluster's, as its OrphanScan gives them.
	// +kubebuilder:validation:MaxProperties=50
	Identifiers map[string]string `json:"identifiers"`
	// Object is the one that vanished, if the scan names it. A bastion's parts are found by its name.
	Object *hold.Ref `json:"object,omitempty"`
	// Things are the only ones that may be deleted, each with the kind and name that the scan gives it.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=500
	Things []hold.Ref `json:"things"`

	// DeleteVolumes is the consent that a volume needs, even if it is listed.
	DeleteVolumes bool `json:"deleteVolumes,omitempty"`
	// DeleteBuckets is the same for a bucket, which goes with all that is in it.
	DeleteBuckets bool `json:"deleteBuckets,omitempty"`
	// DeleteKey is the same for a key, without which snapshots and backups may be unreadable.
	DeleteKey bool `json:"deleteKey,omitempty"`

	// Secret has the credentials.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Secret string `json:"secret"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason"`
	// Requester is who the request said it came from. The API server's audit log is the proof.
	// +kubebuilder:validation:MaxLength=1024
	Requester string `json:"requester,omitempty"`
}

// LacksConsent reports that things of a kind hold or unlock data, and that the spec does not give up that data.
func (s OrphanCleanupSpec) LacksConsent(kind string) bool {
	given, needed := map[string]bool{"Volume": s.DeleteVolumes, "S3Bucket": s.DeleteBuckets, "KMSKey": s.DeleteKey}[kind]
	return needed && !given
}

// IsConfirmed is false of a copy or a restore, which has another UID.
func (c *OrphanCleanup) IsConfirmed() bool {
	return c.UID != "" && c.Annotations[ConfirmedAnnotation] == string(c.UID)
}

// IsCleanedUp reports that nothing is left of what the Inventory names. It is then neither an orphan nor evidence of ownership.
func (i *Inventory) IsCleanedUp() bool {
	return i.Spec.ObjectUID != "" && i.Annotations[CleanedUpAnnotation] == string(i.Spec.ObjectUID)
}

// IsCleanedUp reports that nothing is left of what the record names. It is then neither an orphan nor evidence of ownership.
func (r *TeardownRecord) IsCleanedUp() bool {
	return r.Spec.ObjectUID != "" && r.Annotations[CleanedUpAnnotation] == string(r.Spec.ObjectUID)
}

// OrphanCleanupList is a list of cleanups.
//
// +kubebuilder:object:root=true
type OrphanCleanupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []OrphanCleanup `json:"items"`
}
