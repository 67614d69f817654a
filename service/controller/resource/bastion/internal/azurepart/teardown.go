package azurepart

import (
	"context"

	"github.com/giantswarm/microerror"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/record"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// Teardown names a step and deletes its parts. Embedded in a resource, it leaves
// only EnsureCreated to write. Without suffixes, the step has nothing to delete.
type Teardown struct {
	Step     string
	Kind     azure.Kind
	Suffixes []string
	// KeepWhileVMAttached is for the rules that limit what a machine can reach.
	// They must stay for as long as any machine has the interface.
	KeepWhileVMAttached bool
}

// Name implements resource.Interface.
func (t Teardown) Name() string { return t.Step }

// EnsureDeleted finishes only when a read finds none of the parts.
func (t Teardown) EnsureDeleted(ctx context.Context, _ any) error {
	if len(t.Suffixes) == 0 {
		return nil
	}
	b, err := controllercontext.BastionFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	ours, err := t.find(ctx, b)
	if err != nil {
		return microerror.Mask(err)
	}
	var unused []hold.Ref
	for _, part := range ours {
		if part.UsedBy == "" && !part.Deleting() {
			unused = append(unused, part.Ref())
		}
	}
	if err := chain.WillDelete(ctx, unused...); err != nil {
		return microerror.Mask(err)
	}
	for _, part := range ours {
		if err := Delete(ctx, b, part); err != nil {
			return microerror.Mask(err)
		}
	}
	if len(ours) > 0 {
		return nil
	}
	for _, part := range t.allParts(b.Azure.Place, b.Object) {
		if err := b.Azure.ConfirmAbsent(ctx, part); err != nil {
			return microerror.Mask(err)
		}
	}
	return nil
}

// Delete starts to delete a part unless something uses it, and holds the pass either way.
func Delete(ctx context.Context, b *controllercontext.Bastion, part azure.Part) error {
	if part.UsedBy == "" {
		return microerror.Mask(b.Azure.Delete(ctx, part))
	}
	hold.Until(ctx, hold.Reason{
		Code:     azure.CodeInUse,
		Message:  part.Name + " is still in use, and is deleted once nothing uses it",
		Blockers: []hold.Ref{usedBy(part)},
	})
	return nil
}

func usedBy(part azure.Part) hold.Ref {
	if part.Kind == azure.PublicIP {
		return hold.Ref{Kind: "IPConfiguration", Name: part.UsedBy}
	}
	return hold.Ref{Kind: string(azure.VM), Name: part.UsedBy}
}

// PlanDeleted implements chain.Planner. Without Azure, it lists every part that may exist.
func (t Teardown) PlanDeleted(ctx context.Context, obj any) (plan chain.Plan, err error) {
	object, err := key.As[*extensions.Bastion](obj)
	if err != nil || len(t.Suffixes) == 0 || record.NothingBuilt(ctx, object) {
		return plan, microerror.Mask(err)
	}
	var ours []azure.Part
	b, err := controllercontext.BastionFrom(ctx)
	if err == nil {
		ours, err = t.find(ctx, b)
	}
	place, _ := record.Place(ctx)
	if err != nil {
		ours = t.allParts(place, object)
	}

	// Earlier steps remove the bastion's own machine and interface, so those block nothing.
	name := key.BastionName(object)
	vm, nic := place.Part(azure.VM, name+key.BastionVM), place.Part(azure.NIC, name+key.BastionNIC)
	for _, part := range ours {
		plan.Deletes = append(plan.Deletes, part.Ref())
		if part.UsedBy != "" && !vm.Covers(part.UsedBy) && !nic.Covers(part.UsedBy) {
			plan.Blockers = []hold.Ref{usedBy(part)}
		}
	}
	return plan, microerror.Mask(err)
}

// allParts names every part that the step may have, without asking Azure.
func (t Teardown) allParts(place azure.Place, b *extensions.Bastion) (parts []azure.Part) {
	for _, suffix := range t.Suffixes {
		parts = append(parts, place.Part(t.Kind, key.BastionName(b)+suffix))
	}
	return parts
}

// find returns those of the step's parts that exist.
func (t Teardown) find(ctx context.Context, b *controllercontext.Bastion) (ours []azure.Part, err error) {
	for _, suffix := range t.Suffixes {
		part, err := Find(ctx, b, t.Kind, suffix)
		if err != nil {
			return nil, microerror.Mask(err)
		}
		if !part.Exists {
			continue
		}
		if t.KeepWhileVMAttached {
			nic, err := Find(ctx, b, azure.NIC, key.BastionNIC)
			if err != nil {
				return nil, microerror.Mask(err)
			}
			part.UsedBy = nic.UsedBy
		}
		ours = append(ours, part)
	}
	return ours, nil
}
