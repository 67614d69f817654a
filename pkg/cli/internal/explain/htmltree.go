package explain

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	page "github.com/holdfast-operator/holdfast/pkg/cli/internal/report"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

var (
	personBadge = page.Badge{Tone: page.Warning, Text: "needs a person"}
	stateBadges = map[inspect.State]page.Badge{
		inspect.StateLive:        {Text: "not being deleted"},
		inspect.StateGone:        {Text: "does not exist"},
		inspect.StateExternal:    {Text: "outside this cluster"},
		inspect.StateItself:      {Text: "the held object itself"},
		inspect.StateRepeated:    {Text: "also reached another way"},
		inspect.StateCycle:       {Tone: page.Warning, Text: "a cycle"},
		inspect.StateUnreadable:  {Tone: page.Unknown, Text: "cannot be read"},
		inspect.StateNotFollowed: {Tone: page.Unknown, Text: "not followed"},
	}
)

// tree draws one report's graph. Below an object are the things that hold it, and below each of those its blockers.
type tree struct {
	text
	actions []action
	// nodes has the row that describes each object.
	nodes map[hold.Ref]*page.Node
}

func newTree(t text, actions []action) tree {
	return tree{text: t, actions: actions, nodes: map[hold.Ref]*page.Node{}}
}

func (t tree) node(edge string, n *inspect.Node) *page.Node {
	node := page.NewNode(t.Cluster, edge, n.Ref)
	node.Facts = append(node.Facts, page.Fact{Label: "Error", Value: n.Error}, timeFact("Deleting since", n.DeletingSince))
	for _, e := range n.Errors {
		label := "Perhaps unrelated, it reports"
		if e.DuringDeletion {
			label = "It reports"
		}
		node.Facts = append(node.Facts, page.Fact{Label: label, Value: e.String()})
	}
	if n.State == inspect.StateTerminating {
		node.Badges = append(node.Badges, page.Badge{Text: "deleting for " + screen.Age(n.DeletingSince.Time)})
	} else if badge, known := stateBadges[n.State]; known {
		node.Badges = append(node.Badges, badge)
	}
	if n.State == inspect.StateItself || n.State == inspect.StateCycle || n.State == inspect.StateRepeated {
		return node
	}
	identity := kube.Identity(n.Ref)
	t.nodes[identity] = node

	for _, c := range n.Chains {
		node.Children = append(node.Children, t.chainNode(c))
	}
	for _, g := range n.Guards {
		node.Children = append(node.Children, &page.Node{Edge: "guard", Name: g.Name, Badges: []page.Badge{{Text: g.Reason}}, Children: t.below("used by", g.Users)})
	}
	for _, f := range n.Finalizers {
		node.Children = append(node.Children, t.finalizerNode(f))
	}
	node.Children = append(node.Children, t.below("owns", n.Dependents)...)

	// An action names only the first of the objects that share its cause. The others need a person and have no blocker that does.
	isCause := n.NeedsPerson() && !slices.ContainsFunc(node.Children, leadsToPerson)
	for _, a := range t.actions {
		if a.Object == identity {
			isCause = isCause || a.NeedsPerson
			node.Facts = append(node.Facts, page.Fact{Label: "Cause", Value: a.Cause}, page.Fact{Label: "Who must act", Value: a.Who})
		}
	}
	if isCause {
		node.Badges = append(node.Badges, personBadge)
	}
	return node
}

func leadsToPerson(n *page.Node) bool {
	return slices.Contains(n.Badges, personBadge) || slices.ContainsFunc(n.Children, leadsToPerson)
}

func (t tree) below(edge string, b inspect.Blockers) (nodes []*page.Node) {
	for _, n := range b.Items {
		nodes = append(nodes, t.node(edge, n))
	}
	if rest := b.Count - len(b.Items); rest > 0 {
		nodes = append(nodes, &page.Node{Edge: edge, Name: strconv.Itoa(rest) + " more", Badges: []page.Badge{stateBadges[inspect.StateNotFollowed]}})
	}
	return nodes
}

func (t tree) chainNode(c *inspect.Chain) *page.Node {
	node := &page.Node{Edge: "chain", Name: c.Name}
	if h := c.Hold; h != nil {
		node.Badges = []page.Badge{{Text: holdLine(h)}}
		node.Facts = []page.Fact{{Label: "Hold", Value: h.Message}, timeFact("Held since", &h.Since)}
		node.Children = t.below("waits for", h.Blockers)
	}
	if len(c.Notes) > 0 {
		node.Badges = append(node.Badges, page.Badge{Tone: page.Unknown, Text: "see its notes"})
	}
	node.Facts = slices.Concat(node.Facts, notes(c.Notes), notes(c.Remarks), []page.Fact{{Label: "Phase", Value: c.Phase}})
	if c.Service == fleet.Served {
		node.Facts = append(node.Facts, page.Fact{Label: "Run by", Value: fleet.ReleaseName(c.Release)})
	}
	for i, step := range c.Steps {
		if i > 0 && stateOf(step) == stateOf(c.Steps[i-1]) {
			node.Facts[len(node.Facts)-1].Value += ", " + step.Name
		} else {
			node.Facts = append(node.Facts, page.Fact{Label: "Steps " + stateOf(step), Value: step.Name})
		}
	}
	return node
}

func (t tree) finalizerNode(f *inspect.Finalizer) *page.Node {
	facts := []page.Fact{{Label: "Set by", Value: f.SetBy}, {Label: "Waits for", Value: f.WaitsFor}}
	if f.Controller != nil {
		facts = append(facts, page.Fact{Label: "Controller", Value: f.Controller.String()})
	}
	facts = append(facts, notes(f.Notes)...)
	return &page.Node{Edge: "finalizer", Name: f.Name, Facts: facts, Children: t.below("waits for", f.Blockers)}
}

// listedNode is a row of -A, which follows no blockers.
func (t text) listedNode(e inspect.HeldObject) *page.Node {
	node := page.NewNode(t.Cluster, "", e.Ref)
	node.Badges = []page.Badge{{Text: "held for " + screen.Age(e.Since.Time)}}
	if e.NeedsPerson {
		node.Badges = append(node.Badges, personBadge)
	}
	node.Facts = append(node.Facts, timeFact("Held since", &e.Since),
		page.Fact{Label: "Chain and step", Value: path.Join(e.Chain, e.Step)}, page.Fact{Label: "Reason", Value: e.Code},
		page.Fact{Label: "Finalizers", Value: strings.Join(e.Finalizers, ", ")},
		page.Fact{Label: "To see why", Value: t.Holdfast("explain", e.Ref).String()})
	return node
}

func notes(sentences []string) (facts []page.Fact) {
	for _, sentence := range sentences {
		facts = append(facts, page.Fact{Label: "Note", Value: sentence})
	}
	return facts
}

func timeFact(label string, t *metav1.Time) page.Fact {
	if t.IsZero() {
		return page.Fact{}
	}
	return page.Fact{Label: label, Value: t.UTC().Format(time.DateTime + " MST")}
}
