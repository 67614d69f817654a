package decide

import (
	"context"
	"maps"
	"slices"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// Plan asks the operator what a deletion would do, under assumptions if there are any.
func (f Flow) Plan(ctx context.Context, assume *v1alpha1.PlanAssumptions) (v1alpha1.TeardownPlanStatus, error) {
	o := f.options.Plan
	o.Assume = assume
	answer, err := plan.Ask(ctx, f.Session, f.Object, f.State, o)
	if err == nil && answer.Chain != f.State.Name {
		err = &screen.Problem{Text: "the operator's plan is for chain " + answer.Chain}
	}
	return answer, err
}

// Verbs say what would happen to each of a plan's lists. A list without a verb is not shown.
type Verbs struct{ Deletes, Blockers, Keeps string }

// List shows what the steps have found, and reports whether that is all there is.
func (f Flow) List(steps []v1alpha1.StepPlan, verbs Verbs) (complete bool) {
	p, worthShowing := f.Page.Indented(), condense(steps, verbs)
	complete = true
	for _, step := range worthShowing {
		below := p
		if len(steps) > 1 {
			p.Say("%s", step.Name)
			below = p.Indented()
		}
		plan.Refs(below, f.Session, verbs.Deletes, step.Deletes)
		plan.Refs(below, f.Session, verbs.Blockers, step.Blockers)
		plan.Refs(below, f.Session, verbs.Keeps, step.Keeps)
		complete = !plan.Gaps(below, step) && complete
	}
	if len(worthShowing) == 0 {
		p.Say("nothing")
	}
	return complete
}

// condense drops the steps that have nothing to show, and joins neighbours that could
// list nothing for the same reason.
func condense(steps []v1alpha1.StepPlan, verbs Verbs) []v1alpha1.StepPlan {
	listsNothing := func(s v1alpha1.StepPlan) bool { return len(s.Deletes)+len(s.Blockers)+len(s.Keeps) == 0 }
	var kept []v1alpha1.StepPlan
	for _, step := range steps {
		if verbs.Blockers == "" {
			step.Blockers = nil
		}
		if verbs.Keeps == "" {
			step.Keeps = nil
		}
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

// Unlisted says why a preview has no list.
func (f Flow) Unlisted(what string, why error) {
	f.Page.In(screen.Red).Say("%s could not be listed: %s", what, prose.Sentence(why.Error()))
}

// Unconfirmed says that a plan did not heed its assumptions.
func (f Flow) Unconfirmed() {
	f.Page.In(screen.Red).Say("This preview is unconfirmed: the operator or the TeardownPlan CRD is too old to plan with your request.")
}

// Identifiers shows what the object itself remembers, for when a plan cannot say it all.
func (f Flow) Identifiers() {
	record := f.State.Status.Record
	if len(record) > 0 {
		f.Page.Say("The chain recorded these identifiers, which the record will keep:")
	}
	for _, key := range slices.Sorted(maps.Keys(record)) {
		f.Page.Item("  ", "%s: %s", key, record[key])
	}
}
