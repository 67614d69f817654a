package v1alpha3

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AWSCluster is a workload cluster on AWS.
//
// +kubebuilder:object:root=true
type AWSCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AWSClusterSpec   `json:"spec"`
	Status AWSClusterStatus `json:"status,omitzero"`
}

// AWSClusterSpec says where a cluster lives.
type AWSClusterSpec struct {
	Cluster  Cluster  `json:"cluster"`
	Provider Provider `json:"provider"`
}

// Cluster is what does not depend on the cloud.
type Cluster struct {
	DNS DNS `json:"dns"`
}

// DNS names the domain below which a cluster gets its own.
type DNS struct {
	Domain string `json:"domain"`
}

// Provider names a region, and through a Secret an account.
type Provider struct {
	CredentialSecret CredentialSecret `json:"credentialSecret,omitzero"`
	Region           string           `json:"region"`
	Pods             Pods             `json:"pods,omitzero"`
	Nodes            Nodes            `json:"nodes,omitzero"`
}

// Pods has the range of the AWS CNI's subnets.
type Pods struct {
	CIDRBlock string `json:"cidrBlock,omitempty"`
}

// Nodes names the NetworkPool, in the cluster's namespace, that its VPC range is drawn from.
type Nodes struct {
	NetworkPool string `json:"networkPool,omitempty"`
}

// CredentialSecret names the Secret that holds the role to assume.
type CredentialSecret struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// AWSClusterStatus is what was allocated and built.
type AWSClusterStatus struct {
	Provider ProviderStatus `json:"provider,omitzero"`
}

// ProviderStatus is the AWS part of the status.
type ProviderStatus struct {
	Network Network `json:"network,omitzero"`
}

// Network describes the VPC.
type Network struct {
	CIDR  string `json:"cidr,omitempty"`
	VPCID string `json:"vpcID,omitempty"`
}

// AWSControlPlane is a cluster's control-plane nodes.
//
// +kubebuilder:object:root=true
type AWSControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Placement `json:"spec"`
}

// AWSMachineDeployment is a node pool.
//
// +kubebuilder:object:root=true
type AWSMachineDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AWSMachineDeploymentSpec `json:"spec"`
}

// AWSMachineDeploymentSpec describes a node pool.
type AWSMachineDeploymentSpec struct {
	Provider Placement `json:"provider"`
}

// Placement says where nodes run.
type Placement struct {
	AvailabilityZones []string `json:"availabilityZones,omitempty"`
}

// AWSClusterList is a list of AWSClusters.
//
// +kubebuilder:object:root=true
type AWSClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AWSCluster `json:"items"`
}

// AWSControlPlaneList is a list of AWSControlPlanes.
//
// +kubebuilder:object:root=true
type AWSControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AWSControlPlane `json:"items"`
}

// AWSMachineDeploymentList is a list of AWSMachineDeployments.
//
// +kubebuilder:object:root=true
type AWSMachineDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AWSMachineDeployment `json:"items"`
}
