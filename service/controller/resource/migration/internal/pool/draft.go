package pool

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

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

// Seal marks a draft as complete, with a digest that stops matching when the draft or its original changes.
func (p *Pool) Seal(pair *Pair) { pause(pair.Copy, sealAnnotation, p.digest(pair)) }

// IsCurrent reports that an existing copy needs no further write.
func (p *Pool) IsCurrent(pair *Pair) bool {
	if HasDraftAndOriginal(pair) {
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
