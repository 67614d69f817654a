package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

func (t text) list(p screen.Page, l list) {
	rows := [][]string{{"AGE", "NAMESPACE", "OBJECT", "HELD BY"}}
	for _, e := range l.Items {
		rows = append(rows, []string{screen.Age(e.Since.Time), cmp.Or(e.Namespace, "-"), t.Argument(e.Ref), heldBy(e)})
	}
	if len(l.Items) == 0 {
		p.Say("No held object was found.")
	} else {
		p.Table(rows)
		p.Blank()
		if slices.ContainsFunc(l.Items, func(e inspect.HeldObject) bool { return e.NeedsPerson }) {
			p.Say("(!) needs a person.")
		}
		p.Say("To see why the oldest is held:")
		p.Indented().Command(t.Holdfast("explain", l.Items[0].Ref))
	}
	p.Say("%s", strings.Join(l.Limits, " "))
}

func heldBy(e inspect.HeldObject) string {
	switch {
	case e.Chain == "" && e.Overdue && e.APIVersion == "v1" && e.Kind == "Pod":
		return prose.Some(append([]string{"its node (overdue)"}, e.Finalizers...))
	case e.Chain == "" && e.Overdue:
		return "nothing (overdue)"
	case e.Chain == "" && len(e.Finalizers) == 0:
		return "its content"
	case e.Chain == "":
		return prose.Some(e.Finalizers)
	}
	reason := prose.Clip(strings.TrimSuffix(e.Chain+"/"+e.Step, "/")+": "+e.Code, shownMessage)
	if e.State == inspect.StateLive {
		reason += " (live)"
	}
	if e.NeedsPerson {
		reason += " (!)"
	}
	return reason
}
