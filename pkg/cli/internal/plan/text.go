package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/preview"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// What a terminal shows. The other formats have the rest.
const (
	shownFindings  = 10
	shownLosses    = 25
	shownBranches  = 40
	shownDepth     = 8
	shownTeardowns = 5
)

type text struct {
	*session.Session
	document
}

func (t text) show(p screen.Page) {
	style := screen.Bold
	if t.Verdict.DataLoss {
		style += ";" + screen.Red
	}
	p.In(style).Say("%s", t.headline())
	t.findings(p, screen.Red, "Data at risk:", t.Losses, shownLosses)
	t.findings(p, screen.Yellow, "Refused or held:", t.Blockers, shownFindings)

	if len(t.Objects) > 1 || len(t.Objects) == 1 && t.Objects[0].Teardown == nil {
		p.Blank()
		p.In(screen.Bold).Say("Deleted, each after the one that it hangs from (--cascade=%s):", t.Cascade)
		t.tree(p.Indented(), t.roots(), 0)
	}
	t.teardowns(p)
	t.findings(p, screen.Plain, "Deleted outside the cluster:", t.Effects, shownFindings)
	// The steps have said what a chain keeps.
	t.findings(p, screen.Green, "Stays:", slices.DeleteFunc(slices.Clone(t.Keeps), func(f *preview.Finding) bool { return f.Code == preview.AboutChain }), shownFindings)
	if len(t.Missing) > 0 {
		t.findings(p, screen.Plain, "Not in the cluster:", preview.Findings{{Objects: t.Missing}}, 1)
	}
	t.findings(p, screen.Yellow, "Not known:", t.Unknowns, shownFindings)

	// A long answer scrolls its first lines away, so the last ones say it again.
	p.Blank()
	p.In(style).Say("%s Nothing was changed.", t.summary())
}

func (t text) findings(p screen.Page, style screen.Style, title string, list preview.Findings, room int) {
	if len(list) == 0 {
		return
	}
	p.Blank()
	p.In(screen.Bold).Say("%s", title)
	for _, f := range list[:min(len(list), room)] {
		if len(f.Objects) == 0 {
			p.In(style).Item("  - ", "%s", f.Message)
			continue
		}
		p.In(style).Item("  - ", "%s", t.about(f.Objects)).Say("%s", f.Message)
	}
	if len(list) > room {
		p.Item("  - ", "and %d more; -o html or -o json lists them all", list[room:].Count())
	}
}

// about names the first few.
func (t text) about(refs []hold.Ref) string {
	names := make([]string, len(refs))
	for i, ref := range refs[:min(len(refs), shownFindings)] {
		if names[i] = t.Name(ref); ref.Detail != "" {
			names[i] += " (" + ref.Detail + ")"
		}
	}
	return prose.Some(names)
}

// tree gives one branch to all siblings of a kind, with their children together below it.
func (t text) tree(p screen.Page, objects []*preview.Object, depth int) {
	var groups [][]*preview.Object
	at := map[string]int{}
	for _, o := range objects {
		key := fmt.Sprint(o.APIVersion, o.Kind, o.Perhaps, o.Terminating)
		if _, known := at[key]; !known {
			at[key], groups = len(groups), append(groups, nil)
		}
		groups[at[key]] = append(groups[at[key]], o)
	}

	for i, group := range groups {
		if i == shownBranches || depth == shownDepth {
			p.Branch(true, "and more; -o html or -o json lists them all")
			return
		}
		var children []*preview.Object
		for _, o := range group {
			children = append(children, o.Children...)
		}
		below := p
		if depth == 0 {
			p.Say("%s", t.branch(group))
		} else {
			below = p.Branch(i == len(groups)-1, t.branch(group))
		}
		t.tree(below, children, depth+1)
	}
}

func (t text) branch(group []*preview.Object) string {
	first := group[0]
	line := t.Name(first.Ref)
	if len(group) > 1 {
		names := make([]string, len(group))
		for i, o := range group {
			names[i] = strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
		}
		line = fmt.Sprintf("%s (%d): %s", strings.Fields(line)[0], len(group), prose.Some(names))
	}
	if first.Terminating {
		line += ", already terminating"
	}
	if first.Perhaps {
		line += ", perhaps"
	}
	return line
}

// teardowns lists every step for the object that was named, and for the others only the steps that do something.
func (t text) teardowns(p screen.Page) {
	shown, more := 0, 0
	for _, o := range t.Objects {
		switch teardown := o.Teardown; {
		case teardown == nil || teardown.Unanswered != nil:
		case teardown == t.teardown():
			t.steps(p, o, true)
		case !slices.ContainsFunc(teardown.Steps, hasContent) && teardown.Note == "":
		case shown < shownTeardowns:
			shown++
			t.steps(p, o, false)
		default:
			more++
		}
	}
	if more > 0 {
		p.Blank()
		p.Say("Chains tear down %s; -o html or -o json has their steps.", screen.Count(more, "more object"))
	}
}
