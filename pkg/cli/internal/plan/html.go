package plan

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/report"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/preview"
)

// leadingObjects is how many objects of one finding come before the next finding, so that a crowd hides no other.
const leadingObjects = 2

func (t text) html(out io.Writer, origin string) error {
	g := newGraph(t)
	p := report.Page{
		Title: "plan " + screen.Count(len(t.roots()), "object"), Cluster: origin, Time: time.Now(),
		Verdict: report.Verdict{Tone: t.tone(), Headline: t.headline(), Summary: t.summary() + " Nothing was changed."},
		Sections: []report.Section{
			g.section("Data at risk", report.Danger, t.Losses, lossBadge),
			g.section("Refused or held", report.Warning, t.Blockers, always("refused or held")),
			g.section("Not known", report.Unknown, t.Unknowns, unknownBadge),
			g.section("Deleted outside the cluster", report.Neutral, t.Effects, always("deletes more outside")),
			g.section("Stays", report.Fine, t.Keeps, keepBadge),
		},
		Graph: report.Graph{Title: "What the delete reaches", Filter: "Only what is at risk", Roots: g.roots},
	}
	if len(t.roots()) == 1 {
		p.Title = "plan " + t.subject()
	}
	p.Title += " --cascade=" + t.Cascade
	if len(t.Missing) > 0 {
		p.Sections = append(p.Sections, g.section("Not in the cluster", report.Neutral, preview.Findings{{Objects: t.Missing}}, always("does not exist")))
	}
	return microerror.Mask(report.Write(out, p))
}

func (d document) tone() report.Tone {
	switch {
	case d.Verdict.DataLoss:
		return report.Danger
	case d.Verdict.Blocked:
		return report.Warning
	case d.Verdict.Unknown:
		return report.Unknown
	}
	return report.Fine
}

// section has an entry for each object of each finding, and marks that object in the graph.
func (g graph) section(title string, tone report.Tone, findings preview.Findings, words func(*preview.Finding) string) report.Section {
	var leading, rest []report.Finding
	for _, f := range findings {
		if len(f.Objects) == 0 {
			leading = append(leading, report.Finding{Text: f.Message, Facts: []report.Fact{{Label: "Kinds", Value: strings.Join(f.Kinds, ", ")}}})
		}
		for i, ref := range f.Objects {
			entry := report.Finding{Subject: g.Name(ref), Detail: ref.Detail, Text: f.Message, Node: g.nodes[keyOf(ref)]}
			if entry.Node != nil {
				mark(entry.Node, report.Badge{Tone: tone, Text: words(f)}, report.Fact{Label: title, Value: f.Message}, report.Fact{Label: "Detail", Value: ref.Detail})
			}
			if i < leadingObjects || len(f.Objects) <= 2*leadingObjects {
				leading = append(leading, entry)
			} else {
				rest = append(rest, entry)
			}
		}
	}
	return report.Section{Title: title, Tone: tone, Findings: append(leading, rest...)}
}

func mark(node *report.Node, badge report.Badge, facts ...report.Fact) {
	if !slices.Contains(node.Badges, badge) {
		node.Badges = append(node.Badges, badge)
	}
	facts = slices.DeleteFunc(facts, func(f report.Fact) bool { return slices.Contains(node.Facts, f) })
	node.Facts = append(facts, node.Facts...)
}

func always(words string) func(*preview.Finding) string {
	return func(*preview.Finding) string { return words }
}

func lossBadge(f *preview.Finding) string {
	if f.Unconfirmed {
		return "data may be destroyed"
	}
	return "data is destroyed"
}

func unknownBadge(f *preview.Finding) string {
	if f.Code == preview.AboutRace {
		return "may stay"
	}
	return "effects not known"
}

func keepBadge(f *preview.Finding) string {
	if f.Code == preview.AboutRetained {
		return "data stays"
	}
	return "stays"
}
