package pool

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// knownFinalizers maps each to its name in the new group, or to "" if it stays behind.
var knownFinalizers = map[string]string{
	key.MigrationFinalizer:              "",
	key.AzureOperatorMigrationFinalizer: "",
	metav1.FinalizerOrphanDependents:    "",
	metav1.FinalizerDeleteDependents:    "",

	"machinepool.exp.cluster.x-k8s.io":                                       "machinepool.cluster.x-k8s.io",
	"azuremachinepool.infrastructure.cluster.x-k8s.io":                       "azuremachinepool.infrastructure.cluster.x-k8s.io",
	"operatorkit.giantswarm.io/azure-operator-machine-pool-controller":       "operatorkit.giantswarm.io/azure-operator-machine-pool-controller",
	"operatorkit.giantswarm.io/azure-operator-azure-machine-pool-controller": "operatorkit.giantswarm.io/azure-operator-azure-machine-pool-controller",
}

// UnknownFinalizers are those whose controllers may not watch the new group.
func UnknownFinalizers(obj metav1.Object) []string {
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(f string) bool {
		_, known := knownFinalizers[f]
		return known
	})
}

// OthersFinalizers are those that the runner will not remove.
func OthersFinalizers(obj metav1.Object) []string {
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(f string) bool { return f == key.MigrationFinalizer || f == key.AzureOperatorMigrationFinalizer })
}

func (p *Pool) finalizersOf(pair *Pair) (finalizers []string) {
	// From here on, a finalizer that the old object lacks is one that we cleared.
	if pair.Copy != nil && p.Committed() {
		finalizers = append(finalizers, pair.Copy.GetFinalizers()...)
	}
	for _, name := range pair.Old.GetFinalizers() {
		if renamed, known := knownFinalizers[name]; known {
			name = renamed
		}
		if name != "" && !slices.Contains(finalizers, name) {
			finalizers = append(finalizers, name)
		}
	}
	return finalizers
}
