package pass

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/reconciliationcanceledcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/fence"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/recovery"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// planTimeout is short enough for a person to wait out an unreachable cloud.
const planTimeout = 20 * time.Second

// StepPlan is chain.Plan.
type StepPlan struct{ Deletes, Blockers, Keeps []hold.Ref }

// maxPlanned bounds each list of a step, which keeps a plan within etcd's limit for an object.
const maxPlanned = 300

type plannedStep struct {
	v1alpha1.StepPlan
	// needsSetup is set if the step missed something from Setup.
	needsSetup bool
	// skipped is set if the teardown would pass over the step, for lack of an abandoned Setup step.
	skipped bool
	// notOwner is set on the Setup step that found the things to be another's.
	notOwner string
}

// plan previews the teardown in a pass of its own, in which the fence refuses every write.
// Like the teardown, it does not run the steps named in without. EveryStep leaves out only Setup.
func (p *Pass) plan(ctx context.Context, without ...string) []plannedStep {
	stored := *p.store
	stored.Object, stored.Term = p.obj.DeepCopyObject().(client.Object), fence.ReadOnly
	preview := &Pass{env: p.env, store: &stored, obj: stored.Object, mayWrite: fence.ReadOnly, status: p.status, owner: p.owner, assumeAdopted: p.assumeAdopted, deleting: true, planning: true}
	ctx, cancel := p.planContext(preview.into(ctx))
	defer cancel()

	var steps []plannedStep
	setupProblem, leftOut, spared := "", false, false
	if slices.Contains(without, status.EveryStep) {
		setupProblem = "not looked up"
	}
	for _, s := range p.env.Chain.Delete {
		planned := plannedStep{StepPlan: v1alpha1.StepPlan{Name: s.Name(), Setup: s.Setup}}
		var found StepPlan
		switch {
		case spared:
		case slices.Contains(without, s.Name()):
			leftOut = leftOut || s.Setup
		case s.Setup && setupProblem != "":
			planned.Unknown = setupProblem
		case s.Setup:
			planned.Unknown, planned.needsSetup = preview.try(ctx, func(ctx context.Context) error {
				err := s.EnsureDeleted(ctx, preview.obj)
				if spared = isNotOwner(err); spared {
					reason := p.explain(err)
					planned.notOwner, found.Keeps = reason.Message, reason.Blockers
					return nil
				}
				return err
			})
			// A Setup step that builds on an abandoned one is passed over like any other, so it is no problem.
			if planned.skipped = planned.needsSetup && leftOut; !planned.skipped {
				setupProblem = planned.Unknown
			}
		case s.Plan == nil:
			planned.Unknown = "this step cannot plan"
		default:
			problem, needsSetup := preview.try(ctx, func(ctx context.Context) (err error) {
				found, err = s.Plan(ctx, preview.obj)
				return err
			})
			planned.Unknown, planned.needsSetup = problem, needsSetup
			planned.skipped = needsSetup && leftOut && setupProblem == ""
			if needsSetup && preview.withoutSetup {
				planned.Unknown = ""
			} else if needsSetup && setupProblem != "" {
				planned.Unknown = setupProblem
			}
		}

		planned.Deletes, planned.Blockers, planned.Keeps = found.Deletes, found.Blockers, found.Keeps
		steps = append(steps, planned)
	}
	return steps
}

func (p *Pass) planContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, min(p.env.Timing.PassTimeout/2, planTimeout))
}

// clipped cuts each list to maxPlanned.
func (s plannedStep) clipped() v1alpha1.StepPlan {
	for _, list := range []*[]hold.Ref{&s.Deletes, &s.Blockers, &s.Keeps} {
		s.Omitted += max(0, len(*list)-maxPlanned)
		*list = (*list)[:min(len(*list), maxPlanned)]
	}
	return s.StepPlan
}

// try returns why a step did not finish, or "".
func (p *Pass) try(ctx context.Context, run func(context.Context) error) (problem string, needsSetup bool) {
	ctx = hold.NewContext(ctx)
	if err := recovery.Run(func() error { return run(ctx) }); err != nil {
		return status.Clip(p.explain(err).Message, status.MaxMessageBytes), errors.Is(err, ErrNeedsSetup)
	}
	if reason, held := hold.FromContext(ctx); held {
		return status.Clip(reason.Message, status.MaxMessageBytes), false
	}
	if reconciliationcanceledcontext.IsCanceled(ctx) {
		return "the step ended the pass and gave no reason", false
	}
	return "", false
}

// Plan previews the teardown, as the requests on the object and in assume would make it.
// It returns nil if the object has no finalizer to set one off, and there is no more to say.
func (p *Pass) Plan(ctx context.Context, assume *v1alpha1.PlanAssumptions, hasFinalizer bool) *v1alpha1.TeardownPlanStatus {
	answer := &v1alpha1.TeardownPlanStatus{Assumed: assume != nil}
	assume = cmp.Or(assume, &v1alpha1.PlanAssumptions{})
	p.deleting, p.assumeAdopted = true, assume.Adopted
	p.owner.unread = p.readOwnership(ctx)

	var keeps []hold.Ref
	switch notOwner := p.spared(); {
	case p.isDetached():
		answer.Note = "The object was detached, so deleting it touches nothing"
	case p.isMoving():
		answer.Note = "clusterctl is moving the object, so deleting it touches nothing"
	case !hasFinalizer && !assume.Adopted:
		return nil
	case notOwner != nil:
		answer.Note, keeps = notOwner.Reason.Message, notOwner.Reason.Blockers
	}
	if answer.Note != "" {
		for _, s := range p.env.Chain.Delete {
			answer.Steps = append(answer.Steps, v1alpha1.StepPlan{Name: s.Name(), Setup: s.Setup})
		}
		answer.Steps[0].Keeps = keeps
		return answer
	}

	requests, _ := p.abandonments()
	abandoned := slices.AppendSeq(slices.Clone(assume.Abandoned), maps.Keys(requests))
	if _, forced := p.forced(); forced {
		abandoned = []string{status.EveryStep}
	}
	for _, s := range p.planAbandoning(ctx, abandoned) {
		answer.Steps, answer.Note = append(answer.Steps, s.clipped()), cmp.Or(answer.Note, s.notOwner)
	}
	return answer
}

// PlanOf returns a resource's PlanDeleted, or nil. P is chain.Plan, which this package cannot import.
func PlanOf[P ~struct{ Deletes, Blockers, Keeps []hold.Ref }](r resource.Interface) func(context.Context, any) (StepPlan, error) {
	planner, ok := r.(interface {
		PlanDeleted(context.Context, any) (P, error)
	})
	if !ok {
		return nil
	}
	return func(ctx context.Context, obj any) (StepPlan, error) {
		plan, err := planner.PlanDeleted(ctx, obj)
		return StepPlan(plan), err
	}
}
