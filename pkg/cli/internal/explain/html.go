package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/microerror"

	page "github.com/holdfast-operator/holdfast/pkg/cli/internal/report"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/cause"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// writeHTML adds what all of explain's pages have in common.
func writeHTML(o Options, p page.Page) error {
	p.Cluster, p.Time = o.Origin, time.Now()
	p.Graph.Title, p.Graph.Filter = cmp.Or(p.Graph.Title, "What waits for what"), "Only what needs attention"
	return microerror.Mask(page.Write(o.Out, p))
}

func (t text) pageOf(r report) page.Page {
	p := t.pageOfEach([]report{r}, nil)
	name := t.Name(r.Object.Ref)
	p.Title = "explain " + name
	p.Verdict = page.Verdict{Tone: toneOf(r), Headline: name + " is held"}
	switch {
	case r.Object.State == inspect.StateGone:
		p.Verdict.Headline = name + " is gone"
		return p
	case !isHeld(r):
		p.Verdict.Headline = name + " is not held"
		return p
	case needsPerson(r):
		p.Verdict.Headline += ", and needs a person"
	}
	if since := r.Object.DeletingSince; since != nil {
		p.Verdict.Summary = "It has been deleting for " + screen.Age(since.Time) + ". "
	}
	p.Verdict.Summary += prose.Sentence("Who must act: " + r.Actions[0].Who)
	return p
}

func (t text) pageOfAll(all reports, empty string) page.Page {
	p := t.pageOfEach(all.Items, slices.Concat(all.Errors, t.remarks(all)))
	p.Title = "explain " + screen.Count(len(all.Items), "object")
	var held, needy int
	tone := page.Fine
	for _, r := range all.Items {
		tone = max(tone, toneOf(r))
		if isHeld(r) {
			held++
		}
		if needsPerson(r) {
			needy++
		}
	}
	p.Verdict = tally(held, needy, tone > page.Fine || len(all.Errors)+len(all.Limits) > 0)
	if len(all.Items)+len(all.Missing) == 0 {
		p.Verdict.Summary = empty
	}
	return p
}

// pageOfEach has the findings and the graph of any number of reports.
func (t text) pageOfEach(all []report, unseen []string) (p page.Page) {
	var main, lesser []page.Finding
	for _, r := range all {
		tree := newTree(t, r.Actions)
		p.Graph.Roots = append(p.Graph.Roots, tree.node("", r.Object))
		unseen = append(unseen, r.Limits...)
		for _, a := range r.Actions {
			found := t.finding(a, tree.nodes[a.Object])
			if len(all) > 1 && tree.nodes[a.Object] != p.Graph.Roots[len(p.Graph.Roots)-1] {
				found.Facts = append(found.Facts, page.Fact{Label: "Holds up", Value: t.Name(r.Object.Ref)})
			}
			switch {
			case a.minor:
				lesser = append(lesser, found)
			case a.Cause != cause.NotHeld || len(all) == 1:
				main = append(main, found)
			}
		}
	}
	act := page.Section{Title: "Who must act", Findings: main}
	if slices.ContainsFunc(all, needsPerson) {
		act.Tone = page.Warning
	}
	p.Sections = []page.Section{act, {Title: "What probably follows from that", Findings: lesser}, unseenSection(unseen)}
	return p
}

func (t text) finding(a action, node *page.Node) page.Finding {
	found := page.Finding{Subject: t.Name(a.Object) + ": " + a.Who, Text: a.What, Node: node}
	for _, command := range a.Try {
		found.Commands = append(found.Commands, command.String())
	}
	found.Facts = []page.Fact{{Label: "To free it", Value: a.Frees}}
	if a.NeedsPerson {
		found.Facts = append(found.Facts, page.Fact{Label: "If forced", Value: a.Forcing, Command: a.Force.String()})
	}
	if a.Alike > 0 {
		found.Facts = append(found.Facts, page.Fact{Label: "The same goes for", Value: "at least " + screen.Count(a.Alike, "other")})
	}
	return found
}

func (t text) pageOfList(l list) page.Page {
	p := page.Page{Title: "explain -A", Graph: page.Graph{Title: "All held objects"}}
	var needy, others []page.Finding
	for _, e := range l.Items {
		node := t.listedNode(e)
		p.Graph.Roots = append(p.Graph.Roots, node)
		found := page.Finding{
			Subject: t.Name(e.Ref), Node: node, Commands: []string{t.Holdfast("explain", e.Ref).String()},
			Text: fmt.Sprintf("Held for %s by %s.", screen.Age(e.Since.Time), strings.TrimSuffix(heldBy(e), " (!)")),
		}
		if e.NeedsPerson {
			needy = append(needy, found)
		} else {
			others = append(others, found)
		}
	}
	p.Verdict = tally(len(l.Items), len(needy), len(l.Limits) > 0)
	if len(l.Items) > 0 {
		p.Verdict.Summary = "The oldest has been held for " + screen.Age(l.Items[0].Since.Time) + ". To see who must act on an object, run explain on it."
	}
	p.Sections = []page.Section{{Title: "Needs a person", Tone: page.Warning, Findings: needy}, {Title: "Held, oldest first", Findings: others}, unseenSection(l.Limits)}
	return p
}

// tally is the verdict on several objects.
func tally(held, needy int, isPartial bool) page.Verdict {
	headline := "Found " + screen.Count(held, "held object")
	switch {
	case needy > 0:
		return page.Verdict{Tone: page.Warning, Headline: fmt.Sprintf("%s, and a person must act on %d", headline, needy)}
	case held > 0:
		return page.Verdict{Headline: headline}
	case isPartial:
		return page.Verdict{Tone: page.Unknown, Headline: "No held object was found, in what was looked at"}
	}
	return page.Verdict{Tone: page.Fine, Headline: "No held object was found"}
}

func unseenSection(sentences []string) page.Section {
	section, said := page.Section{Title: "What could not be seen", Tone: page.Unknown}, map[string]bool{}
	for _, sentence := range sentences {
		if !said[sentence] {
			said[sentence] = true
			section.Findings = append(section.Findings, page.Finding{Text: sentence})
		}
	}
	return section
}

func isHeld(r report) bool {
	return slices.ContainsFunc(r.Actions, func(a action) bool { return a.Cause != cause.NotHeld })
}

func needsPerson(r report) bool {
	return slices.ContainsFunc(r.Actions, func(a action) bool { return a.NeedsPerson })
}

func toneOf(r report) page.Tone {
	switch {
	case needsPerson(r):
		return page.Warning
	case len(r.Limits) > 0:
		return page.Unknown
	case isHeld(r):
		return page.Neutral
	}
	return page.Fine
}
