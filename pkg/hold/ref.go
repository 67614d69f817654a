package hold

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Ref names a Kubernetes object or a cloud resource.
type Ref struct {
	// APIVersion is empty for a cloud resource.
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	// Name is the object's name or the cloud resource's id.
	Name string `json:"name"`
	// Cluster is set for an object that lives on another API server.
	Cluster string `json:"cluster,omitempty"`
	// Detail says why it blocks, or why it is kept.
	Detail string `json:"detail,omitempty"`
}

// Object refers to a Kubernetes object.
func Object(gvk schema.GroupVersionKind, obj metav1.Object) Ref {
	return Ref{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// CloudResources refers to cloud resources of one kind.
func CloudResources(kind string, ids []string) []Ref {
	var refs []Ref
	for _, id := range ids {
		refs = append(refs, Ref{Kind: kind, Name: id})
	}
	return refs
}

// String gives "Kind name" or "Kind namespace/name".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Compare orders references, so that equal sets are stored equally.
func Compare(a, b Ref) int {
	return cmp.Or(
		cmp.Compare(a.Cluster, b.Cluster),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.APIVersion, b.APIVersion),
		cmp.Compare(a.Detail, b.Detail),
	)
}

// Summary names the given references and counts the rest of total.
func Summary(first []Ref, total int) string {
	names := make([]string, len(first))
	for i, r := range first {
		names[i] = r.String()
	}
	summary := strings.Join(names, ", ")
	if total > len(first) {
		summary += fmt.Sprintf(" and %d more", total-len(first))
	}
	return summary
}
