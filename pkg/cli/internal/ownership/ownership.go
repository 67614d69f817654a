// Package ownership has the commands that settle who owns infrastructure, and whether its deletion was meant.
package ownership

import (
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/decide"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

var destroys = decide.Verbs{Deletes: "delete", Blockers: "wait for", Keeps: "keep"}

// choose returns the flow for the first chain that passes the earliest of the tests.
func choose(f decide.Flow, tests ...func(fleet.ChainState) bool) (decide.Flow, bool) {
	for _, test := range tests {
		if i := slices.IndexFunc(f.States, test); i >= 0 {
			return f.For(f.States[i]), true
		}
	}
	return f, false
}

// refuseOlder fails if the operator is known to ignore requests.
func refuseOlder(f decide.Flow) error {
	if server := f.State.Server; server != nil && !server.ChecksOwnership {
		return screen.Suggest(f.Holdfast("explain", f.Ref()),
			"%s runs an older version of holdfast, which would ignore the request, so nothing was changed; upgrade it, or hand the object over to a newer one, and then look again:",
			fleet.ReleaseName(server.Release))
	}
	return nil
}

// refuseUnheard fails if the operator is known not to act on a request now.
func refuseUnheard(f decide.Flow) error {
	if obstacles := f.Obstacles(); len(obstacles) > 0 {
		return screen.Suggest(f.Holdfast("explain", f.Ref()), "the operator would not act on the request, so nothing was changed. %s To put that right:", strings.Join(obstacles, " "))
	}
	return refuseOlder(f)
}

// showPlan never fails: a person needs a way out most when no plan comes.
func showPlan(f decide.Flow, answer v1alpha1.TeardownPlanStatus, err error, heading, what string, verbs decide.Verbs) {
	switch {
	case err != nil:
		f.Unlisted(what, err)
		f.Identifiers()
	case answer.Note != "":
		f.Page.Say("%s", prose.Sentence(answer.Note))
	default:
		f.Page.Say("%s", heading)
		if !f.List(answer.Steps, verbs) {
			f.Identifiers()
		}
	}
}

// withoutAbandoned is for a preview of what is destroyed, which an abandoned step's resources are not.
func withoutAbandoned(answer v1alpha1.TeardownPlanStatus) v1alpha1.TeardownPlanStatus {
	for i, step := range answer.Steps {
		if step.Abandoned {
			answer.Steps[i].Deletes, answer.Steps[i].Blockers, answer.Steps[i].Keeps = nil, nil, slices.Concat(step.Deletes, step.Keeps)
		}
	}
	return answer
}
