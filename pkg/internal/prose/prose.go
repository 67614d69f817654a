// Package prose fits text of any length into sentences.
package prose

import (
	"fmt"
	"strings"
)

// Clip cuts text to a number of characters, and marks the cut.
func Clip(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return text
}

// Sentence ends text with one full stop.
func Sentence(text string) string { return strings.TrimRight(text, ". \n") + "." }

// Some lists the first three names, and counts the rest.
func Some(names []string) string {
	const named = 3
	if len(names) <= named {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:named], ", "), len(names)-named)
}

// Capital lets a phrase of ours begin a sentence.
func Capital(phrase string) string { return strings.ToUpper(phrase[:1]) + phrase[1:] }
