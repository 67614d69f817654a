package report_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/holdfast-operator/holdfast/integration/browser"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/report"
)

func TestTheKeyboardWalksTheTree(t *testing.T) {
	tab := open(t, shop())
	tab.Shows(selected, "PersistentVolume orders")
	tab.Press("/", kb.ArrowDown)
	for _, step := range []struct{ key, row, expanded string }{
		{kb.Home, "Namespace shop", "true"},
		{kb.ArrowUp, "Namespace shop", "true"},
		{kb.ArrowDown, "PersistentVolumeClaim data", "true"},
		{kb.ArrowDown, "PersistentVolume orders", ""},
		{kb.ArrowDown, "Service front", ""},
		{kb.ArrowDown, "Backup nightly", ""},
		{kb.ArrowDown, "Deployment web", "false"},
		{kb.ArrowRight, "Deployment web", "true"},
		{kb.ArrowRight, "ReplicaSet web-1", "false"},
		{kb.Enter, "ReplicaSet web-1", "true"},
		{kb.ArrowDown, "Pod web-1-a", ""},
		{kb.ArrowRight, "Pod web-1-a", ""},
		{kb.ArrowLeft, "ReplicaSet web-1", "true"},
		{kb.ArrowLeft, "ReplicaSet web-1", "false"},
		{kb.End, "ConfigMap × 30", "false"},
		{" ", "ConfigMap × 30", "true"},
		{kb.End, "ConfigMap settings-0029", ""},
	} {
		tab.Press(step.key)
		tab.Shows(selected, step.row)
		tab.Shows("#details h3", step.row)
		tab.InView(selected)
		if got := browser.Eval[string](tab, `document.getElementById(document.activeElement.getAttribute("aria-activedescendant")).ariaExpanded ?? ""`); got != step.expanded {
			t.Errorf("on %s, aria-expanded is %q, want %q", step.row, got, step.expanded)
		}
	}
	if tab.Count(selected+`[aria-level="3"][aria-posinset="30"][aria-setsize="30"]`) != 1 {
		t.Error("the last row does not tell a screen reader its place")
	}
}

func TestTabReachesEveryControlAndShowsWhere(t *testing.T) {
	tab := open(t, shop())
	controls := browser.Eval[int](tab, `(window.controls = [...document.querySelectorAll("a, button:enabled, input, [tabindex]")]).length`)
	for i := range controls {
		tab.Press(kb.Tab)
		if !browser.Eval[bool](tab, `document.activeElement == controls[%d] && getComputedStyle(controls[%[1]d].querySelector(%q) ?? controls[%[1]d]).outlineStyle == "solid"`, i, selected) {
			t.Fatalf("no visible focus on %s", browser.Eval[string](tab, "controls[%d].outerHTML", i))
		}
	}
}

func TestSearchRevealsCountsAndSteps(t *testing.T) {
	tab := open(t, shop())
	before := tab.Text("#tree")

	tab.Press("/", "POD web")
	tab.Shows("#matches", "1 of 2")
	tab.Shows(selected+" mark", "Pod")
	tab.Shows("#tree", "Deployment web", "web-1-a", "web-1-b")
	tab.Omits("#tree", "Service")
	tab.Press(kb.Enter)
	tab.Shows(selected, "web-1-b")
	tab.Shows("#matches", "2 of 2")
	tab.Press(kb.Enter)
	tab.Shows(selected, "web-1-a")
	tab.PressShifted(kb.Enter)
	tab.Shows(selected, "web-1-b")

	tab.Press("x")
	tab.Shows("#graph", "0 found", "Nothing matches.")
	tab.Press(kb.Enter, kb.Escape)
	if after := tab.Text("#tree"); after != before {
		t.Errorf("the end of a search left %q, want %q", after, before)
	}

	tab.Press("/", "uid-of-settings-0007", kb.Escape)
	tab.Shows(selected, "settings-0007")
	tab.InView(selected)
}

func TestTheFilterLeavesWhatIsAtRisk(t *testing.T) {
	tab := open(t, shop())
	tab.Click("#filter", "")
	tab.Shows("#tree", "PersistentVolumeClaim data", "orders", "front", "nightly")
	tab.Omits("#tree", "Deployment", "ConfigMap", "archive")
	tab.Press("/", "persistentvolume")
	tab.Shows("#matches", "1 of 1")

	// A finding leads to its row even if that is filtered out.
	tab.Click("#section-3 .locate", "")
	tab.Shows(selected, "invoices")
	tab.InView(selected)
}

func TestTheMouseFoldsAndSelects(t *testing.T) {
	tab := open(t, shop())
	tab.Click(".twist", "PersistentVolumeClaim data")
	tab.Omits("#tree", "orders")
	tab.Shows(selected, "1 flagged inside")
	tab.Click("#unfold", "")
	tab.Click(".label", "web-1-b")
	tab.Shows("#details", "uid-of-web-1-b", "Namespace shop Deployment web ReplicaSet web-1")
	tab.Click("#details button", "Deployment web")
	tab.Shows(selected, "Deployment web")
	tab.Click("#fold", "")
	if rows := tab.Count(".row"); rows != 1 {
		t.Errorf("%d rows are left after folding all", rows)
	}
	tab.Shows(selected, "Namespace shop", "3 flagged inside", "40 inside")

	tab.Click("#section-1 .copy", "")
	tab.Await(`document.querySelector("#section-1 .copy").textContent != "Copy" && String(getSelection()) == "kubectl describe Service/front"`)
}

func TestEveryToneIsReadableInEveryWindow(t *testing.T) {
	p := shop()
	p.Sections[0].Findings[0].Subject = strings.Repeat("long", 60)
	for tone := report.Neutral; tone <= report.Danger; tone++ {
		p.Verdict.Tone = tone
		tab := open(t, p)
		tab.Click("#unfold", "")
		tab.Press("/", "e")
		var backgrounds []string
		for _, scheme := range []string{"light", "dark"} {
			tab.Prefer(scheme)
			tab.Readable()
			backgrounds = append(backgrounds, browser.Eval[string](tab, "getComputedStyle(document.body).backgroundColor"))
		}
		if backgrounds[0] == backgrounds[1] {
			t.Errorf("light and dark both have the background %s", backgrounds[0])
		}
		tab.Resize(340, 640)
		tab.Readable()
	}
}

func TestFindingsReadWithoutTheScript(t *testing.T) {
	tab := open(t, shop())
	tab.Reload(false)
	tab.Shows("main", "destroys data", "A sentence about orders.", "kubectl describe Service/front", "The graph needs JavaScript.")
	tab.Omits("main", "Show in graph", "Copy", "Unfold all")
}

func TestAPageMayHaveOnlyAVerdict(t *testing.T) {
	p := page()
	p.Sections = []report.Section{{Title: "Data at risk"}}
	tab := open(t, p)
	tab.Press("/")
	tab.InView("h1")
	tab.Omits("main", "Data at risk", "What the delete reaches")
}

// bait is a server that nothing on a page may reach.
func bait(t *testing.T) string {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(func() {
		if server.Close(); requests.Load() > 0 {
			t.Errorf("the page sent %d requests", requests.Load())
		}
	})
	return server.URL
}

func TestEveryStringStaysText(t *testing.T) {
	markup := `</script></title></pre><!--<script>"'><img src=` + bait(t) + ` onerror=console.log(1)>&amp;`
	s, shown := markup+"\u202e\x1b\x00\u2028\xff", markup+strings.Repeat("\ufffd", 5)
	facts := []report.Fact{{Label: s, Value: s, Command: s}}
	n := &report.Node{Kind: s, Name: s, Edge: s, Badges: []report.Badge{{Tone: report.Danger, Text: s}}, Facts: facts}
	for range 10 {
		n.Children = append(n.Children, &report.Node{Kind: s, Name: s, Edge: s, Badges: n.Badges})
	}
	html := write(t, report.Page{
		Title: s, Cluster: s, Verdict: report.Verdict{Headline: s, Summary: s},
		Sections: []report.Section{{Title: s, Findings: slices.Repeat([]report.Finding{{Subject: s, Detail: s, Text: s, Facts: facts, Commands: []string{s}, Node: n}}, 60)}},
		Graph:    report.Graph{Title: s, Filter: s, Roots: []*report.Node{n}},
	})
	for _, raw := range []string{"\u202e", `\u202e`, "\x1b", `\u001b`, "\u2028", `\u2028`} {
		if strings.Contains(html, raw) {
			t.Errorf("the file has %q", raw)
		}
	}

	tab := browser.Open(t, html)
	tab.Click("summary", "")
	tab.Press("/", "<img")
	for _, place := range []string{".question", ".origin", "h1", "#verdict p", "nav", "#title-0", "li h3", "small", "li p", "li dt", "li dd", "li > div > .command", "dd code", ".plain", "#graph-title", "label", ".kind", ".name", ".edge", ".row .badge", "#details h3", "#details dt", "#details dd"} {
		tab.Shows(place, shown)
	}
	if images, scripts := tab.Count("img"), tab.Count("script"); images != 0 || scripts != 2 {
		t.Errorf("the page has %d images and %d scripts", images, scripts)
	}
}

// The policy is the second line of defence, so this test puts markup past the first.
func TestThePolicyStopsWhatEscapingMissed(t *testing.T) {
	injected := `<script>window.ran = true</script><style>h1 {display: none}</style><img src="` + bait(t) + `"></main>`
	tab := browser.Open(t, strings.Replace(write(t, shop()), "</main>", injected, 1))
	tab.Await(`document.querySelector("img").complete`)
	tab.Shows("h1", "destroys data")
	if browser.Eval[bool](tab, `"ran" in window`) {
		t.Error("a script ran that is not the page's own")
	}
	if faults := strings.Join(tab.TakeFaults(), "\n"); !strings.Contains(faults, "Content Security Policy") {
		t.Errorf("the browser reported no violation: %s", faults)
	}
}
