package plan

import (
	"fmt"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/report"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/preview"
)

// ways has the label of each sort of edge, and who sends the delete along it.
var ways = map[inspect.Way]struct{ edge, by string }{
	inspect.WayDirect:     {"", "The delete itself"},
	inspect.WayOwner:      {"owns", "The garbage collector"},
	inspect.WayNamespace:  {"contains", "The namespace controller"},
	inspect.WayCRD:        {"defines", "The removal of its CRD"},
	inspect.WayController: {"takes along", "A controller"},
}

// graph is the page's forest: what is deleted, and then what stays and has no place in that.
type graph struct {
	text
	roots []*report.Node
	// nodes has the row at which the findings about a thing point.
	nodes map[hold.Ref]*report.Node
}

// keyOf is the same for every API version of an object.
func keyOf(ref hold.Ref) hold.Ref {
	if ref.Detail = ""; ref.APIVersion != "" {
		ref.APIVersion = kube.GroupKind(ref).Group + "/"
	}
	return ref
}

func newGraph(t text) graph {
	g := graph{text: t, nodes: map[hold.Ref]*report.Node{}}
	for _, o := range t.Objects {
		g.nodes[keyOf(o.Ref)] = g.objectNode(o)
	}
	for _, o := range t.Objects {
		g.addChildren(o)
		if o.Parent == nil {
			g.roots = append(g.roots, g.nodes[keyOf(o.Ref)])
		}
	}

	staying := &report.Node{Name: "Not deleted"}
	for _, f := range t.Keeps {
		for _, ref := range f.Objects {
			if g.nodes[keyOf(ref)] == nil {
				staying.Children = append(staying.Children, g.refNode("", ref))
			}
		}
	}
	if len(staying.Children) > 0 {
		g.roots = append(g.roots, staying)
	}
	return g
}

func (g graph) objectNode(o *preview.Object) *report.Node {
	node := report.NewNode(g.Cluster, ways[o.Way].edge, o.Ref)
	// The row above has named the namespace already.
	if o.Way == inspect.WayNamespace || o.Parent != nil && o.Parent.Namespace == o.Namespace {
		node.Name = o.Name
		node.Facts = append(node.Facts, report.Fact{Label: "Namespace", Value: o.Namespace})
	}
	node.Facts = append(node.Facts, report.Fact{Label: "Deleted by", Value: ways[o.Way].by}, report.Fact{Label: "Finalizers", Value: strings.Join(o.Finalizers, ", ")})
	if o.Terminating {
		node.Badges = append(node.Badges, report.Badge{Text: "already terminating"})
	}
	if o.Perhaps {
		node.Badges = append(node.Badges, report.Badge{Text: "perhaps"})
	}
	if t := o.Teardown; t != nil {
		node.Facts = append(node.Facts, report.Fact{Label: "Chain", Value: t.Chain}, report.Fact{Label: "Why it tears nothing down", Value: t.Note})
		if t.Note != "" {
			node.Badges = append(node.Badges, report.Badge{Text: "tears nothing down"})
		}
	}
	return node
}

// addChildren puts an object that a step deletes below that step, and the others after the steps.
func (g graph) addChildren(o *preview.Object) {
	node, unplaced := g.nodes[keyOf(o.Ref)], map[hold.Ref]bool{}
	for _, child := range o.Children {
		unplaced[keyOf(child.Ref)] = true
	}
	if o.Teardown != nil && o.Teardown.Unanswered == nil {
		for i, step := range o.Teardown.Steps {
			if hasContent(step) {
				node.Children = append(node.Children, g.stepNode(i+1, step, unplaced))
			}
		}
	}
	for _, child := range o.Children {
		if unplaced[keyOf(child.Ref)] {
			node.Children = append(node.Children, g.nodes[keyOf(child.Ref)])
		}
	}
}

func (g graph) stepNode(number int, step v1alpha1.StepPlan, unplaced map[hold.Ref]bool) *report.Node {
	node := &report.Node{Edge: fmt.Sprint("step ", number), Name: step.Name, Facts: []report.Fact{{Label: "Not known", Value: step.Unknown}}}
	if step.Unknown != "" {
		node.Badges = append(node.Badges, report.Badge{Tone: report.Unknown, Text: "not known"})
	}
	if step.Omitted > 0 {
		node.Badges = append(node.Badges, report.Badge{Tone: report.Unknown, Text: fmt.Sprintf("%d more are not listed", step.Omitted)})
	}
	verb := "deletes"
	if step.Abandoned {
		verb, step.Blockers = "leaves", nil
		node.Badges = append(node.Badges, report.Badge{Text: "abandoned"})
	}
	for _, ref := range step.Blockers {
		node.Children = append(node.Children, report.NewNode(g.Cluster, "waits for", ref))
	}
	for _, ref := range step.Deletes {
		if key := keyOf(ref); unplaced[key] && !step.Abandoned {
			unplaced[key], g.nodes[key].Edge = false, verb
			node.Children = append(node.Children, g.nodes[key])
		} else {
			node.Children = append(node.Children, g.refNode(verb, ref))
		}
	}
	for _, ref := range step.Keeps {
		node.Children = append(node.Children, g.refNode("keeps", ref))
	}
	return node
}

// refNode is a new row, at which findings point unless the thing has one already.
func (g graph) refNode(edge string, ref hold.Ref) *report.Node {
	node := report.NewNode(g.Cluster, edge, ref)
	if g.nodes[keyOf(ref)] == nil {
		g.nodes[keyOf(ref)] = node
	}
	return node
}
