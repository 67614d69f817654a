// Package v1alpha3 declares the fields of Giant Swarm's AWS kinds that holdfast
// uses. Patch these objects: an update would drop every other field.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package v1alpha3

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of these types.
var GroupVersion = schema.GroupVersion{Group: "infrastructure.giantswarm.io", Version: "v1alpha3"}

// AddToScheme registers these types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&AWSCluster{}, &AWSClusterList{},
		&AWSControlPlane{}, &AWSControlPlaneList{},
		&AWSMachineDeployment{}, &AWSMachineDeploymentList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
