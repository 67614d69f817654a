package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// What fits on one screen. JSON and dot have the rest.
const (
	shownBlockers = 4
	shownActions  = 2
	shownMessage  = 500
)

var stepStyles = map[string]screen.Style{fleet.StepDone: screen.Green, fleet.StepHeld: screen.Yellow, stepTogether: screen.Yellow, fleet.StepWaiting: screen.Faint, fleet.StepAbandoned: screen.Red}

type text struct{ *session.Session }

func (t text) report(p screen.Page, r report) {
	root := r.Object
	if root.State == inspect.StateGone {
		p.In(screen.Green).Say("%s is gone.", t.Name(root.Ref))
		return
	}
	p.In(screen.Bold).Say("%s", t.headline(root))
	for _, c := range root.Chains {
		p.Blank()
		t.chain(p, c)
	}
	if len(root.Guards) > 0 {
		p.Blank()
		t.guards(p, root, shownBlockers)
	}
	if len(root.Finalizers) > 0 || len(root.Errors) > 0 {
		p.Blank()
		t.finalizers(p, root, shownBlockers)
	}
	if len(r.Limits) > 0 {
		p.Blank()
		p.Say("%s", strings.Join(r.Limits, " "))
	}
	t.actions(p, r.Actions)
}

func (t text) headline(n *inspect.Node) string {
	var state string
	switch n.State {
	case inspect.StateLive:
		state = "not being deleted"
		if slices.ContainsFunc(n.Guards, func(g *inspect.Guard) bool { return g.Reason != "Cycle" }) {
			state = "its deletion is being refused"
		}
	case inspect.StateTerminating:
		state = "deleting for " + screen.Age(n.DeletingSince.Time)
	case inspect.StateGone:
		state = "does not exist"
	case inspect.StateUnreadable:
		state = "cannot be read (" + prose.Clip(n.Error, shownMessage) + ")"
	case inspect.StateCycle:
		state = "a cycle, see above"
	case inspect.StateRepeated:
		state = "also reached another way"
	case inspect.StateNotFollowed:
		state = "not followed"
	}
	facts := slices.DeleteFunc([]string{state, prose.Clip(n.Detail, shownMessage)}, func(s string) bool { return s == "" })
	return strings.TrimSuffix(t.Name(n.Ref)+": "+strings.Join(facts, "; "), ": ")
}

func (t text) chain(p screen.Page, c *inspect.Chain) {
	title := "Chain " + c.Name
	if c.Service == fleet.Served {
		title += ", run by " + fleet.ReleaseName(c.Release)
	}
	if c.Phase != "" && len(c.Steps) == 0 {
		title += ": " + c.Phase
	}
	p.Say("%s", title)
	p = p.Indented()
	for _, note := range c.Notes {
		p.In(screen.Red).Say("%s", note)
	}
	for _, remark := range c.Remarks {
		p.Say("%s", remark)
	}

	width := len(fleet.StepWaiting)
	for _, step := range c.Steps {
		width = max(width, len(stateOf(step)))
	}
	for rest := c.Steps; len(rest) > 0; {
		state := stateOf(rest[0])
		var names []string
		for ; len(rest) > 0 && stateOf(rest[0]) == state; rest = rest[1:] {
			names = append(names, rest[0].Name)
		}
		label, styled := fmt.Sprintf("%-*s  ", width, state), p.In(stepStyles[state])
		switch state {
		case fleet.StepHeld:
			t.hold(styled.Item(label, "%s", holdLine(c.Hold)), c.Hold, shownBlockers)
		case stepTogether:
			styled.Item(label, "%s", strings.Join(names, ", ")).Say("These go ahead meanwhile, and may have deleted their parts")
		default:
			styled.Item(label, "%s", strings.Join(names, ", "))
		}
	}
}

// stepTogether is for people only. Programs know five states, and get a field beside them.
const stepTogether = "together"

func stateOf(s inspect.Step) string {
	if s.Together {
		return stepTogether
	}
	return s.State
}

func holdLine(h *inspect.Hold) string {
	line := h.Step + ": " + h.Code
	if !h.Since.IsZero() {
		line += " for " + screen.Age(h.Since.Time)
	}
	if h.Stale {
		line += " (may be out of date)"
	}
	return line
}

func (t text) hold(p screen.Page, h *inspect.Hold, room int) {
	p.Say("%s", prose.Clip(h.Message, shownMessage))
	t.blockers(p, h.Blockers, room)
}

func (t text) guards(p screen.Page, n *inspect.Node, room int) {
	for _, g := range n.Guards[:min(len(n.Guards), shownBlockers)] {
		p.In(screen.Yellow).Say("DeletionGuard %s: %s", g.Name, g.Reason)
		t.blockers(p, g.Users, room)
	}
}

func (t text) finalizers(p screen.Page, n *inspect.Node, room int) {
	shown := n.Finalizers[:min(len(n.Finalizers), shownBlockers)]
	for _, f := range shown {
		line := "Finalizer " + f.Name
		if f.SetBy != "" {
			line += ", set by " + f.SetBy
		}
		if f.Blockers.Count > 0 {
			line += ", waits for " + screen.Count(f.Blockers.Count, "object")
		}
		p.Say("%s", line)
		if f.Controller != nil {
			p.Indented().Say("%s", f.Controller)
		}
		for _, note := range f.Notes {
			p.Indented().Say("%s", prose.Clip(note, shownMessage))
		}
		t.blockers(p, f.Blockers, room)
	}
	if rest := len(n.Finalizers) - len(shown); rest > 0 {
		p.Say("and %s", screen.Count(rest, "more finalizer"))
	}
	for _, e := range n.Errors {
		if e.DuringDeletion {
			p.In(screen.Red).Say("It reports %s", prose.Clip(e.String(), shownMessage))
		} else {
			p.Say("Perhaps unrelated, it reports %s", prose.Clip(e.String(), shownMessage))
		}
	}
	if n.Dependents.Count > 0 {
		p.Say("It owns these, and may be waiting for them:")
		t.blockers(p, n.Dependents, room)
	}
}

// blockers opens only the first, which leads to the most urgent cause.
func (t text) blockers(p screen.Page, b inspect.Blockers, room int) {
	shown := b.Items[:min(len(b.Items), room)]
	rest := b.Count - len(shown)
	for i, n := range shown {
		last := i == len(shown)-1 && rest == 0
		if i > 0 {
			p.Branch(last, t.headline(n)+shortReason(n))
			continue
		}
		below, room := p.Branch(last, t.headline(n)), max(room/2, 1)
		for _, c := range n.Chains {
			for _, note := range c.Notes {
				below.In(screen.Red).Say("Chain %s: %s", c.Name, note)
			}
			if c.Hold != nil {
				below.In(screen.Yellow).Say("Chain %s, step %s", c.Name, holdLine(c.Hold))
				t.hold(below, c.Hold, room)
			}
		}
		t.guards(below, n, room)
		if n.State == inspect.StateTerminating {
			t.finalizers(below, n, room)
		}
	}
	if rest > 0 {
		p.Branch(true, fmt.Sprintf("and %d more", rest))
	}
}

// shortReason is what holds a blocker, in a word.
func shortReason(n *inspect.Node) string {
	for _, c := range n.Chains {
		if c.Hold != nil {
			return ", " + c.Hold.Code
		}
	}
	if len(n.Guards) > 0 {
		return ", guard " + n.Guards[0].Name
	}
	if n.State == inspect.StateTerminating && len(n.Finalizers) > 0 {
		return ", finalizer " + n.Finalizers[0].Name
	}
	return ""
}

// actions leaves out lesser causes, which mostly follow from the first.
func (t text) actions(p screen.Page, all []action) {
	actions := slices.DeleteFunc(slices.Clone(all), func(a action) bool { return a.minor })
	shown := actions[:min(len(actions), shownActions)]
	for _, a := range shown {
		p.Blank()
		p.In(screen.Bold).Item("Who must act: ", "%s", a.Who)
		p.Indented().Say("%s", a.What)
		for _, command := range a.Try {
			p.Indented().Indented().Command(command)
		}
		if a.Frees != "" {
			p.Indented().Item("To free it: ", "%s", a.Frees)
		}
		if a.Forcing != "" && a.NeedsPerson {
			p.Indented().Item("If forced:  ", "%s", a.Forcing)
		}
		if a.Force != nil {
			p.Indented().Indented().Command(a.Force)
		}
		if a.Alike > 0 {
			p.Indented().Say("The same goes for at least %s.", screen.Count(a.Alike, "other"))
		}
	}
	if rest := len(actions) - len(shown); rest > 0 {
		p.Blank()
		p.Say("Add -o json to see %s.", screen.Count(rest, "more cause"))
	}
}
