// Package pool knows a machine pool in its old and its new API groups: how one
// becomes the other, and how far a migration has come.
package pool

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// ChainName is the migration chain's name.
const ChainName = "migration"

// The kinds that are migrated.
var (
	OldMachinePool = schema.GroupVersionKind{Group: "exp.cluster.x-k8s.io", Version: "v1alpha3", Kind: "MachinePool"}
	NewMachinePool = schema.GroupVersionKind{Group: "cluster.x-k8s.io", Version: "v1beta1", Kind: "MachinePool"}
	OldAzurePool   = schema.GroupVersionKind{Group: "exp.infrastructure.cluster.x-k8s.io", Version: "v1alpha3", Kind: "AzureMachinePool"}
	NewAzurePool   = schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta1", Kind: "AzureMachinePool"}
)

const (
	annotationPrefix = "holdfast.dev/"
	// stageAnnotation is on the old objects, and marks their pause as ours.
	stageAnnotation = annotationPrefix + ChainName + ".stage"
	// infrastructureAnnotation names the AzureMachinePool with which the old MachinePool began.
	infrastructureAnnotation = annotationPrefix + ChainName + ".infrastructure"
	// sourceAnnotation is on a draft, and holds the UID of its original.
	sourceAnnotation = annotationPrefix + ChainName + ".source"
	// sealAnnotation is on a draft once all of it, status too, has been written.
	sealAnnotation = annotationPrefix + ChainName + ".seal"

	operatorLabel = "azure-operator.giantswarm.io/version"
)

// Stage is how far an old object has come.
type Stage string

// The stages, in order. Only the first can be undone.
const (
	StagePaused    Stage = "paused"
	StageCommitted Stage = "committed"
	StageRetired   Stage = "retired"
)

// Finalizer goes on the old MachinePool together with the pause.
var Finalizer = chain.DefaultFinalizer(ChainName)

// OriginalFinalizer is that of azure-operator's own migration, which this chain replaces.
const OriginalFinalizer = "operatorkit.giantswarm.io/azure-operator-machine-pool-exp-controller"

// knownFinalizers maps each to its name in the new group, or to "" if it stays behind.
var knownFinalizers = map[string]string{
	Finalizer:                        "",
	OriginalFinalizer:                "",
	metav1.FinalizerOrphanDependents: "",
	metav1.FinalizerDeleteDependents: "",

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
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(f string) bool { return f == Finalizer || f == OriginalFinalizer })
}

// Empty returns an object of a kind.
func Empty(gvk schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	return obj
}

// Ref refers to an object and says what about it matters.
func Ref(obj *unstructured.Unstructured, detail string) hold.Ref {
	ref := hold.Object(obj.GroupVersionKind(), obj)
	ref.Detail = detail
	return ref
}

// IsTerminating is false for an object that does not exist.
func IsTerminating(obj *unstructured.Unstructured) bool {
	return obj != nil && obj.GetDeletionTimestamp() != nil
}

func text(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}

// mapAt returns the map itself, not a copy. It is nil if there is none.
func mapAt(content map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	found, _ := value.(map[string]any)
	return found
}

func mapsAt(content map[string]any, path ...string) (found []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	list, _ := value.([]any)
	for _, item := range list {
		if entry, ok := item.(map[string]any); ok {
			found = append(found, entry)
		}
	}
	return found
}
