package pool

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/key"
)

// bootstrapData can hold keys. The new schema has no place for it, so it is not even sent.
var bootstrapData = []string{"spec", "template", "spec", "bootstrap", "data"}

// Convert returns what an old object should be in the new group. It leaves it
// to the API server to prune what the new schema does not know.
func (p *Pool) Convert(pair *Pair) *unstructured.Unstructured {
	old := pair.Old.DeepCopy()
	converted := key.EmptyPool(pair.NewKind)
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

// Relink makes an object of a new kind refer to the other copy, as far as that exists.
func (p *Pool) Relink(obj *unstructured.Unstructured) {
	owners := obj.GetOwnerReferences()
	for i, owner := range owners {
		switch {
		case isOneOf(owner.APIVersion, owner.Kind, key.NewMachinePool.GroupVersion().WithKind("Cluster")):
			owners[i].APIVersion = key.NewMachinePool.GroupVersion().String()
		case IsMachinePool(owner) && p.Machine.Copy != nil:
			owners[i].APIVersion, owners[i].UID = p.Machine.Copy.GetAPIVersion(), p.Machine.Copy.GetUID()
		}
	}
	if len(owners) > 0 {
		obj.SetOwnerReferences(owners)
	}

	if ref := infrastructureRef(obj); ref != nil {
		ref["apiVersion"] = key.NewAzurePool.GroupVersion().String()
		delete(ref, "resourceVersion")
		if p.Azure.Copy == nil {
			delete(ref, "uid")
		} else if ref["uid"] != nil {
			ref["uid"] = string(p.Azure.Copy.GetUID())
		}
	}
	if obj.GetKind() == key.NewAzurePool.Kind && p.Machine.Copy != nil {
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
