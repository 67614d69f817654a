// Package azurepart is the deletion that the steps of a bastion share.
package azurepart

import (
	"context"

	"github.com/giantswarm/microerror"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// Teardown names a step and deletes its parts. Embedded in a resource, it leaves
// only EnsureCreated to write. Without suffixes, the step has nothing to delete.
type Teardown struct {
	Step     string
	Kind     azure.Kind
	Suffixes []string
	// Confines marks rules that must stay for as long as a machine has the interface.
	Confines bool
}

// Name implements resource.Interface.
func (t Teardown) Name() string { return t.Step }

// EnsureDeleted passes only when a look finds none of the parts.
func (t Teardown) EnsureDeleted(ctx context.Context, _ any) error {
	if len(t.Suffixes) == 0 {
		return nil
	}
	b, err := controllercontext.BastionFrom(ctx)
	if err != nil {
		return microerror.Mask(err)
	}
	ours, _, err := t.find(ctx, b)
	if err != nil {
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
	for _, part := range t.named(b.Azure.Place, b.Object) {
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
		Message:  part.Name + " is still in use, and is deleted once it has been let go",
		Blockers: []hold.Ref{user(part)},
	})
	return nil
}

func user(part azure.Part) hold.Ref {
	if part.Kind == azure.PublicIP {
		return hold.Ref{Kind: "IPConfiguration", Name: part.UsedBy}
	}
	return hold.Ref{Kind: string(azure.VM), Name: part.UsedBy}
}

// PlanDeleted implements chain.Planner. Without Azure, it lists every part that may exist.
func (t Teardown) PlanDeleted(ctx context.Context, obj any) (plan chain.Plan, err error) {
	object, err := key.As[*extensions.Bastion](obj)
	if err != nil || len(t.Suffixes) == 0 || controllercontext.NothingBuilt(ctx, object) {
		return plan, microerror.Mask(err)
	}
	var ours []azure.Part
	b, err := controllercontext.BastionFrom(ctx)
	if err == nil {
		ours, plan.Keeps, err = t.find(ctx, b)
	}
	place, _ := controllercontext.RecordedPlace(ctx)
	if err != nil {
		ours = t.named(place, object)
	}

	// Earlier steps remove the bastion's own machine and interface, so those block nothing.
	name := key.BastionName(object)
	vm, nic := place.Part(azure.VM, name+key.BastionVM), place.Part(azure.NIC, name+key.BastionNIC)
	for _, part := range ours {
		plan.Deletes = append(plan.Deletes, part.Ref())
		if part.UsedBy != "" && !vm.Covers(part.UsedBy) && !nic.Covers(part.UsedBy) {
			plan.Blockers = []hold.Ref{user(part)}
		}
	}
	return plan, microerror.Mask(err)
}

func (t Teardown) named(place azure.Place, b *extensions.Bastion) (parts []azure.Part) {
	for _, suffix := range t.Suffixes {
		parts = append(parts, place.Part(t.Kind, key.BastionName(b)+suffix))
	}
	return parts
}

func (t Teardown) find(ctx context.Context, b *controllercontext.Bastion) (ours []azure.Part, kept []hold.Ref, err error) {
	for _, suffix := range t.Suffixes {
		part, stranger, err := b.Find(ctx, t.Kind, suffix)
		if err != nil {
			return nil, nil, microerror.Mask(err)
		}
		if stranger != "" {
			kept = append(kept, hold.Ref{Kind: string(part.Kind), Name: part.ID, Detail: "belongs to " + stranger})
		}
		if !part.Exists || stranger != "" {
			continue
		}
		if t.Confines {
			nic, _, err := b.Find(ctx, azure.NIC, key.BastionNIC)
			if err != nil {
				return nil, nil, microerror.Mask(err)
			}
			part.UsedBy = nic.UsedBy
		}
		ours = append(ours, part)
	}
	return ours, kept, nil
}
