package screen

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

const (
	// pipedWidth leaves room to quote the output within 80 columns.
	pipedWidth = 76
	maxWidth   = 100
	// minText keeps deeply indented text readable.
	minText = 30
	maxText = 1200
)

// Style is a terminal's code for a look.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Page writes cleaned, wrapped text at one indentation and in one style.
type Page struct {
	out    io.Writer
	width  int
	colour bool
	indent string
	style  Style
}

// New returns a page that fits its terminal, and has colour only on one.
func New(out io.Writer) Page {
	p := Page{out: out, width: pipedWidth}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			p.width = min(width-1, maxWidth)
		}
	}
	return p
}

// In returns the page in another style.
func (p Page) In(style Style) Page {
	p.style = style
	return p
}

// Indented returns the page two columns further in.
func (p Page) Indented() Page {
	p.indent += "  "
	return p
}

// Blank writes an empty line.
func (p Page) Blank() { fmt.Fprintln(p.out) }

// Say writes a paragraph.
func (p Page) Say(format string, args ...any) { p.hang("", "", fmt.Sprintf(format, args...)) }

// Item writes a paragraph beside a label, and returns the page below that paragraph.
func (p Page) Item(label, format string, args ...any) Page {
	return p.hang(label, strings.Repeat(" ", columns(label)), fmt.Sprintf(format, args...))
}

// Branch writes one branch of a tree, and returns the page below it.
func (p Page) Branch(last bool, text string) Page {
	if last {
		return p.hang("└─ ", "   ", text)
	}
	return p.hang("├─ ", "│  ", text)
}

// hang never breaks a word, so that a long id can still be copied.
func (p Page) hang(first, rest, text string) Page {
	for _, line := range fill(strings.Fields(prose.Clip(Clean(text), maxText)), p.room()-columns(rest)) {
		p.write(Clean(first), line)
		first = rest
	}
	p.indent, p.style = p.indent+rest, Plain
	return p
}

// Command writes a command so that it can be pasted, whatever its length.
func (p Page) Command(c Command) {
	lines, first := fill(c, p.room()-len(`   \`)), ""
	for i, line := range lines {
		if i < len(lines)-1 {
			line += ` \`
		}
		p.write(first, Clean(line))
		first = "  "
	}
}

// Table aligns rows. If they are too wide, each row's last cell gets its own line.
func (p Page) Table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], columns(cell)+2)
		}
	}
	total, last := -2, len(widths)-1
	for _, width := range widths {
		total += width
	}
	for _, row := range rows {
		var line string
		for i, cell := range row[:last] {
			line += fmt.Sprintf("%-*s", widths[i], Clean(cell))
		}
		if total <= p.room() {
			p.write("", strings.TrimRight(line+Clean(row[last]), " "))
			continue
		}
		p.write("", strings.TrimRight(line, " "))
		p.Item(strings.Repeat(" ", widths[0]+2), "%s", row[last])
	}
}

func (p Page) write(prefix, text string) {
	line := prefix + text
	if p.colour && p.style != Plain {
		line = "\x1b[" + string(p.style) + "m" + line + "\x1b[0m"
	}
	fmt.Fprintln(p.out, p.indent+line)
}

func (p Page) room() int { return p.width - columns(p.indent) }

func fill(words []string, width int) []string {
	var lines []string
	for _, word := range words {
		if last := len(lines) - 1; last >= 0 && columns(lines[last])+1+columns(word) <= max(width, minText) {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func columns(text string) int { return utf8.RuneCountInString(text) }
