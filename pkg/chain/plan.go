package chain

import (
	"context"
	"slices"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/planserver"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Planner is a resource that can say what its EnsureDeleted would do. The two
// should find things with the same code. Steps that are not Planners show in a
// plan as unknown.
type Planner interface {
	// PlanDeleted changes nothing, and also gets objects that are not
	// terminating. What it returns beside an error is shown as unconfirmed.
	// Abandoned steps are left out of a plan's pass as they are of a teardown's, so a step that
	// counts on an earlier one should learn of it through the controller context.
	PlanDeleted(ctx context.Context, obj any) (Plan, error)
}

// Plan is what one step of a teardown would do.
type Plan struct {
	// Deletes are in the order of deletion.
	Deletes []hold.Ref
	// Blockers are what the step would wait for now.
	Blockers []hold.Ref
	// Keeps are what it leaves on purpose, each with the why in its Detail.
	Keeps []hold.Ref
}

// ServePlans answers TeardownPlans for the objects that the Runner's chains
// serve, whenever that CRD is installed. Plans for cluster-scoped objects, or for those of
// another namespace, are accepted only in the given one. Call it before the manager starts.
func (r *Runner) ServePlans(namespace string) error {
	shared := r.shared
	if !shared.Scope.Has(namespace) {
		shared.Scope = append(slices.Clone(shared.Scope), namespace)
	}
	return r.add(Chain{
		Name:        "plan",
		For:         &v1alpha1.TeardownPlan{},
		Resources:   []resource.Interface{&planserver.Server{Client: r.shared.Client, Chains: r.running, Namespace: namespace, PollInterval: r.shared.Timing.PollInterval}},
		NoFinalizer: true,
		AnyRelease:  true,
		Unclaimed:   true,
		Optional:    true,
	}, shared)
}
