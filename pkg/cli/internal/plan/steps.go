package plan

import (
	"fmt"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/preview"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

func (t text) steps(p screen.Page, o *preview.Object, every bool) {
	teardown := o.Teardown
	p.Blank()
	if teardown.Note != "" {
		p.In(screen.Bold).Say("Deleting %s tears nothing down.", t.Name(o.Ref))
		p.Indented().Say("%s", prose.Sentence(teardown.Note))
		for _, step := range teardown.Steps {
			Refs(p.Indented().In(screen.Green), t.Session, "keep", step.Keeps)
		}
		return
	}
	p.In(screen.Bold).Say("Deleting %s takes these steps of chain %s:", t.Name(o.Ref), teardown.Chain)
	for i, step := range teardown.Steps {
		if !every && !hasContent(step) {
			continue
		}
		below := p.Item(fmt.Sprintf("%2d. ", i+1), "%s%s", step.Name, remark(step))
		verb := "leave"
		if !step.Abandoned {
			verb = "delete"
			Refs(below.In(screen.Yellow), t.Session, "wait for", step.Blockers)
		}
		Refs(below, t.Session, verb, step.Deletes)
		Refs(below.In(screen.Green), t.Session, "keep", step.Keeps)
		Gaps(below, step)
	}
}

func hasContent(step v1alpha1.StepPlan) bool {
	return step.Unknown != "" || len(step.Deletes)+len(step.Blockers)+len(step.Keeps) > 0
}

func remark(step v1alpha1.StepPlan) string {
	switch {
	case step.Abandoned:
		return ": abandoned"
	case step.Setup:
		return ": prepares the other steps"
	case !hasContent(step):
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
