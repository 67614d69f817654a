package pool

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// bootstrapData can hold keys. The new schema has no place for it, so it is not even sent.
var bootstrapData = []string{"spec", "template", "spec", "bootstrap", "data"}

// Convert returns what an old object should be in the new group. It leaves it
// to the API server to prune what the new schema does not know.
func (p *Pool) Convert(pair *Pair) *unstructured.Unstructured {
	old := pair.Old.DeepCopy()
	converted := Empty(pair.NewKind)
	for _, part := range []string{"spec", "status"} {
		if content := mapAt(old.Object, part); content != nil {
			converted.Object[part] = content
		}
	}
	converted.SetNamespace(old.GetNamespace())
	converted.SetName(old.GetName())
	converted.SetLabels(old.GetLabels())
	converted.SetAnnotations(portableAnnotations(old))
	converted.SetOwnerReferences(old.GetOwnerReferences())
	converted.SetFinalizers(p.finalizersOf(pair))
	if len(old.GetOwnerReferences()) == 0 && pair.Copy != nil && IsTerminating(p.Machine.Old) {
		// The garbage collector takes them off the old object when its owner is deleted with orphans.
		converted.SetOwnerReferences(pair.Copy.GetOwnerReferences())
	}

	for _, condition := range mapsAt(converted.Object, "status", "conditions") {
		if condition["lastTransitionTime"] == nil { // optional before, and required now
			condition["lastTransitionTime"] = old.GetCreationTimestamp().UTC().Format(time.RFC3339)
		}
	}
	if pair == &p.Machine {
		unstructured.RemoveNestedField(converted.Object, bootstrapData...)
	} else if spec := mapAt(converted.Object, "spec"); spec != nil {
		convertAzureSpec(spec)
	}
	p.Relink(converted)
	return converted
}

func convertAzureSpec(spec map[string]any) {
	// An absent strategy would get defaults that replace nodes in another way than before.
	spec["strategy"] = map[string]any{}

	// These stood for "not set", and the new schema or its webhook refuses them.
	osDisk := mapAt(spec, "template", "osDisk")
	deleteIf(osDisk, "diskSizeGB", int64(0))
	for _, disk := range append(mapsAt(spec, "template", "dataDisks"), osDisk) {
		deleteIf(disk, "cachingType", "")
	}
	deleteIf(mapAt(spec, "template", "spotVMOptions"), "maxPrice", "")
}

func deleteIf[T comparable](content map[string]any, key string, unset T) {
	if value, ok := content[key].(T); ok && value == unset {
		delete(content, key)
	}
}

func portableAnnotations(old metav1.Object) map[string]string {
	annotations := old.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, annotationPrefix) || key == corev1.LastAppliedConfigAnnotation || slices.Contains(chain.PauseAnnotations(), key)
	})
	if len(annotations) == 0 {
		return nil
	}
	return annotations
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

// Relink makes an object of a new kind refer to the other copy, as far as that exists.
func (p *Pool) Relink(obj *unstructured.Unstructured) {
	owners := obj.GetOwnerReferences()
	for i, owner := range owners {
		switch {
		case isOneOf(owner.APIVersion, owner.Kind, NewMachinePool.GroupVersion().WithKind("Cluster")):
			owners[i].APIVersion = NewMachinePool.GroupVersion().String()
		case IsMachinePool(owner) && p.Machine.Copy != nil:
			owners[i].APIVersion, owners[i].UID = p.Machine.Copy.GetAPIVersion(), p.Machine.Copy.GetUID()
		}
	}
	if len(owners) > 0 {
		obj.SetOwnerReferences(owners)
	}

	if ref := infrastructureRef(obj); ref != nil {
		ref["apiVersion"] = NewAzurePool.GroupVersion().String()
		delete(ref, "resourceVersion")
		if p.Azure.Copy == nil {
			delete(ref, "uid")
		} else if ref["uid"] != nil {
			ref["uid"] = string(p.Azure.Copy.GetUID())
		}
	}
	if obj.GetKind() == NewAzurePool.Kind && p.Machine.Copy != nil {
		// This hands the scale set to the operator version that serves the MachinePool.
		CopyLabels(obj, p.Machine.Copy, p.versionLabels()...)
	}
}

// CopyLabels copies those of the given labels that from has.
func CopyLabels(to, from metav1.Object, keys ...string) {
	for _, key := range keys {
		if value, present := from.GetLabels()[key]; present {
			labels := map[string]string{}
			maps.Copy(labels, to.GetLabels())
			labels[key] = value
			to.SetLabels(labels)
		}
	}
}

// Draft returns the conversion as it is first stored: paused, so that no
// controller acts on it, and marked with the UID of its original.
func (p *Pool) Draft(pair *Pair) *unstructured.Unstructured {
	draft := p.Convert(pair)
	pause(draft, sourceAnnotation, string(pair.Old.GetUID()))
	if pair.Copy == nil {
		return draft
	}
	draft.SetResourceVersion(pair.Copy.GetResourceVersion())
	// A webhook generates these when they are empty, and would refuse a second value.
	for _, path := range [][]string{{"spec", "roleAssignmentName"}, {"spec", "template", "sshPublicKey"}} {
		parent, field := mapAt(draft.Object, path[:len(path)-1]...), path[len(path)-1]
		if stored := text(pair.Copy, path...); stored != "" && parent != nil && text(draft, path...) == "" {
			parent[field] = stored
		}
	}
	return draft
}

// Mirrors reports that the copy is a draft which must follow its original.
func (p *Pair) Mirrors() bool { return p.Old != nil && p.IsDraft() }

// Seal marks a draft as whole. The seal breaks when either side changes.
func (p *Pool) Seal(pair *Pair) { pause(pair.Copy, sealAnnotation, p.digest(pair)) }

// IsCurrent reports that an existing copy needs no further write.
func (p *Pool) IsCurrent(pair *Pair) bool {
	if pair.Mirrors() {
		return pair.Copy.GetAnnotations()[sealAnnotation] == p.digest(pair)
	}
	relinked := pair.Copy.DeepCopy()
	p.Relink(relinked)
	return reflect.DeepEqual(relinked, pair.Copy)
}

func (p *Pool) digest(pair *Pair) string {
	sum := sha256.New()
	for _, obj := range []*unstructured.Unstructured{p.Convert(pair), pair.Copy} {
		// What was decoded from JSON always encodes.
		_ = json.NewEncoder(sum).Encode([]any{obj.Object["spec"], obj.Object["status"], obj.GetLabels(), portableAnnotations(obj), obj.GetFinalizers(), obj.GetOwnerReferences()})
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}
