package abandon

import (
	"context"
	"maps"
	"slices"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// preview never fails: a person needs a way out most when no plan comes.
func (r request) preview(ctx context.Context, p screen.Page, o plan.Options) {
	p.In(screen.Bold).Say("Giving up on step %s of %s", r.step, r.Name(kube.Ref(r.obj)))
	p.Blank()
	answer, err := plan.Ask(ctx, r.Session, r.obj, r.state, o)
	at := slices.IndexFunc(answer.Steps, func(s v1alpha1.StepPlan) bool { return s.Name == r.step })
	planned := err == nil && at >= 0 && answer.Chain == r.state.Name
	step := v1alpha1.StepPlan{Setup: r.state.IsSetup(r.step)}
	complete := false
	switch {
	case planned && answer.Steps[at].Setup:
		step = answer.Steps[at]
		p.Say("At most, this would be left behind:")
		complete = r.showLeft(p, slices.DeleteFunc(answer.Steps, func(s v1alpha1.StepPlan) bool { return s.Setup }))
	case planned:
		step = answer.Steps[at]
		p.Say("This would be left behind:")
		complete = r.showLeft(p, []v1alpha1.StepPlan{step})
	case err != nil:
		p.In(screen.Red).Say("What would be left behind could not be listed: %s", prose.Sentence(err.Error()))
	default:
		p.In(screen.Red).Say("What would be left behind could not be listed: the operator's plan does not have this step.")
	}
	if !complete {
		r.showStored(p, !planned)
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

// showLeft reports whether the lists are complete.
func (r request) showLeft(p screen.Page, steps []v1alpha1.StepPlan) bool {
	complete, worthShowing := true, condense(steps)
	p = p.Indented()
	for _, step := range worthShowing {
		below := p
		if len(steps) > 1 {
			p.Say("%s", step.Name)
			below = p.Indented()
		}
		plan.Refs(below, r.Session, "leave", step.Deletes)
		plan.Refs(below, r.Session, "in place", step.Blockers)
		complete = !plan.Gaps(below, step) && complete
	}
	if len(worthShowing) == 0 {
		p.Say("nothing")
	}
	return complete
}

// condense drops the steps that leave nothing, and joins neighbours that could
// list nothing for the same reason.
func condense(steps []v1alpha1.StepPlan) []v1alpha1.StepPlan {
	listsNothing := func(s v1alpha1.StepPlan) bool { return len(s.Deletes)+len(s.Blockers) == 0 }
	var kept []v1alpha1.StepPlan
	for _, step := range steps {
		switch last := len(kept) - 1; {
		case listsNothing(step) && step.Unknown == "":
		case listsNothing(step) && last >= 0 && listsNothing(kept[last]) && kept[last].Unknown == step.Unknown:
			kept[last].Name += ", " + step.Name
		default:
			kept = append(kept, step)
		}
	}
	return kept
}

// showStored shows what the object itself remembers.
func (r request) showStored(p screen.Page, withHold bool) {
	status := r.state.Status
	if withHold && r.isHeld() && len(status.Hold.Blockers) > 0 {
		p.Say("The step was last waiting for:")
		plan.Refs(p.Indented(), r.Session, "in place", status.Hold.Blockers)
		plan.Gaps(p.Indented(), v1alpha1.StepPlan{Omitted: status.Hold.BlockerCount - len(status.Hold.Blockers)})
	}
	if len(status.Record) > 0 {
		p.Say("The chain recorded these identifiers, which the record will keep:")
	}
	for _, key := range slices.Sorted(maps.Keys(status.Record)) {
		p.Item("  ", "%s: %s", key, status.Record[key])
	}
}
