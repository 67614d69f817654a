package key

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// MigrationChain is the migration chain's name.
	MigrationChain = "migration"
	// MigrationFinalizer goes on the old MachinePool together with the pause.
	MigrationFinalizer = "operatorkit.giantswarm.io/holdfast-" + MigrationChain
	// AzureOperatorMigrationFinalizer is that of azure-operator's own migration, which the chain takes over.
	AzureOperatorMigrationFinalizer = "operatorkit.giantswarm.io/azure-operator-machine-pool-exp-controller"
)

// The kinds that are migrated.
var (
	OldMachinePool = schema.GroupVersionKind{Group: "exp.cluster.x-k8s.io", Version: "v1alpha3", Kind: "MachinePool"}
	NewMachinePool = schema.GroupVersionKind{Group: "cluster.x-k8s.io", Version: "v1beta1", Kind: "MachinePool"}
	OldAzurePool   = schema.GroupVersionKind{Group: "exp.infrastructure.cluster.x-k8s.io", Version: "v1alpha3", Kind: "AzureMachinePool"}
	NewAzurePool   = schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta1", Kind: "AzureMachinePool"}
)

// EmptyPool returns an empty object of one of those kinds. They have no Go
// types, because a copy must keep even the fields that holdfast does not know.
func EmptyPool(kind schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj
}
