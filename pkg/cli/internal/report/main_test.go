package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/browser"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/report"
)

const selected = `[role=treeitem][aria-selected=true]`

func TestMain(m *testing.M) {
	defer browser.Stop()
	m.Run()
}

func write(t *testing.T, p report.Page) string {
	t.Helper()
	var out strings.Builder
	if err := report.Write(&out, p); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func open(t *testing.T, p report.Page) *browser.Tab {
	t.Helper()
	return browser.Open(t, write(t, p))
}

func page(roots ...*report.Node) report.Page {
	return report.Page{
		Title: "plan Namespace shop", Cluster: "staging", Time: time.Now(),
		Verdict: report.Verdict{Tone: report.Danger, Headline: "Deleting Namespace shop destroys data", Summary: "Nothing was changed."},
		Graph:   report.Graph{Title: "What the delete reaches", Filter: "Only what is at risk", Roots: roots},
	}
}

func node(kind, name string, children ...*report.Node) *report.Node {
	return &report.Node{Kind: kind, Name: name, Edge: "owns", Children: children, Facts: []report.Fact{{Label: "UID", Value: "uid-of-" + name}}}
}

func marked(n *report.Node, tone report.Tone, text string) *report.Node {
	n.Badges = append(n.Badges, report.Badge{Tone: tone, Text: text})
	return n
}

func many(count int, kind, prefix string) (nodes []*report.Node) {
	for i := range count {
		nodes = append(nodes, node(kind, fmt.Sprintf("%s-%04d", prefix, i)))
	}
	return nodes
}

// shop has every tone, and too many objects to start unfolded.
func shop() report.Page {
	volume := marked(node("PersistentVolume", "orders"), report.Danger, "data is destroyed")
	held := marked(node("Service", "front"), report.Warning, "held")
	unseen := marked(node("Backup", "nightly"), report.Unknown, "unknown effects")
	kept := marked(node("PersistentVolume", "invoices"), report.Fine, "stays")
	p := page(node("Namespace", "shop", append([]*report.Node{
		node("Deployment", "web", node("ReplicaSet", "web-1", marked(node("Pod", "web-1-a"), report.Neutral, "deleted"), node("Pod", "web-1-b"))),
		node("PersistentVolumeClaim", "data", volume), node("PersistentVolumeClaim", "archive", kept), held, unseen,
	}, many(30, "ConfigMap", "settings")...)...))
	for _, n := range []*report.Node{volume, held, unseen, kept} {
		badge := n.Badges[0]
		p.Sections = append(p.Sections, report.Section{Title: badge.Text, Tone: badge.Tone, Findings: []report.Finding{{
			Subject: n.Kind + " " + n.Name, Text: "A sentence about " + n.Name + ".", Node: n,
			Facts: n.Facts, Commands: []string{"kubectl describe " + n.Kind + "/" + n.Name},
		}}})
	}
	return p
}
