// Package osdisk deletes the disk that Azure makes for a bastion's machine.
package osdisk

import (
	"context"

	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/azurepart"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// Resource is a step of the bastion chain.
type Resource struct{ azurepart.Teardown }

// New returns the step.
func New() *Resource {
	return &Resource{azurepart.Teardown{Step: "disk", Kind: azure.Disk, Suffixes: []string{key.BastionDisk}}}
}

// EnsureCreated has nothing to do, as the disk comes with the machine.
func (*Resource) EnsureCreated(context.Context, any) error { return nil }
