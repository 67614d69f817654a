package pool

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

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
