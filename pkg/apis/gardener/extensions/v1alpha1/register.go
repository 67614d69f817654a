// Package v1alpha1 holds the fields that holdfast uses of Gardener's extension
// kinds. Only ever patch these types: an update would drop the other fields.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of these types.
var GroupVersion = schema.GroupVersion{Group: "extensions.gardener.cloud", Version: "v1alpha1"}

// AddToScheme registers these types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Bastion{}, &BastionList{},
		&Cluster{}, &ClusterList{},
		&Infrastructure{}, &InfrastructureList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
