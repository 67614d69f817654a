package controllercontext

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Migration is one live reading of an old MachinePool, its AzureMachinePool
// and their copies. A step that writes one of them updates it here, in place.
type Migration struct {
	Machine, Azure MigrationPair
	// AzureName is empty if the MachinePool refers to no AzureMachinePool of its own in its namespace.
	AzureName string
	// ReleaseLabel is the key of the release label.
	ReleaseLabel string
	// CopiesGoWithNamespace is set if both copies are terminating because their namespace is.
	CopiesGoWithNamespace bool
}

// MigrationPair is an old object and what has its name in the new API group. Any of the objects may be nil.
type MigrationPair struct {
	Old, Copy *unstructured.Unstructured
	// Unrelated has the name that the copy needs, but is not a copy of Old.
	Unrelated *unstructured.Unstructured
	// WhyUnrelated says in what it differs.
	WhyUnrelated string
	NewKind      schema.GroupVersionKind
}

// MigrationFrom returns what the step "read" found in this pass.
func MigrationFrom(ctx context.Context) (*Migration, error) {
	return part(ctx, func(cc *Context) *Migration { return cc.Migration })
}
