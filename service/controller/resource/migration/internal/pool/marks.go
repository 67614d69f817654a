package pool

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

const (
	annotationPrefix = "holdfast.dev/"
	// stageAnnotation is on the old objects, and marks their pause as ours.
	stageAnnotation = annotationPrefix + key.MigrationChain + ".stage"
	// infrastructureAnnotation names the AzureMachinePool with which the old MachinePool began.
	infrastructureAnnotation = annotationPrefix + key.MigrationChain + ".infrastructure"
	// originalAnnotation holds the UID of the old MachinePool with which the migration began, so a restored one can tell that it is not that.
	originalAnnotation = annotationPrefix + key.MigrationChain + ".original"
	// ResumeAnnotation is where a person puts a restored MachinePool's own UID, to have its migration go on.
	ResumeAnnotation = annotationPrefix + key.MigrationChain + ".resume"
	// sourceAnnotation is on a draft, and holds the UID of its original.
	sourceAnnotation = annotationPrefix + key.MigrationChain + ".source"
	// sealAnnotation holds a digest of a draft and its original. It is written last, after the status.
	sealAnnotation = annotationPrefix + key.MigrationChain + ".seal"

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

// StageOf is empty for an old object that the chain has not paused.
func StageOf(obj metav1.Object) Stage { return Stage(obj.GetAnnotations()[stageAnnotation]) }

// Stage is the old MachinePool's. If a replace has wiped that, the pool's other objects still show it.
func (p *Pool) Stage() Stage {
	stage := StageOf(p.Machine.Old)
	if stage == "" && p.Azure.Old != nil {
		stage = StageOf(p.Azure.Old)
	}
	if stage == "" && slices.ContainsFunc(p.Pairs(), HasDraft) {
		return StagePaused
	}
	return stage
}

// IsRestored reports an old MachinePool that came with the marks of another one's migration, which nobody has resumed.
func IsRestored(old metav1.Object) bool {
	original := old.GetAnnotations()[originalAnnotation]
	return StageOf(old) != "" && original != "" && original != string(old.GetUID()) && !isResumed(old)
}

func isResumed(old metav1.Object) bool {
	return old.GetAnnotations()[ResumeAnnotation] == string(old.GetUID())
}

// SetStage pauses an old object, and marks the pause as ours.
func SetStage(obj metav1.Object, stage Stage) { pause(obj, stageAnnotation, string(stage)) }

// Begin pauses the old MachinePool and gives it our finalizer.
func (p *Pool) Begin() {
	old := p.Machine.Old
	if StageOf(old) == "" && p.Committed() {
		SetStage(old, StageCommitted)
	} else if StageOf(old) == "" {
		SetStage(old, StagePaused)
	}
	pause(old, originalAnnotation, string(old.GetUID()))
	pause(old, infrastructureAnnotation, p.AzureName)
	if !IsTerminating(old) && !slices.Contains(old.GetFinalizers(), key.MigrationFinalizer) {
		old.SetFinalizers(append(old.GetFinalizers(), key.MigrationFinalizer))
	}
}

// Unmark takes our pause and its marks off an object. Anyone else's pause stays.
func Unmark(obj metav1.Object) {
	annotations := obj.GetAnnotations()
	if !isMarked(obj) {
		return
	}
	for _, key := range append([]string{stageAnnotation, infrastructureAnnotation, originalAnnotation, ResumeAnnotation, sourceAnnotation, sealAnnotation}, chain.PauseAnnotations()...) {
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
