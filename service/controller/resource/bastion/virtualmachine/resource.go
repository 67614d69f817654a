// Package virtualmachine keeps a bastion's machine.
package virtualmachine

import (
	"context"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/azurepart"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// Resource is a step of the bastion chain.
type Resource struct{ azurepart.Teardown }

// New returns the step.
func New() *Resource {
	return &Resource{azurepart.Teardown{Step: "vm", Kind: azure.VM, Suffixes: []string{key.BastionVM}}}
}

// EnsureCreated creates the machine. One that has failed is replaced together
// with its disk, because a write can change neither its image nor its login.
func (*Resource) EnsureCreated(ctx context.Context, _ any) error {
	b, err := controllercontext.BastionFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	vm, err := azurepart.Find(ctx, b, azure.VM, key.BastionVM)
	if err != nil || !b.Azure.NeedsWrite(ctx, vm, true) {
		return microerror.Mask(err)
	}
	if vm.Exists {
		if replace, err := b.Azure.ReportFailedVM(ctx, vm); !replace {
			return microerror.Mask(err)
		}
	}

	// Nothing is removed before it is known what can take its place.
	cluster, err := b.Cluster()
	if err != nil {
		return microerror.Mask(err)
	}
	machine, err := cluster.Machine(chain.Now(ctx))
	if err != nil {
		return microerror.Mask(err)
	}
	if vm.Exists {
		return microerror.Mask(azurepart.Delete(ctx, b, vm))
	}
	disk, err := azurepart.Find(ctx, b, azure.Disk, key.BastionDisk)
	if err != nil {
		return microerror.Mask(err)
	}
	if disk.Exists {
		return microerror.Mask(azurepart.Delete(ctx, b, disk))
	}

	machine.UserData, machine.NICID, machine.DiskName = b.Object.Spec.UserData, b.NIC.ID, disk.Name
	return microerror.Mask(b.Azure.PutVM(ctx, vm, azurepart.Tags(ctx, b), machine))
}
