// Package report writes an answer as one HTML file that loads nothing else.
// Every string of a Page is shown as text, so callers escape nothing.
package report

import "time"

// Tone is how much attention something needs. A greater one needs more.
type Tone int

// The tones.
const (
	Neutral Tone = iota
	Fine
	Unknown
	Warning
	Danger
)

func (t Tone) String() string {
	return [...]string{"neutral", "fine", "unknown", "warning", "danger"}[t]
}

// MarshalText gives the page's script the name that its style sheet uses.
func (t Tone) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// Page is a whole answer.
type Page struct {
	// Title is the question, such as "plan Namespace shop".
	Title string
	// Cluster says which cluster was read, and Time when.
	Cluster string
	Time    time.Time
	Verdict Verdict
	// Sections come most important first. One without findings is left out.
	Sections []Section
	Graph    Graph
}

// Verdict is the answer in a sentence, and what qualifies it.
type Verdict struct {
	Tone              Tone
	Headline, Summary string
}

// Section is a list of findings of one sort.
type Section struct {
	Title    string
	Tone     Tone
	Findings []Finding
}

// Finding is one thing that a reader must know.
type Finding struct {
	// Detail is a few words that qualify the subject, such as a size.
	Subject, Detail string
	Text            string
	// Commands are for a shell, and follow the text.
	Commands []string
	Facts    []Fact
	// Node is where the graph shows it, if anywhere.
	Node *Node
}

// Fact is a labelled value. One without a value is left out.
type Fact struct {
	Label string `json:"label"`
	Value string `json:"value"`
	// Command follows the value in a finding, so that nobody copies it without passing what it costs.
	Command string `json:"-"`
}

// Graph is a forest. Without roots it is left out.
type Graph struct {
	Title string
	// Filter labels the switch that leaves only the nodes with a tone of Unknown or greater.
	Filter string
	Roots  []*Node
}

// Node is one row of the graph.
type Node struct {
	// Kind is empty for a row that is no object, such as a step. Such rows are never grouped.
	Kind, Name string
	// Edge is how the node relates to its parent, such as "owns" or "waits for".
	Edge string
	// Badges say in a word or two what happens to the node.
	Badges []Badge
	// Facts are shown when the node is selected.
	Facts    []Fact
	Children []*Node
}

// Badge marks a node. A node's tone is the greatest of its badges', so that colour never comes without words.
type Badge struct {
	Tone Tone   `json:"tone"`
	Text string `json:"text"`
}
