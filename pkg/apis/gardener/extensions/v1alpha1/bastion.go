package v1alpha1

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Bastion asks for a temporary jump host in a shoot's network.
//
// +kubebuilder:object:root=true
type Bastion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BastionSpec   `json:"spec"`
	Status BastionStatus `json:"status,omitempty"`
}

// BastionSpec says who may connect, and how.
type BastionSpec struct {
	Type  string `json:"type"`
	Class string `json:"class,omitempty"`
	// UserData is a script, left in base64.
	UserData string          `json:"userData"`
	Ingress  []IngressPolicy `json:"ingress"`
}

// IngressPolicy is one range that may connect.
type IngressPolicy struct {
	IPBlock networkingv1.IPBlock `json:"ipBlock"`
}

// BastionStatus is what gardenlet reads.
type BastionStatus struct {
	ObservedGeneration int64          `json:"observedGeneration,omitempty"`
	Ingress            *Ingress       `json:"ingress,omitempty"`
	LastOperation      *LastOperation `json:"lastOperation,omitempty"`
	LastError          *LastError     `json:"lastError,omitempty"`
}

// Ingress is where to connect.
type Ingress struct {
	IP string `json:"ip,omitempty"`
}

// LastOperation is the current or latest run.
type LastOperation struct {
	Type           string      `json:"type"`
	State          string      `json:"state"`
	Progress       int32       `json:"progress"`
	Description    string      `json:"description"`
	LastUpdateTime metav1.Time `json:"lastUpdateTime"`
}

// LastError is the latest failure. It stands until a run succeeds.
type LastError struct {
	Description    string       `json:"description"`
	Codes          []string     `json:"codes,omitempty"`
	LastUpdateTime *metav1.Time `json:"lastUpdateTime,omitempty"`
}

// BastionList is a list of Bastions.
//
// +kubebuilder:object:root=true
type BastionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Bastion `json:"items"`
}
