package abandon

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

var leaves = decide.Verbs{Deletes: "leave", Blockers: "in place"}

// preview never fails: a person needs a way out most when no plan comes.
func (r request) preview(ctx context.Context, earlier []chain.Abandonment) {
	p := r.Page
	p.In(screen.Bold).Say("Giving up on step %s of %s", r.step, r.Title())
	p.Blank()
	answer, err := r.Plan(ctx, &v1alpha1.PlanAssumptions{Abandoned: []string{r.step}})
	step := v1alpha1.StepPlan{Name: r.step, Setup: r.State.IsSetup(r.step)}
	if at := indexOf(answer.Steps, r.step); at >= 0 {
		step = answer.Steps[at]
	} else if err == nil {
		err = errors.New("the operator's plan does not have this step")
	}

	complete := false
	switch {
	case err != nil:
		r.Unlisted("What would be left behind", err)
		r.showLastHold()
	case answer.Note != "":
		p.Say("The teardown takes no step as it is. %s", prose.Sentence(answer.Note))
		return
	case !answer.Assumed:
		complete = r.showUnconfirmed(answer.Steps, step)
	default:
		complete = r.showConfirmed(ctx, answer.Steps, step, earlier)
	}
	if !complete {
		r.Identifiers()
	}

	p.Blank()
	switch {
	case step.Setup:
		p.In(screen.Yellow).Say("This step prepares the others, so abandoning it gives up every step that needs it. The steps that can do without it still run, with their guards.")
	case len(step.Blockers) > 0:
		p.In(screen.Yellow).Say("This step is a guard. Without it, the later steps delete while what it waits for is still in place.")
	case !complete:
		p.Say("If this step is a guard, the later steps will delete while what it waits for is still in place. They keep their own guards.")
	default:
		p.Say("The other steps still run, with their guards.")
	}
}

// showConfirmed shows a plan that the operator has made as if the step were abandoned.
func (r request) showConfirmed(ctx context.Context, steps []v1alpha1.StepPlan, step v1alpha1.StepPlan, earlier []chain.Abandonment) (complete bool) {
	var left, running []v1alpha1.StepPlan
	for _, s := range steps {
		switch wasAbandoned := slices.ContainsFunc(earlier, func(a chain.Abandonment) bool { return a.Step == s.Name && s.Name != r.step }); {
		case !s.Abandoned:
			running = append(running, s)
		case !s.Setup && !wasAbandoned && (step.Setup || s.Name == r.step):
			left = append(left, s)
		}
	}
	if step.Setup {
		r.fillIn(ctx, left)
	}
	// Two steps can list one resource, and it stays only if neither runs.
	for i := range left {
		left[i].Deletes = slices.DeleteFunc(left[i].Deletes, func(ref hold.Ref) bool { return isDeletedBy(running, ref) })
	}

	r.Page.Say("This would be left behind:")
	complete = r.List(left, leaves)
	if step.Setup {
		r.Page.Say("This would still be deleted:")
		r.List(running, decide.Verbs{Deletes: "delete"})
	}
	return complete
}

// fillIn takes from an ordinary plan the lists that steps could not make without the Setup step.
func (r request) fillIn(ctx context.Context, left []v1alpha1.StepPlan) {
	isBlind := func(s v1alpha1.StepPlan) bool { return s.Unknown != "" }
	if !slices.ContainsFunc(left, isBlind) {
		return
	}
	ordinary, _ := r.Plan(ctx, nil) // without it, the lists stay unknown and say so
	for i, s := range left {
		if at := indexOf(ordinary.Steps, s.Name); at >= 0 && isBlind(s) {
			left[i] = ordinary.Steps[at]
		}
	}
}

// showUnconfirmed can only guess which other steps need a Setup step.
func (r request) showUnconfirmed(steps []v1alpha1.StepPlan, step v1alpha1.StepPlan) (complete bool) {
	r.Unconfirmed()
	if !step.Setup {
		r.Page.Say("This would probably be left behind:")
		return r.List([]v1alpha1.StepPlan{step}, leaves)
	}
	r.Page.Say("At most, this would be left behind. Any of it may still be deleted:")
	return r.List(slices.DeleteFunc(steps, func(s v1alpha1.StepPlan) bool { return s.Setup }), leaves)
}

func (r request) showLastHold() {
	if held := r.State.Status.Hold; r.isHeld() && len(held.Blockers) > 0 {
		r.Page.Say("The step was last waiting for:")
		plan.Refs(r.Page.Indented(), r.Session, "in place", held.Blockers)
		plan.Gaps(r.Page.Indented(), v1alpha1.StepPlan{Omitted: held.BlockerCount - len(held.Blockers)})
	}
}

func indexOf(steps []v1alpha1.StepPlan, name string) int {
	return slices.IndexFunc(steps, func(s v1alpha1.StepPlan) bool { return s.Name == name })
}

func isDeletedBy(steps []v1alpha1.StepPlan, ref hold.Ref) bool {
	return slices.ContainsFunc(steps, func(s v1alpha1.StepPlan) bool {
		return slices.ContainsFunc(s.Deletes, func(other hold.Ref) bool { return kube.Identity(other) == kube.Identity(ref) })
	})
}
