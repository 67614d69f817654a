// Package v1alpha1 holds holdfast's own API types.
//
// +kubebuilder:object:generate=true
// +groupName=holdfast.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of these types.
var GroupVersion = schema.GroupVersion{Group: "holdfast.dev", Version: "v1alpha1"}

// AddToScheme registers these types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&DeletionGuard{}, &DeletionGuardList{},
		&GardenletInstallation{}, &GardenletInstallationList{},
		&Inventory{}, &InventoryList{},
		&OrphanCleanup{}, &OrphanCleanupList{},
		&OrphanScan{}, &OrphanScanList{},
		&TeardownPlan{}, &TeardownPlanList{},
		&TeardownRecord{}, &TeardownRecordList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
