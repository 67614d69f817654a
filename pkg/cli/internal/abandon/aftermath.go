package abandon

import (
	"slices"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/preview"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// aftermath is the part of a cascade that waits for the object to go. The content of a Namespace
// or a CRD is no part of it: that is deleted while the object is still there, or not at all.
type aftermath struct {
	deleted, content []hold.Ref
	losses, unknowns preview.Findings
}

func newAftermath(result *preview.Preview) (a aftermath) {
	root := result.Objects[0]
	apart := map[hold.Ref]bool{}
	for _, o := range result.Objects[1:] {
		isContent := o.Parent == root && (o.Way == inspect.WayNamespace || o.Way == inspect.WayCRD)
		if isContent {
			a.content = append(a.content, o.Ref)
		}
		if !isContent && !apart[o.Parent.Ref] {
			a.deleted = append(a.deleted, o.Ref)
			continue
		}
		if apart[o.Ref] = true; o.Teardown != nil {
			for _, step := range o.Teardown.Steps {
				for _, ref := range step.Deletes {
					apart[kube.Identity(ref)] = true
				}
			}
		}
	}

	for _, f := range slices.Concat(result.Losses, result.Unknowns) {
		named := len(f.Objects) > 0
		// What becomes of a volume's own disk is for its finalizers to say.
		f.Objects = slices.DeleteFunc(f.Objects, func(ref hold.Ref) bool {
			return apart[kube.Identity(ref)] || kube.Identity(ref) == root.Ref && !f.Unconfirmed
		})
		switch {
		case named && len(f.Objects) == 0, f.Code == preview.AboutAdmission:
		case slices.Contains(result.Losses, f):
			a.losses = append(a.losses, f)
		default:
			a.unknowns = append(a.unknowns, f)
		}
	}
	return a
}

func (r removal) show(a aftermath) {
	r.findings(screen.Red, "Data at risk when the object goes:", a.losses)
	if len(a.deleted) > 0 {
		r.Page.Blank()
		r.Page.Say("Deleted with the object:")
		r.list("delete", a.deleted)
	}
	r.findings(screen.Yellow, "Not known:", a.unknowns)
}

func (r removal) findings(style screen.Style, title string, list preview.Findings) {
	if len(list) == 0 {
		return
	}
	r.Page.Blank()
	r.Page.Say("%s", title)
	for _, f := range list[:min(len(list), shownRefs)] {
		var names []string
		for _, ref := range f.Objects {
			names = append(names, r.Name(ref))
		}
		about := ""
		if len(names) > 0 {
			about = prose.Some(names) + ": "
		}
		r.Page.In(style).Item("  - ", "%s%s", about, f.Message)
	}
	if len(list) > shownRefs {
		r.Page.Item("  - ", "and %d more", list[shownRefs:].Count())
	}
}
