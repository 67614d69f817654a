package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Cluster is named after a shoot's namespace, and holds copies of the garden's objects.
//
// +kubebuilder:object:root=true
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterSpec `json:"spec"`
}

// ClusterSpec holds a whole Shoot and a whole CloudProfile.
type ClusterSpec struct {
	Shoot        runtime.RawExtension `json:"shoot"`
	CloudProfile runtime.RawExtension `json:"cloudProfile"`
}

// Infrastructure is a shoot's network.
//
// +kubebuilder:object:root=true
type Infrastructure struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   InfrastructureSpec   `json:"spec"`
	Status InfrastructureStatus `json:"status,omitempty"`
}

// InfrastructureSpec says where the network is.
type InfrastructureSpec struct {
	Type   string `json:"type"`
	Region string `json:"region"`
}

// InfrastructureStatus holds the provider's own document.
type InfrastructureStatus struct {
	ProviderStatus runtime.RawExtension `json:"providerStatus,omitempty"`
}

// ClusterList is a list of Clusters.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Cluster `json:"items"`
}

// InfrastructureList is a list of Infrastructures.
//
// +kubebuilder:object:root=true
type InfrastructureList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Infrastructure `json:"items"`
}
