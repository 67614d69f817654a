package pool

import (
	"context"
	"maps"
	"slices"

	"github.com/giantswarm/microerror"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// StageOf is empty for an old object that the chain has not paused.
func StageOf(obj metav1.Object) Stage { return Stage(obj.GetAnnotations()[stageAnnotation]) }

// SetStage pauses an old object, and marks the pause as ours.
func SetStage(obj metav1.Object, stage Stage) { pause(obj, stageAnnotation, string(stage)) }

// Begin pauses the old MachinePool and gives it our finalizer.
func (p *Pool) Begin() {
	old := p.Machine.Old
	if StageOf(old) == "" {
		SetStage(old, StagePaused)
	}
	pause(old, infrastructureAnnotation, p.AzureName)
	if !IsTerminating(old) && !slices.Contains(old.GetFinalizers(), Finalizer) {
		old.SetFinalizers(append(old.GetFinalizers(), Finalizer))
	}
}

// Unmark takes our pause and its marks off an object. Anyone else's pause stays.
func Unmark(obj metav1.Object) {
	annotations := obj.GetAnnotations()
	if !isMarked(obj) {
		return
	}
	for _, key := range append([]string{stageAnnotation, infrastructureAnnotation, sourceAnnotation, sealAnnotation}, chain.PauseAnnotations()...) {
		delete(annotations, key)
	}
	obj.SetAnnotations(annotations)
}

func isMarked(obj metav1.Object) bool {
	return StageOf(obj) != "" || obj.GetAnnotations()[sourceAnnotation] != ""
}

func pause(obj metav1.Object, markKey, markValue string) {
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	annotations[markKey] = markValue
	for _, key := range chain.PauseAnnotations() {
		annotations[key] = "true"
	}
	obj.SetAnnotations(annotations)
}

// isPausedByUser also notices a pause on top of ours, if its value is not "true".
func isPausedByUser(obj metav1.Object) bool {
	rest := &metav1.ObjectMeta{Annotations: maps.Clone(obj.GetAnnotations())}
	if isMarked(obj) {
		maps.DeleteFunc(rest.Annotations, func(_, value string) bool { return value == "true" })
	}
	return chain.IsPaused(rest)
}

// Patch stores what change does to an object other than the old MachinePool,
// if it does anything, locked to the version that was read.
func Patch(ctx context.Context, c client.Client, obj client.Object, change func()) error {
	before := obj.DeepCopyObject().(client.Object)
	change()
	if diff, err := client.MergeFrom(before).Data(obj); err != nil || string(diff) == "{}" {
		return microerror.Mask(err)
	}
	return microerror.Mask(c.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

// Delete deletes exactly the version that was read. An object that has already gone is no failure.
func Delete(ctx context.Context, c client.Client, obj *unstructured.Unstructured, policy metav1.DeletionPropagation) error {
	exactly := client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())}
	return microerror.Mask(client.IgnoreNotFound(c.Delete(ctx, obj.DeepCopy(), exactly, client.PropagationPolicy(policy))))
}
