package browser

import (
	_ "embed"
	"strings"
)

//go:embed contrast.js
var contrast string

// Text is what a reader sees of the elements of a selector, on one line.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	text := Eval[string](tab, `[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.innerText).join(" ")`, selector)
	return strings.Join(strings.Fields(text), " ")
}

// Shows requires each phrase in the text of a selector.
func (tab *Tab) Shows(selector string, phrases ...string) {
	tab.t.Helper()
	text := tab.Text(selector)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			tab.t.Errorf("%s lacks %q: %.2000s", selector, phrase, text)
		}
	}
}

// Omits requires no phrase in the text of a selector.
func (tab *Tab) Omits(selector string, phrases ...string) {
	tab.t.Helper()
	text := tab.Text(selector)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			tab.t.Errorf("%s has %q: %.2000s", selector, phrase, text)
		}
	}
}

// Count counts the elements of a selector.
func (tab *Tab) Count(selector string) int {
	tab.t.Helper()
	return Eval[int](tab, `document.querySelectorAll(%q).length`, selector)
}

// InView requires that an element is in the window, whole and uncovered.
func (tab *Tab) InView(selector string) {
	tab.t.Helper()
	if !Eval[bool](tab, `(() => {
		const element = document.querySelector(%q), box = element.getBoundingClientRect();
		return box.top > -1 && box.left > -1 && box.bottom < innerHeight + 1 && box.right < innerWidth + 1
			&& element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
	})()`, selector) {
		tab.t.Errorf("%s is not in view", selector)
	}
}

// Readable requires that all text has the contrast that WCAG's level AA asks for, and that the page does not scroll sideways.
func (tab *Tab) Readable() {
	tab.t.Helper()
	for _, faint := range Eval[[]string](tab, "%s", contrast) {
		tab.t.Errorf("too little contrast: %s", faint)
	}
	if over := Eval[int](tab, "document.documentElement.scrollWidth - document.documentElement.clientWidth"); over > 0 {
		tab.t.Errorf("the page is %d pixels wider than the window", over)
	}
}
