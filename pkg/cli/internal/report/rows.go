package report

import (
	"cmp"
	"slices"
)

// groupFrom is the number of like siblings that fold into one row.
const groupFrom = 8

// row is a node or a group, as the page's script reads it.
type row struct {
	// Parent is an earlier row's index, or -1.
	Parent int     `json:"parent"`
	Kind   string  `json:"kind,omitempty"`
	Name   string  `json:"name,omitempty"`
	Edge   string  `json:"edge,omitempty"`
	Tone   Tone    `json:"tone,omitempty"`
	Badges []Badge `json:"badges,omitempty"`
	Facts  []Fact  `json:"facts,omitempty"`
	// Members is set for a group.
	Members int `json:"members,omitempty"`
}

// table is a forest in depth-first order. It is flat because a browser limits how deeply JSON and calls may nest.
type table struct {
	rows  []row
	index map[*Node]int
	// worst is the greatest tone at or below a node.
	worst map[*Node]Tone
}

func newTable(roots []*Node) *table {
	t := &table{index: map[*Node]int{}, worst: map[*Node]Tone{}}
	for _, root := range roots {
		t.weigh(root)
	}
	t.addSiblings(-1, roots)
	return t
}

func (t *table) weigh(n *Node) Tone {
	worst := toneOf(n.Badges)
	for _, child := range n.Children {
		worst = max(worst, t.weigh(child))
	}
	t.worst[n] = worst
	return worst
}

// likeness includes the tone, so that one volume at risk never hides among a thousand that are safe.
type likeness struct {
	kind, edge string
	worst      Tone
}

func (t *table) addSiblings(parent int, siblings []*Node) {
	like := func(n *Node) likeness { return likeness{n.Kind, n.Edge, t.worst[n]} }
	alike := map[likeness][]*Node{}
	for _, n := range siblings {
		alike[like(n)] = append(alike[like(n)], n)
	}
	for _, n := range siblings {
		switch members := alike[like(n)]; {
		case n.Kind == "" || len(members) < groupFrom:
			t.addNode(parent, n)
		case n == members[0]:
			t.addGroup(parent, members)
		}
	}
}

func (t *table) addNode(parent int, n *Node) {
	t.index[n] = len(t.rows)
	t.rows = append(t.rows, row{
		Parent: parent, Kind: text(n.Kind), Name: text(n.Name), Edge: text(n.Edge),
		Tone: toneOf(n.Badges), Badges: cleanBadges(n.Badges), Facts: cleanFacts(n.Facts),
	})
	children := slices.Clone(n.Children)
	// The order of steps, and of what one step does, has a meaning.
	if n.Kind != "" {
		slices.SortStableFunc(children, func(a, b *Node) int { return cmp.Compare(t.rank(b), t.rank(a)) })
	}
	t.addSiblings(t.index[n], children)
}

// rank puts the rows that are no objects first, and then the objects that lead to the greatest risk.
func (t *table) rank(n *Node) Tone {
	if n.Kind == "" {
		return Danger + 1
	}
	return max(t.worst[n], Fine)
}

func (t *table) addGroup(parent int, members []*Node) {
	first, group := members[0], len(t.rows)
	shared := slices.Clone(first.Badges)
	for _, n := range members {
		shared = slices.DeleteFunc(shared, func(b Badge) bool { return !slices.Contains(n.Badges, b) })
	}
	t.rows = append(t.rows, row{Parent: parent, Kind: text(first.Kind), Edge: text(first.Edge), Badges: cleanBadges(shared), Members: len(members)})
	for _, n := range members {
		t.addNode(group, n)
	}
}

func toneOf(badges []Badge) (tone Tone) {
	for _, b := range badges {
		tone = max(tone, b.Tone)
	}
	return tone
}
