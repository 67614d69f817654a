package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/project"
)

// A section shows its first findings and folds the next. The rest are lines of one
// text, which a browser handles at any length, and which reads without the script.
const (
	openFindings = 4
	richFindings = 50
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// view is what the template reads.
type view struct {
	Page
	Version, Policy string
	Style           template.CSS
	Script          template.JS
	Lists           []list
	Rows            []row
}

// list is a section with its findings split by how they are shown.
type list struct {
	Section
	Open, Folded []Finding
	Plain        []Finding
}

// Hidden counts the findings that a reader has to unfold.
func (l list) Hidden() int { return len(l.Folded) + len(l.Plain) }

// Write writes the page.
func Write(w io.Writer, p Page) error {
	graph := newTable(p.Graph.Roots)
	page, err := template.New("page").Funcs(template.FuncMap{
		"text": text, "facts": cleanFacts,
		// A clipped command would be another command.
		"command": screen.Clean,
		"row": func(n *Node) int {
			if i, drawn := graph.index[n]; drawn {
				return i
			}
			return -1
		},
	}).Parse(markup)
	if err != nil {
		return microerror.Mask(err)
	}

	v := view{Page: p, Version: project.Version, Style: template.CSS(style), Script: template.JS(script), Rows: graph.rows}
	v.Policy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'", hash(style), hash(script))
	for _, s := range slices.DeleteFunc(slices.Clone(p.Sections), func(s Section) bool { return len(s.Findings) == 0 }) {
		open, rich := min(len(s.Findings), openFindings), min(len(s.Findings), richFindings)
		v.Lists = append(v.Lists, list{Section: s, Open: s.Findings[:open], Folded: s.Findings[open:rich], Plain: s.Findings[rich:]})
	}
	out := bufio.NewWriter(w)
	if err := page.Execute(out, v); err != nil {
		return microerror.Mask(err)
	}
	return microerror.Mask(out.Flush())
}

// hash names an inline source in the policy. A browser hashes it with Unix line ends, whatever the checkout had.
func hash(source string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(source, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
