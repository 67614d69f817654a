package plan

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// formatVersion changes only if a field of the JSON output goes or changes its meaning.
const formatVersion = 1

type document struct {
	Version int                 `json:"version"`
	Object  hold.Ref            `json:"object"`
	Chain   string              `json:"chain"`
	Paused  bool                `json:"paused,omitempty"`
	Note    string              `json:"note,omitempty"`
	Steps   []v1alpha1.StepPlan `json:"steps"`
}

// Run prints the plan for an object, as JSON or as text.
func Run(ctx context.Context, s *session.Session, f *fleet.Snapshot, obj *kube.Object, o Options, asJSON bool, out io.Writer) error {
	ref, states := kube.Ref(obj), f.ChainStates(ctx, obj)
	if len(states) == 0 {
		return screen.Suggest(s.Holdfast("explain", ref), "no chain has anything to tear down for %s; to see what else holds it:", s.Name(ref))
	}
	state := states[max(slices.IndexFunc(states, func(c fleet.ChainState) bool { return c.Service != fleet.Unserved }), 0)]
	answer, err := Ask(ctx, s, obj, state, o)
	if err != nil {
		return fmt.Errorf("no plan for %s: %w", s.Name(ref), err)
	}

	d := document{Version: formatVersion, Object: ref, Chain: answer.Chain, Paused: state.Paused, Note: answer.Note, Steps: answer.Steps}
	if asJSON {
		return microerror.Mask(screen.JSON(out, d))
	}
	show(screen.New(out), s, d)
	return nil
}

func show(p screen.Page, s *session.Session, d document) {
	if d.Note != "" {
		p.In(screen.Bold).Say("Deleting %s tears nothing down.", s.Name(d.Object))
		p.Blank()
		p.Say("%s", prose.Sentence(d.Note))
		for _, step := range d.Steps {
			Refs(p.Indented().In(screen.Green), s, "keep", step.Keeps)
		}
		p.Blank()
		p.Say("Nothing was changed.")
		return
	}
	p.In(screen.Bold).Say("Deleting %s takes these steps of chain %s:", s.Name(d.Object), d.Chain)
	p.Blank()
	var deletes, blockers, keeps, unsure int
	for i, step := range d.Steps {
		below := p.Item(fmt.Sprintf("%2d. ", i+1), "%s%s", step.Name, remark(step))
		verb := "delete"
		if step.Abandoned {
			verb = "leave"
		} else {
			deletes, blockers = deletes+len(step.Deletes), blockers+len(step.Blockers)
			Refs(below.In(screen.Yellow), s, "wait for", step.Blockers)
		}
		Refs(below, s, verb, step.Deletes)
		Refs(below.In(screen.Green), s, "keep", step.Keeps)
		keeps += len(step.Keeps)
		if Gaps(below, step) && !step.Abandoned {
			unsure++
		}
	}

	p.Blank()
	summary := []string{fmt.Sprintf("%d to delete, %d to wait for, %d to keep.", deletes, blockers, keeps)}
	if unsure > 0 {
		summary = append(summary, fmt.Sprintf("There may be more: %s could not list everything.", screen.Count(unsure, "step")))
	}
	if d.Paused {
		summary = append(summary, "The object is paused, so no step runs until that ends.")
	}
	p.Say("%s Nothing was changed.", strings.Join(summary, " "))
}

func remark(step v1alpha1.StepPlan) string {
	switch {
	case step.Abandoned:
		return ": abandoned"
	case step.Setup:
		return ": prepares the other steps"
	case step.Unknown == "" && len(step.Deletes)+len(step.Blockers)+len(step.Keeps) == 0:
		return ": nothing to do"
	}
	return ""
}

// Refs lists resources, each beside what happens to it.
func Refs(p screen.Page, s *session.Session, verb string, refs []hold.Ref) {
	for _, ref := range refs {
		line := s.Name(ref)
		if ref.Detail != "" {
			line += ": " + ref.Detail
		}
		p.Item(column(verb), "%s", line)
	}
}

// Gaps says what a step's lists leave out, and reports whether that is anything.
func Gaps(p screen.Page, step v1alpha1.StepPlan) bool {
	if step.Omitted > 0 {
		p.Item(column(""), "and %d more", step.Omitted)
	}
	if step.Unknown != "" {
		p.In(screen.Red).Item(column("unknown"), "%s", step.Unknown)
	}
	return step.Omitted > 0 || step.Unknown != ""
}

func column(verb string) string { return fmt.Sprintf("%-10s", verb) }
