package explain

import (
	"fmt"
	"io"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/inspect"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// graph draws a report for Graphviz. An arrow reads "waits for".
type graph struct {
	text
	out io.Writer
	ids map[hold.Ref]string
}

func (t text) dot(out io.Writer, r report) {
	g := graph{text: t, out: out, ids: map[hold.Ref]string{}}
	fmt.Fprintf(out, "digraph holdfast {\n  node [shape=box];\n")
	if len(r.Limits) > 0 {
		fmt.Fprintf(out, "  label=%s;\n", label(r.Limits...))
	}
	g.node(r.Object)
	fmt.Fprintln(out, "}")
}

func (g graph) node(n *inspect.Node) string {
	key := kube.Identity(n.Ref)
	id, known := g.ids[key]
	if !known {
		id = fmt.Sprintf("n%d", len(g.ids))
		g.ids[key] = id
	}
	if n.State == inspect.StateItself || n.State == inspect.StateCycle || n.State == inspect.StateRepeated {
		return id
	}

	lines := []string{g.headline(n)}
	for _, c := range n.Chains {
		lines = append(lines, c.Notes...)
		if c.Hold != nil {
			lines = append(lines, c.Name+"/"+holdLine(c.Hold))
			g.edges(id, c.Hold.Step, c.Hold.Blockers)
		}
	}
	for _, guard := range n.Guards {
		lines = append(lines, "guard "+guard.Name+": "+guard.Reason)
		g.edges(id, "used by", guard.Users)
	}
	for _, f := range n.Finalizers {
		lines = append(lines, "finalizer "+f.Name)
		g.edges(id, f.Name, f.Blockers)
	}
	for _, e := range n.Errors {
		lines = append(lines, e.String())
	}
	g.edges(id, "owns", n.Dependents)

	look := ""
	if n.NeedsPerson() {
		look = ", color=red"
	}
	if n.State == inspect.StateExternal {
		look += ", style=rounded"
	}
	fmt.Fprintf(g.out, "  %s [label=%s%s];\n", id, label(lines...), look)
	return id
}

func (g graph) edges(from, why string, b inspect.Blockers) {
	for _, n := range b.Items {
		to := g.node(n)
		fmt.Fprintf(g.out, "  %s -> %s [label=%s];\n", from, to, label(why))
	}
	if rest := b.Count - len(b.Items); rest > 0 {
		fmt.Fprintf(g.out, "  %s -> %s;\n", from, label(fmt.Sprintf("%d more at %s", rest, why)))
	}
}

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func label(lines ...string) string {
	var escaped []string
	for _, line := range lines {
		escaped = append(escaped, dotEscapes.Replace(prose.Clip(screen.Clean(line), shownMessage)))
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}
