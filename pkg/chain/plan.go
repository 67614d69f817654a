package chain

import (
	"context"
	"errors"
	"slices"

	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/reconciliationcanceledcontext"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Planner is a resource that can say what its EnsureDeleted would do. The two
// should find things with the same code. Steps that are not Planners show in a
// plan as unknown.
type Planner interface {
	// PlanDeleted changes nothing, and also gets objects that are not
	// terminating. What it returns beside an error is shown as unconfirmed.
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

// maxPlanned bounds each list of a step, which keeps a plan within etcd's limit for an object.
const maxPlanned = 300

type plannedStep struct {
	v1alpha1.StepPlan
	// standsAlone is set if the step was planned without anything from Setup being missed.
	standsAlone bool
	// skipped is set if the teardown would pass over the step, for lack of an abandoned Setup step.
	skipped bool
}

// plan previews the teardown in a pass of its own, in which the fence refuses every write.
// It leaves out the Setup steps named in without, or all of them for EveryStep.
func (p *pass) plan(ctx context.Context, without ...string) []plannedStep {
	preview := &pass{loop: p.loop, key: p.key, uid: p.uid, obj: p.obj.DeepCopyObject().(client.Object), status: p.status, deleting: true, planning: true}
	ctx, cancel := context.WithTimeout(preview.into(ctx), min(p.config.PassTimeout/2, planTimeout))
	defer cancel()

	var steps []plannedStep
	setupProblem, leftOut := "", false
	if slices.Contains(without, EveryStep) {
		setupProblem = "not looked up"
	}
	for _, s := range p.deleteSteps {
		planned := plannedStep{StepPlan: v1alpha1.StepPlan{Name: s.Name(), Setup: s.setup}}
		var found Plan
		switch {
		case s.setup && slices.Contains(without, s.Name()):
			leftOut = true
		case s.setup && setupProblem != "":
			planned.Unknown = setupProblem
		case s.setup:
			planned.Unknown, _ = preview.try(ctx, func(ctx context.Context) error { return s.EnsureDeleted(ctx, preview.obj) })
			setupProblem = planned.Unknown
		case s.planner == nil:
			planned.Unknown = "this step cannot plan"
		default:
			problem, needsSetup := preview.try(ctx, func(ctx context.Context) (err error) {
				found, err = s.planner.PlanDeleted(ctx, preview.obj)
				return err
			})
			planned.Unknown, planned.standsAlone = problem, !needsSetup
			planned.skipped = needsSetup && leftOut && setupProblem == ""
			if needsSetup && preview.withoutSetup {
				planned.Unknown = ""
			} else if needsSetup && setupProblem != "" {
				planned.Unknown = setupProblem
			}
		}

		for _, list := range []struct{ from, to *[]hold.Ref }{
			{&found.Deletes, &planned.Deletes}, {&found.Blockers, &planned.Blockers}, {&found.Keeps, &planned.Keeps},
		} {
			*list.to = (*list.from)[:min(len(*list.from), maxPlanned)]
			planned.Omitted += len(*list.from) - len(*list.to)
		}
		steps = append(steps, planned)
	}
	return steps
}

// try returns why a step did not finish, or "".
func (p *pass) try(ctx context.Context, run func(context.Context) error) (problem string, needsSetup bool) {
	ctx = hold.NewContext(ctx)
	if err := recovering(func() error { return run(ctx) }); err != nil {
		return clip(p.explain(err).Message, maxMessageBytes), errors.Is(err, ErrNeedsSetup)
	}
	if reason, held := hold.FromContext(ctx); held {
		return clip(reason.Message, maxMessageBytes), false
	}
	if reconciliationcanceledcontext.IsCanceled(ctx) {
		return "the step ended the pass and gave no reason", false
	}
	return "", false
}
