// Package checksum shows whether somebody other than the operator has edited an Inventory. It is no signature.
package checksum

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

// Annotation is where an Inventory has its checksum.
const Annotation = "holdfast.dev/checksum"

// Hash is a short digest that fits a name or a label.
func Hash(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:12])
}

// Of covers a fixed list of fields, so that versions which know more fields than others still agree on it.
func Of(inv *v1alpha1.Inventory) string {
	spec := inv.Spec
	parts := []string{inv.Name, spec.Chain, spec.Identity, spec.Object.Namespace, spec.Object.Name, string(spec.ObjectUID), spec.ManagementCluster, string(spec.State)}
	for _, key := range slices.Sorted(maps.Keys(spec.Identifiers)) {
		parts = append(parts, key, spec.Identifiers[key])
	}
	if spec.Successor != nil {
		parts = append(parts, spec.Successor.ManagementCluster, spec.Successor.Object)
	}
	return Hash(parts...)
}

// IsIntact is false for nil, and for an Inventory that somebody else has edited.
func IsIntact(inv *v1alpha1.Inventory) bool {
	return inv != nil && inv.Annotations[Annotation] == Of(inv)
}
