package chain

import (
	"context"
	"strings"

	"github.com/giantswarm/microerror"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/reconciliationcanceledcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/pkg/chain/internal/pass"
)

// Together stands in Chain.Resources for neighbours whose deletions do not depend on each other. Each is
// a step of its own, in the usual order. But while one of them waits, a teardown already takes the
// next, so that their waits overlap. A step that fails or needs a person still stops all that follow it.
//
// The object shows the reason of the first that waits. Creation takes them one by one.
type Together []resource.Interface

// Name implements resource.Interface. A Runner goes by the members' names.
func (t Together) Name() string {
	var names []string
	for _, r := range t {
		names = append(names, r.Name())
	}
	return strings.Join(names, "+")
}

// EnsureCreated is for operatorkit's own controller, and takes the members in order as that would.
func (t Together) EnsureCreated(ctx context.Context, obj any) error {
	return t.each(ctx, func(r resource.Interface) error { return r.EnsureCreated(ctx, obj) })
}

// EnsureDeleted is like EnsureCreated.
func (t Together) EnsureDeleted(ctx context.Context, obj any) error {
	return t.each(ctx, func(r resource.Interface) error { return r.EnsureDeleted(ctx, obj) })
}

func (t Together) each(ctx context.Context, ensure func(resource.Interface) error) error {
	for _, r := range t {
		if err := ensure(r); err != nil || reconciliationcanceledcontext.IsCanceled(ctx) {
			return microerror.Mask(err)
		}
	}
	return nil
}

// Ungrouped returns Resources with each Together replaced by its members.
func (c Chain) Ungrouped() (resources []resource.Interface) {
	for _, s := range pass.Ungroup[Together](c.Resources) {
		resources = append(resources, s.Interface)
	}
	return resources
}
