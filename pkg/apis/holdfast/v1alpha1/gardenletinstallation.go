package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The conditions of a GardenletInstallation.
const (
	// ConditionReady is true once the rollout has finished and the Seed is healthy.
	ConditionReady = "Ready"
	// ConditionStalled is true while waiting alone will not help.
	ConditionStalled = "Stalled"
)

// GardenletInstallation runs a gardenlet in a seed cluster. Deleting it removes
// the Seed and then the gardenlet, once nothing uses the Seed.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=holdfast
// +kubebuilder:printcolumn:name=Seed,type=string,JSONPath=`.spec.seedName`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type GardenletInstallation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   GardenletInstallationSpec   `json:"spec"`
	Status GardenletInstallationStatus `json:"status,omitempty"`
}

// GardenletInstallationSpec says where the gardenlet runs, and how.
type GardenletInstallationSpec struct {
	// SeedName is the name under which the gardenlet registers its Seed.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="seedName cannot change; create another installation"
	SeedName string `json:"seedName"`
	// GardenKubeconfig names a Secret whose key "kubeconfig" reaches the garden.
	GardenKubeconfig SecretReference `json:"gardenKubeconfig"`
	// SeedKubeconfig names a Secret whose key "kubeconfig" reaches the seed cluster.
	SeedKubeconfig SecretReference `json:"seedKubeconfig"`

	Chart ChartSource `json:"chart"`
	// Values are the chart's values, without the gardenlet's configuration.
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values,omitempty"`
	// Config is the GardenletConfiguration. It needs a seedConfig.
	// +kubebuilder:pruning:PreserveUnknownFields
	Config runtime.RawExtension `json:"config"`
	// BackupCredentials names a Secret whose data is copied to the garden, to
	// the Secret that the backup section of the seedConfig refers to.
	BackupCredentials *SecretReference `json:"backupCredentials,omitempty"`
}

// SecretReference names a Secret in the management cluster.
type SecretReference struct {
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// ChartSource says where the chart comes from.
//
// +kubebuilder:validation:XValidation:rule="has(self.path) != has(self.oci)",message="set exactly one of path and oci"
type ChartSource struct {
	// Path is a chart folder or archive below the operator's chart folder.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')",message="path must be relative and stay below the chart folder"
	Path string `json:"path,omitempty"`
	// OCI is a reference with a tag or a digest, such as oci://registry.example/charts/gardenlet:v1.120.0.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^oci://[^/@ ]+/[a-z0-9._/-]+(:[A-Za-z0-9._+-]+|(:[A-Za-z0-9._+-]+)?@sha256:[a-f0-9]{64})$')",message="oci must be oci://HOST/REPOSITORY with a tag or a digest"
	OCI string `json:"oci,omitempty"`
}

// GardenletInstallationStatus is how the last pass ended.
type GardenletInstallationStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready and Stalled.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GardenletInstallationList is a list of installations.
//
// +kubebuilder:object:root=true
type GardenletInstallationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GardenletInstallation `json:"items"`
}
