// Package pods waits for the gardenlet's rollout. In a teardown it stops the
// gardenlet, and makes sure that the Seed has stayed gone.
package pods

// Resource is the pods step.
type Resource struct{}

// New returns the step.
func New() *Resource { return &Resource{} }

// Name implements resource.Interface.
func (*Resource) Name() string { return "pods" }
