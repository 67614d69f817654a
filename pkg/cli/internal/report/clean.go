package report

import (
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// maxText keeps one endless message from filling the page.
const maxText = 2000

// text removes what escaping leaves in: the characters that reorder or hide a line.
func text(s string) string { return prose.Clip(screen.Clean(s), maxText) }

func cleanFacts(facts []Fact) (clean []Fact) {
	for _, f := range facts {
		if f.Value != "" {
			clean = append(clean, Fact{text(f.Label), text(f.Value), f.Command})
		}
	}
	return clean
}

func cleanBadges(badges []Badge) (clean []Badge) {
	for _, b := range badges {
		clean = append(clean, Badge{b.Tone, text(b.Text)})
	}
	return clean
}
